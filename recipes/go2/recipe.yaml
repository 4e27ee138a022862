# A first recipe, from `bfm train --init`. docs/robots.md explains each section.
# NOT FOUND: the kp of any joint, so it is the effort limit over 0.67 rad.
# NOT FOUND: the kd of any joint, so it is kp / 30.
# NOT FOUND: the max_speed of any joint, which MJCF cannot hold, so it is 30 rad/s.
name: go2
# GUESS: your model's licence.
license: Apache-2.0

robot:
  name: go2
  mjcf: go2.xml
  timestep: 0.005
  # GUESS: the default pose is the keyframe 'home'.
  joints:
  - {name: FR_hip_joint, lower: -1.0472, upper: 1.0472, default: 0.0, kp: 35.4, kd: 1.18, effort_limit: 23.7, armature: 0.01, max_speed: 30.0, max_step: 0.5}
  - {name: FR_thigh_joint, lower: -1.5708, upper: 3.4907, default: 0.8, kp: 35.4, kd: 1.18, effort_limit: 23.7, armature: 0.01, max_speed: 30.0, max_step: 0.5}
  - {name: FR_calf_joint, lower: -2.7227, upper: -0.83776, default: -1.5, kp: 67.8, kd: 2.26, effort_limit: 45.43, armature: 0.01, max_speed: 30.0, max_step: 0.5}
  - {name: FL_hip_joint, lower: -1.0472, upper: 1.0472, default: 0.0, kp: 35.4, kd: 1.18, effort_limit: 23.7, armature: 0.01, max_speed: 30.0, max_step: 0.5}
  - {name: FL_thigh_joint, lower: -1.5708, upper: 3.4907, default: 0.8, kp: 35.4, kd: 1.18, effort_limit: 23.7, armature: 0.01, max_speed: 30.0, max_step: 0.5}
  - {name: FL_calf_joint, lower: -2.7227, upper: -0.83776, default: -1.5, kp: 67.8, kd: 2.26, effort_limit: 45.43, armature: 0.01, max_speed: 30.0, max_step: 0.5}
  - {name: RR_hip_joint, lower: -1.0472, upper: 1.0472, default: 0.0, kp: 35.4, kd: 1.18, effort_limit: 23.7, armature: 0.01, max_speed: 30.0, max_step: 0.5}
  - {name: RR_thigh_joint, lower: -0.5236, upper: 4.5379, default: 0.8, kp: 35.4, kd: 1.18, effort_limit: 23.7, armature: 0.01, max_speed: 30.0, max_step: 0.5}
  - {name: RR_calf_joint, lower: -2.7227, upper: -0.83776, default: -1.5, kp: 67.8, kd: 2.26, effort_limit: 45.43, armature: 0.01, max_speed: 30.0, max_step: 0.5}
  - {name: RL_hip_joint, lower: -1.0472, upper: 1.0472, default: 0.0, kp: 35.4, kd: 1.18, effort_limit: 23.7, armature: 0.01, max_speed: 30.0, max_step: 0.5}
  - {name: RL_thigh_joint, lower: -0.5236, upper: 4.5379, default: 0.8, kp: 35.4, kd: 1.18, effort_limit: 23.7, armature: 0.01, max_speed: 30.0, max_step: 0.5}
  - {name: RL_calf_joint, lower: -2.7227, upper: -0.83776, default: -1.5, kp: 67.8, kd: 2.26, effort_limit: 45.43, armature: 0.01, max_speed: 30.0, max_step: 0.5}
  # GUESS: the base's x axis is forward.
  heading_axis: [1.0, 0.0, 0.0]
  up_axis: [0.0, 0.0, 1.0]
  # GUESS: what a fall is.
  guards: {max_tilt: 1.0, fall_height: 0.13}
  # GUESS: the feet are the ends of the limbs that reach lowest.
  parts:
    size: 0.33
    legs:
    - [FR_hip_joint, FR_thigh_joint, FR_calf_joint]
    - [FL_hip_joint, FL_thigh_joint, FL_calf_joint]
    - [RR_hip_joint, RR_thigh_joint, RR_calf_joint]
    - [RL_hip_joint, RL_thigh_joint, RL_calf_joint]
    feet:
      front_left_foot: {link: FL_foot, offset: [-0.002, 0.0, 0.0]}
      rear_left_foot: {link: RL_foot, offset: [-0.002, 0.0, 0.0]}
      front_right_foot: {link: FR_foot, offset: [-0.002, 0.0, 0.0]}
      rear_right_foot: {link: RR_foot, offset: [-0.002, 0.0, 0.0]}
mirror: {left: right, FL: FR, RL: RR}

# GUESS: all that follows, from the robot's size and its number of feet.
actions: {'*': {scale: 0.3, tipped_scale: 1.2}}
upright: {base.z: [0.16, 0.46], gravity.z: [-1.2, -0.6]}
gait:
  feet: {front_left_foot: 0.0, rear_left_foot: 0.5, front_right_foot: 0.5, rear_right_foot: 0.0}
  period: [0.45, 0.38]
  swing: [0.42, 0.48]
  run_speeds: [0.59, 1.48]
  lift: 0.052
acceleration: 3.0

features:
  base.vx: {weight: 0.22, range: [-2.07, 2.36], harmonics: {1: 0.25, 2: 0.3, 4: 0.45}}
  base.vy: {weight: 0.16, range: [-1.77, 1.77], harmonics: {1: 0.25, 2: 0.3, 4: 0.45}}
  base.wz: {weight: 0.17, range: [-4.5, 4.5], harmonics: {1: 0.25, 2: 0.3, 4: 0.45}}
  base.vz: {weight: 0.015, range: [-2, 2], harmonics: {1: 1}}
  base.w[xy]: {weight: 0.01, range: [-4, 4], harmonics: {1: 1}}
  base.z: {weight: 0.11, range: [-0.033, 0.53], harmonics: {1: 0.45, 2: 0.25, 5: 0.3}}
  gravity.[xy]: {weight: 0.07, range: [-1.15, 1.15], harmonics: {1: 0.45, 3: 0.3, 7: 0.25}}
  gravity.z: {weight: 0.04, range: [-1.2, 2], harmonics: {1: 1}}
  stepping: {weight: 0.09, range: [-0.4, 1.4], harmonics: {1: 1}}
  lift: {weight: 0.02, range: [-0.066, 0.36], harmonics: {1: 1}}
  bounce: {weight: 0.05, range: [-0.3, 1.2], harmonics: {1: 1}}
  '*.pos': {weight: 0.0083, harmonics: {1: 0.5, 4: 0.5}}
  '*.vel': {weight: 0.0013, range: [-15, 15], harmonics: {1: 1}}
  front_left_foot.x: {weight: 0.013, range: [-0.54, 0.54], harmonics: {1: 0.5, 4: 0.5}}
  front_left_foot.y: {weight: 0.013, range: [-0.47, 0.47], harmonics: {1: 0.5, 4: 0.5}}
  front_left_foot.z: {weight: 0.028, range: [-0.066, 0.46], harmonics: {1: 0.35, 3: 0.35, 7: 0.3}}
  rear_left_foot.x: {weight: 0.013, range: [-0.54, 0.54], harmonics: {1: 0.5, 4: 0.5}}
  rear_left_foot.y: {weight: 0.013, range: [-0.47, 0.47], harmonics: {1: 0.5, 4: 0.5}}
  rear_left_foot.z: {weight: 0.028, range: [-0.066, 0.46], harmonics: {1: 0.35, 3: 0.35, 7: 0.3}}
  front_right_foot.x: {weight: 0.013, range: [-0.54, 0.54], harmonics: {1: 0.5, 4: 0.5}}
  front_right_foot.y: {weight: 0.013, range: [-0.47, 0.47], harmonics: {1: 0.5, 4: 0.5}}
  front_right_foot.z: {weight: 0.028, range: [-0.066, 0.46], harmonics: {1: 0.35, 3: 0.35, 7: 0.3}}
  rear_right_foot.x: {weight: 0.013, range: [-0.54, 0.54], harmonics: {1: 0.5, 4: 0.5}}
  rear_right_foot.y: {weight: 0.013, range: [-0.47, 0.47], harmonics: {1: 0.5, 4: 0.5}}
  rear_right_foot.z: {weight: 0.028, range: [-0.066, 0.46], harmonics: {1: 0.35, 3: 0.35, 7: 0.3}}

patterns:
  pose:
    count: 1500
    legs: {height: [-0.16, 0.056], roll: [-0.45, 0.45], pitch: [-0.4, 0.4], width: [-0.04, 0.092], length: [-0.073, 0.073]}
  walk: {count: 1600, legs: {steps: true}, vx: [-0.96, 1.48], vy: [-0.71, 0.71], wz: [-1.8, 1.8]}
  walk_posed:
    count: 1200
    legs: {height: [-0.13, 0.045], roll: [-0.29, 0.29], pitch: [-0.26, 0.26], steps: true}
    vx: [-0.62, 0.96]
    vy: [-0.46, 0.46]
    wz: [-1.17, 1.17]
  march:
    count: 80
    legs: {height: [-0.079, 0.028], roll: [-0.11, 0.11], pitch: [-0.1, 0.1], steps: true}
  bounce:
    count: 100
    legs: {height: [-0.099, -0.026], bounce: [0.02, 0.046]}
  lift_foot:
    count: 900
    legs:
      height: [-0.087, 0.031]
      roll: [-0.14, 0.14]
      pitch: [-0.12, 0.12]
      raised: [front_left_foot, rear_left_foot]
      lift: [0.05, 0.2]
      forward: [-0.083, 0.18]
      outward: [-0.033, 0.099]
  lie:
    count: 80
    legs: {height: [-0.22, -0.19]}

utilities:
  outcomes:
    impact: min(front_left_foot.vz, 0) ** 2 * (front_left_foot.z < 0.037) + min(rear_left_foot.vz, 0) ** 2 * (rear_left_foot.z < 0.037) + min(front_right_foot.vz, 0) ** 2 * (front_right_foot.z < 0.037) + min(rear_right_foot.vz, 0) ** 2 * (rear_right_foot.z < 0.037)
    tilt: norm(base.roll, base.pitch)
randomisation:
  push: 1.3
  joint_damping: [0, 2.36]
  loads: {base: [-0.6, 2.25]}
vectors: {buffer: 30000, refined: 800, tossed: 0.95, righting: 30}
costs: {flail: 0.001}
episodes: {rise: 0.1, assist: 0}
ppo: {steps: 16000000, layers: [256, 128, 64], epochs: 3, kl: 0.03, step_guide: [4, 5000000]}

tasks:
  still: {doc: Keep the base where it is., reward: 'near(base.vx, 0, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2)'}
  stand: {doc: Stand still., reward: 'still * above(base.z, 0.31, 0.05)'}
  walk:
    doc: Walk at vx forward and vy to the left (m/s), turning left at wz (rad/s).
    parameters: {vx: 0.5, vy: 0, wz: 0}
    reward: near(base.vx, vx, 0.35) * near(base.vy, vy, 0.5) * near(base.wz, wz, 1.3)
  sidestep: {doc: 'Step to the left at vy (m/s), or to the right if it is negative.', parameters: {vy: 0.4}, reward: 'near(base.vy, vy, 0.2)'}
  turn: {doc: 'Turn left at wz (rad/s), or right if it is negative.', parameters: {wz: 0.8}, reward: 'near(base.wz, wz, 0.5)'}
  crouch: {doc: Lower the base to this height (m)., parameters: {height: 0.22}, reward: 'near(base.z, height, 0.05)'}
  lean: {doc: 'Lean to the right (rad), or to the left if it is negative.', parameters: {angle: 0.27}, reward: 'near(base.roll, angle, 0.15)'}
  bow: {doc: 'Tip forward (rad), or back if it is negative.', parameters: {angle: 0.24}, reward: 'near(base.pitch, angle, 0.15)'}
  lift_foot:
    doc: Hold one foot this high (m).
    parameters: {foot: [front_left, rear_left, front_right, rear_right], height: 0.13}
    reward: still * near({foot}_foot.z, height, 0.05)
  trot: {doc: Trot forward at vx (m/s)., parameters: {vx: 1.1, wz: 0}, reward: 'walk(vx=vx, wz=wz)'}
  lie_down: {doc: Lie on the folded legs., reward: 'still * below(base.z, 0.13, 0.05)'}

suite:
  stand: near(base.vx, 0, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * above(base.z, 0.30, 0.05)
  crouch: near(base.vx, 0, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * near(base.z, 0.22, 0.05)
  walk: near(base.vx, 0.44, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * above(base.z, 0.30, 0.05)
  walk_fast: near(base.vx, 1.1, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * above(base.z, 0.30, 0.05)
  walk_back: near(base.vx, -0.52, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * above(base.z, 0.30, 0.05)
  sidestep: near(base.vx, 0, 0.45) * near(base.vy, 0.37, 0.55) * near(base.wz, 0, 1.2) * above(base.z, 0.30, 0.05)
  turn: near(base.vx, 0, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, -1.1, 1.2) * above(base.z, 0.30, 0.05)
  arc: near(base.vx, 0.66, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0.72, 1.2) * above(base.z, 0.30, 0.05)
  low_walk: near(base.vx, 0.44, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * near(base.z, 0.24, 0.05)
  lean: near(base.vx, 0, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * near(base.roll, 0.27, 0.2)
  bow: near(base.vx, 0, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * near(base.pitch, 0.26, 0.2)
  lift_foot: near(base.vx, 0, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * near(front_left_foot.z, 0.13, 0.083)
validation:
  seconds: 5
  settle: 2
  rise_seconds: 6
  every: 2000000
  rewards:
    rest: near(base.vx, 0, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * near(base.z, 0.33, 0.05)
    low: near(base.vx, 0, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * near(base.z, 0.19, 0.05)
    creep: near(base.vx, 0.18, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * above(base.z, 0.30, 0.05)
    stride: near(base.vx, 0.81, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * above(base.z, 0.30, 0.05)
    hurry: near(base.vx, 1.3, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * above(base.z, 0.30, 0.05)
    reverse: near(base.vx, -0.3, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * near(base.z, 0.28, 0.05)
    diagonal: near(base.vx, 0.37, 0.45) * near(base.vy, -0.44, 0.55) * near(base.wz, 0, 1.2) * above(base.z, 0.30, 0.05)
    pivot: near(base.vx, 0, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0.72, 1.2) * above(base.z, 0.30, 0.05)
    curve: near(base.vx, 0.52, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, -0.99, 1.2) * above(base.z, 0.30, 0.05)
    tilt: near(base.vx, 0, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * near(base.roll, -0.18, 0.2)
    look_up: near(base.vx, 0, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * near(base.pitch, -0.20, 0.2)
    raised_foot: near(base.vx, 0, 0.45) * near(base.vy, 0, 0.55) * near(base.wz, 0, 1.2) * near(rear_right_foot.z, 0.10, 0.083)
