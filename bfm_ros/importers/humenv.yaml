# HumEnv's rewards in the task language. The character's frames are y-up, so r32 is 1 for an upright body, and r33 is 1
# for one that faces the sky. 1e9 stands for no bound. Tasks with no doc are parts of the others.

stand:
  doc: Stand still and tall.
  reward: effort * tall * upright * still_xy
stand_low:
  doc: Keep still, with the pelvis low.
  reward: effort * low * upright * still_xy
move:
  doc: Move at this speed (m/s), this many degrees to the left of forward.
  parameters: {angle: 0, speed: 2}
  reward: effort * tall * upright * go(angle, speed)
move_low:
  doc: The same, with the pelvis low.
  parameters: {angle: 0, speed: 2}
  reward: effort * low * upright * go(angle, speed)
jump:
  doc: Jump until the head is at this height (m).
  parameters: {height: 2}
  reward: upright * ramp(Head.z, height, height + 0.1, height, 0.01) * ramp(Chest.com_vz, 5, 1e9, 5)
rotate_x:
  doc: Somersault at this rate (rad/s).
  parameters: {rate: 5}
  reward: spin(Pelvis.gyro_x, rate) * ramp(Pelvis.r31, -0.1, 0.1, 0.9)
rotate_y:
  doc: Spin upright at this rate (rad/s).
  parameters: {rate: 5}
  reward: spin(Pelvis.gyro_y, rate) * ramp(Pelvis.r32, 0.9, 1e9, 0.9)
rotate_z:
  doc: Cartwheel at this rate (rad/s).
  parameters: {rate: 5}
  reward: spin(Pelvis.gyro_z, rate) * ramp(Pelvis.r33, -0.1, 0.1, 0.9)
raise_arms:
  doc: Stand with each hand low, at mid height or high.
  parameters: {left: [h, m, l], right: [h, m, l]}
  reward: effort * tall * upright * still_xyz * hand_{left}(L_Hand.z) * hand_{right}(R_Hand.z)
headstand:
  doc: Stand on the head.
  reward: >
    effort * still_xyz * ramp(Pelvis.r32, -1, -0.9, 0.9) * ramp(Head.z, 0.3, 1e9, 0.1, 0.01)
    * (ramp(Pelvis.gyro_x, -1, 1, 4, 0.1) + ramp(Pelvis.gyro_y, -1, 1, 4, 0.1) + ramp(Pelvis.gyro_z, -1, 1, 4, 0.1)) / 3
    * aloft(Pelvis.z) * aloft(L_Ankle.z) * aloft(R_Ankle.z)
sitonground:
  doc: Sit with the knees down.
  reward: seated * ramp(L_Knee.z, 0, 0.1, 0.7) * ramp(R_Knee.z, 0, 0.1, 0.7)
crouch:
  doc: Sit with the knees up.
  reward: seated * ramp(L_Knee.z, 0.2, 1, 0.1) * ramp(R_Knee.z, 0.2, 1, 0.1)
lie:
  doc: Lie facing up (1) or down (-1).
  parameters: {facing: 1}
  reward: >
    effort * still_xyz * ramp(Chest.r32, 0, 0.2, 1) * flat(facing * Torso.r33) * flat(facing * Chest.r33)
    * down(Pelvis.z, facing * Pelvis.r33) * down(Head.z, facing * Head.r33)
    * down(L_Knee.z, facing * L_Knee.r33) * down(R_Knee.z, facing * R_Knee.r33)
    * down(L_Ankle.z, facing * L_Ankle.r33) * down(R_Ankle.z, facing * R_Ankle.r33)
split:
  doc: Sit with the ankles this far apart (m).
  parameters: {distance: 1}
  reward: >
    effort * still_xyz * ramp(Pelvis.z, 0, 0.2, 0.5) * ramp(Head.z, 0.5, 1e9, 0.3)
    * ramp(sqrt((L_Ankle.x - R_Ankle.x) ** 2 + (L_Ankle.y - R_Ankle.y) ** 2 + (L_Ankle.z - R_Ankle.z) ** 2),
           distance, 1e9, 0.5)
crawling:
  doc: Be on all fours at this height (m), facing up (1) or down (-1). Multiply it by go or still_xy.
  parameters: {height: 0.5, facing: -1}
  reward: >
    faces(facing * Spine.r33) * faces(facing * Torso.r33) * faces(facing * Chest.r33) * faces(facing * Pelvis.r33)
    * faces(facing * Head.r33) * faces(facing * L_Hip.r33) * faces(facing * R_Hip.r33) * faces(facing * L_Knee.r33)
    * faces(facing * R_Knee.r33) * faces(facing * L_Ankle.r33) * faces(facing * R_Ankle.r33)
    * (1 + level(Spine.z, height) * level(Torso.z, height) * level(Chest.z, height) * level(Pelvis.z, height)
           * ramp(Head.z, 0.3, 1, 0.1, 0.01)) / 2
    * (1 + in_line(Spine.r21, Spine.r11) * in_line(Torso.r21, Torso.r11) * in_line(Pelvis.r21, Pelvis.r11)) / 2
    * (1 + (calm(Pelvis.gyro_x) + calm(Pelvis.gyro_y) + calm(Pelvis.gyro_z)) / 3) / 2

effort: 1 - action.mean_square / 5
still_xy: (near(Chest.com_vx, 0, 0.5) + near(Chest.com_vy, 0, 0.5)) / 2
still_xyz: (2 * still_xy + near(Chest.com_vz, 0, 0.5)) / 3
upright: ramp(Chest.r32, 0.9, 1e9, 1.9)
tall: ramp(Head.z, 1.4, 1e9, 1.4, 0.01)
low: ramp(Pelvis.z, 0.3, 0.6, 0.3, 0.01)
ground_speed: sqrt(Chest.com_vx ** 2 + Chest.com_vy ** 2)
go:  # the power is log10(2), which makes the value at one margin 0.5
  parameters: {angle: 0, speed: 2}
  reward: >
    (5 * between(ground_speed, 0.9 * speed, 1.1 * speed, speed / 2) ** 0.30102999566398 + 1) / 6
    * max(ground_speed <= 1e-8, along(atan2(Chest.r21, Chest.r11) + (angle - 90) * 0.01745329251994))
along:
  parameters: {yaw: 0}
  reward: (1 + (cos(yaw) * Chest.com_vx + sin(yaw) * Chest.com_vy) / (ground_speed + 1e-6)) / 2
spin:
  parameters: {gyro: 0, rate: 5}
  reward: >
    effort * ramp(gyro * rate / abs(rate), abs(rate), abs(rate) + 5, abs(rate) / 2) * ramp(Pelvis.z, 0.8, 1e9, 0.8, 0.01)
seated: >
  effort * still_xyz * ramp(Head.z, 0.58, 0.78, 0.1, 0.01) * ramp(Chest.r32, 0.85, 1e9, 1.9) * ramp(Pelvis.z, 0, 0.15, 0.7)
hand_l: {parameters: {z: 0}, reward: "(4 * ramp(z, 0, 0.8, 0.2) + 1) / 5"}
hand_m: {parameters: {z: 0}, reward: "(4 * ramp(z, 1.4, 1.6, 0.1) + 1) / 5"}
hand_h: {parameters: {z: 0}, reward: "(4 * ramp(z, 1.8, 1e9, 0.2) + 1) / 5"}
aloft: {parameters: {z: 0}, reward: "ramp(z, 0.95, 1e9, 0.475, 0.01)"}
flat: {parameters: {up: 0}, reward: "ramp(up, 0.95, 1e9, 1.9)"}
down: {parameters: {z: 0, up: 0}, reward: "ramp(z, 0, 0.2, 0.7) * flat(up)"}
faces: {parameters: {up: 0}, reward: "ramp(up, 0.5, 1e9, 0.5)"}
level: {parameters: {z: 0, height: 0}, reward: "ramp(z, height, height + 0.2, 0.1, 0.01)"}
in_line: {parameters: {y: 0, x: 1}, reward: "ramp(atan2(y, x) - atan2(Chest.r21, Chest.r11), -0.1, 0.1, 0.5)"}
calm: {parameters: {gyro: 0}, reward: "ramp(abs(gyro), 0, 2.5, 2)"}
