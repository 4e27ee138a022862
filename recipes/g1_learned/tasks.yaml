# The named tasks of the learned G1. Each constrains only its own part of the body, so that they multiply well;
# whatever a prompt leaves free stays at rest.
still:
  doc: Keep the pelvis where it is.
  reward: near(base.vx, 0, 0.4) * near(base.vy, 0, 0.5) * near(base.wz, 0, 1.1)
stand:
  doc: Stand still and tall.
  reward: still * above(base.z, 0.75, 0.1)
walk:
  doc: Walk at vx forward and vy to the left (m/s), turning left at wz (rad/s).
  parameters: {vx: 0.5, vy: 0, wz: 0}
  reward: near(base.vx, vx, 0.35) * near(base.vy, vy, 0.5) * near(base.wz, wz, 1.3)
sidestep:
  doc: Step to the left at vy (m/s), or to the right if it is negative.
  parameters: {vy: 0.3}
  reward: near(base.vy, vy, 0.2)
turn:
  doc: Turn left at wz (rad/s), or right if it is negative.
  parameters: {wz: 0.8}
  reward: near(base.wz, wz, 0.5)
crouch:
  doc: Lower the pelvis to this height (m).
  parameters: {height: 0.58}
  reward: near(base.z, height, 0.07)
bow:
  doc: Bend forward at the waist (rad).
  parameters: {angle: 0.4}
  reward: near(waist_pitch_joint.pos, angle, 0.2)
lean:
  doc: Lean the chest to the right (rad), or to the left if it is negative.
  parameters: {angle: 0.25}
  reward: near(waist_roll_joint.pos, angle, 0.18)
twist:
  doc: Turn the chest to the left (rad), or to the right if it is negative.
  parameters: {angle: 0.6}
  reward: near(waist_yaw_joint.pos, angle, 0.35)
raise_arm:
  doc: Lift one hand above this height (m).
  parameters: {side: [left, right], height: 1.25}
  reward: above({side}_hand.z, height, 0.25)
raise_arms:
  doc: Lift both hands above this height (m).
  parameters: {height: 1.25}
  reward: raise_arm("left", height) * raise_arm("right", height)
lower_arm:
  doc: Keep one hand down at the hip.
  parameters: {side: [left, right]}
  reward: below({side}_hand.z - base.z, 0.02, 0.2)
reach:
  doc: Put one hand x ahead of the pelvis, y out to its own side and z above the floor (m).
  parameters: {side: [left, right], x: 0.3, y: 0.2, z: 1.0}
  reward: near({side}_hand.x, x, 0.18) * near(abs({side}_hand.y), y, 0.2) * near({side}_hand.z, z, 0.18)
t_pose:
  doc: Hold both arms straight out to the sides.
  reward: above(left_hand.y, 0.48, 0.2) * below(right_hand.y, -0.48, 0.2)
carry:
  doc: Hold both hands out in front, as if under a box.
  reward: >
    above(left_hand.x, 0.25, 0.2) * above(right_hand.x, 0.25, 0.2)
    * near(left_hand.z - base.z, 0.15, 0.25) * near(right_hand.z - base.z, 0.15, 0.25)
# These use the legs. `stand_on_leg` and `run` need `allow_floor`.
stand_on_leg:
  doc: Stand on one leg, with the other foot this high (m).
  parameters: {side: [left, right], height: 0.2}
  reward: >
    below({side}_foot.z, 0.045, 0.04) * near(max(left_foot.z, right_foot.z), height, 0.12) * above(base.z, 0.7, 0.12)
    * still
wide_stance:
  doc: Stand with the feet this far apart (m).
  parameters: {width: 0.5}
  reward: >
    near(left_foot.y - right_foot.y, width, 0.2) * below(max(left_foot.z, right_foot.z), 0.05, 0.05)
    * above(base.z, 0.65, 0.12) * still
split_stance:
  doc: Stand with the left foot this far ahead of the right (m), or behind it if it is negative.
  parameters: {length: 0.3}
  reward: >
    near(left_foot.x - right_foot.x, length, 0.25) * below(max(left_foot.z, right_foot.z), 0.05, 0.05)
    * above(base.z, 0.65, 0.12) * still
squat:
  doc: Squat on both feet, with the pelvis at this height (m). At the default, a hand can reach the floor.
  parameters: {height: 0.36}
  reward: near(base.z, height, 0.08) * above(min(left_knee.z, right_knee.z), 0.16, 0.1)
run:
  doc: Run forward at vx (m/s), turning left at wz (rad/s).
  parameters: {vx: 1.8, wz: 0}
  reward: near(base.vx, vx, 0.6) * near(base.vy, 0, 0.7) * near(base.wz, wz, 2)
# These are on the floor, and need `allow_floor`.
kneel:
  doc: Kneel upright on both knees.
  reward: below(max(left_knee.z, right_knee.z), 0.07, 0.08) * above(base.z, 0.42, 0.12) * near(base.pitch, 0.1, 0.8)
all_fours:
  doc: Rest on the hands and knees.
  reward: below(max(left_knee.z, right_knee.z), 0.07, 0.08) * above(base.z, 0.33, 0.1) * above(base.pitch, 1.1, 0.5)
sit:
  doc: Sit on the floor.
  reward: below(base.z, 0.17, 0.1) * near(base.pitch, 0, 0.9)
lie_on_front:
  doc: Lie face down.
  reward: below(base.z, 0.13, 0.1) * above(base.pitch, 1.3, 0.5)
lie_on_back:
  doc: Lie face up.
  reward: below(base.z, 0.13, 0.1) * below(base.pitch, -1.3, 0.5)
