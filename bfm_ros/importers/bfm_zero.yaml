# BFM-Zero's rewards in the task language. 1e9 stands for no bound. Tasks with no doc are parts of the others.

stand:
  doc: Stand still.
  reward: tall * posture * still_xy * steady
stand_low:
  doc: Keep still, with the pelvis at this height (m).
  parameters: {height: 0.5}
  reward: low(height) * posture * still_xy * steady
move:
  doc: Move at this speed (m/s), this many degrees to the left of forward.
  parameters: {angle: 0, speed: 0.7}
  reward: tall * posture * go(angle, speed)
move_low:
  doc: The same, with the pelvis at this height (m).
  parameters: {angle: 0, speed: 0.7, height: 0.6}
  reward: low(height) * posture * go(angle, speed)
rotate:
  doc: Spin at this rate (rad/s).
  parameters: {rate: 5}
  reward: >
    tall * ramp(torso.gyro_z * rate / abs(rate), abs(rate), abs(rate) + 5, abs(rate) / 2) * ramp(pelvis.r33, 0.9, 1e9, 0.9)
arms:
  doc: Hold each wrist low or at mid height. Multiply it by move or rotate.
  parameters: {left: [m, l], right: [m, l]}
  reward: wrist_{left}(left_wrist_roll_link.z) * wrist_{right}(right_wrist_roll_link.z)
raise_arms:
  doc: The same, standing still.
  parameters: {left: [m, l], right: [m, l]}
  reward: tall * posture * still_xyz(0.2) * steady * arms({left}, {right})
crouch:
  doc: Crouch with the pelvis at this height (m), and the knees up.
  parameters: {height: 0.25}
  reward: seated(height, ramp(left_knee.z, 0.2, 1, 0.1) * ramp(right_knee.z, 0.2, 1, 0.1))
sitonground:
  doc: Sit with the knees down.
  reward: seated(0, ramp(left_knee.z, 0, 0.1, 0.7) * ramp(right_knee.z, 0, 0.1, 0.7))

posture: ramp((torso.r13 - 0.073) ** 2 + torso.r23 ** 2 + (torso.r33 - 1) ** 2, 0, 0.1, 3)
tall: ramp(pelvis.z, 0.5, 1e9, 0.5, 0.01)
low: {parameters: {height: 0.5}, reward: "ramp(pelvis.z, 0.95 * height, 1.05 * height, height / 2, 0.01)"}
steady: (near(torso.gyro_x, 0, 0.1) + near(torso.gyro_y, 0, 0.1) + near(torso.gyro_z, 0, 0.1)) / 3
still_xy: {parameters: {margin: 0.2}, reward: "(near(torso.com_vx, 0, margin) + near(torso.com_vy, 0, margin)) / 2"}
still_xyz: {parameters: {margin: 0.2}, reward: "(2 * still_xy(margin) + near(torso.com_vz, 0, margin)) / 3"}
ground_speed: sqrt(torso.com_vx ** 2 + torso.com_vy ** 2)
go:  # the power is log10(2), which makes the value at one margin 0.5
  parameters: {angle: 0, speed: 0.7}
  reward: >
    (5 * between(ground_speed, 0.9 * speed, 1.1 * speed, speed / 2) ** 0.30102999566398 + 1) / 6
    * max(ground_speed <= 1e-8, along(atan2(pelvis.r21, pelvis.r11) + angle * 0.01745329251994))
along:
  parameters: {yaw: 0}
  reward: (1 + (cos(yaw) * torso.com_vx + sin(yaw) * torso.com_vy) / (ground_speed + 1e-6)) / 2
seated:
  parameters: {height: 0, knees: 1}
  reward: posture * still_xyz(0.5) * steady * ramp(pelvis.z, height, height + 0.1, 0.7) * (2 * knees + 1) / 3
wrist_l: {parameters: {z: 0}, reward: "(4 * ramp(z, 0.6, 0.8, 0.2) + 1) / 5"}
wrist_m: {parameters: {z: 0}, reward: "(4 * ramp(z, 1, 1e9, 0.1) + 1) / 5"}
