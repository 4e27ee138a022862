# A recipe with no teacher and no clips.
name: quadruped
license: Apache-2.0
robot:
  name: quadruped
  mjcf: quadruped.xml
  timestep: 0.005
  heading_axis: [1, 0, 0]
  up_axis: [0, 0, 1]
  guards: {max_tilt: 1, fall_height: 0.1}
  joints:
    - &roll {name: front_left_roll, lower: -0.8, upper: 0.8, default: 0, kp: 30, kd: 1, effort_limit: 24, armature: 0.01,
             max_speed: 30, max_step: 0.5}
    - &hip {<<: *roll, name: front_left_hip, lower: -1.5, upper: 2.5, default: 0.7}
    - &knee {<<: *roll, name: front_left_knee, lower: -2.7, upper: -0.3, default: -1.4}
    - {<<: *roll, name: front_right_roll}
    - {<<: *hip, name: front_right_hip}
    - {<<: *knee, name: front_right_knee}
    - {<<: *roll, name: rear_left_roll}
    - {<<: *hip, name: rear_left_hip}
    - {<<: *knee, name: rear_left_knee}
    - {<<: *roll, name: rear_right_roll}
    - {<<: *hip, name: rear_right_hip}
    - {<<: *knee, name: rear_right_knee}
  parts:
    size: 0.326
    legs:
      - [front_left_roll, front_left_hip, front_left_knee]
      - [front_right_roll, front_right_hip, front_right_knee]
      - [rear_left_roll, rear_left_hip, rear_left_knee]
      - [rear_right_roll, rear_right_hip, rear_right_knee]
    feet:
      front_left_foot: {link: front_left_calf, offset: [0, 0, -0.2]}
      front_right_foot: {link: front_right_calf, offset: [0, 0, -0.2]}
      rear_left_foot: {link: rear_left_calf, offset: [0, 0, -0.2]}
      rear_right_foot: {link: rear_right_calf, offset: [0, 0, -0.2]}
mirror: {left: right}

features:
  base.v[xy]: {weight: 0.2, range: [-2, 2], harmonics: &travel {1: 0.25, 2: 0.3, 4: 0.45}}
  base.wz: {weight: 0.17, range: [-4.5, 4.5], harmonics: *travel}
  base.z: {weight: 0.1, range: [0, 0.5]}
  base.vz: {weight: 0.015, range: [-2, 2]}
  base.w[xy]: {weight: 0.01, range: [-4, 4]}
  gravity.*: {weight: 0.04, range: [-1.2, 1.2]}
  stepping: {weight: 0.1, range: [-0.4, 1.4], harmonics: {1: 1}}
  lift: {weight: 0.02, range: [-0.1, 0.4]}
  bounce: {weight: 0.02, range: [-0.3, 1.2]}
  "*.pos": {weight: 0.008}
  "*.vel": {weight: 0.001, range: [-12, 12], harmonics: {1: 1}}
  "*_foot.[xy]": {weight: 0.01, range: [-0.5, 0.5]}
  "*_foot.z": {weight: 0.02, range: [-0.1, 0.4]}
upright: {base.z: [0.15, 0.5], gravity.z: [-1.2, -0.6]}
gait:
  feet: {front_left_foot: 0, front_right_foot: 0.5, rear_left_foot: 0.5, rear_right_foot: 0}

patterns:
  crouch:
    count: 300
    moves: [{joints: &fold {"*_hip": 1, "*_knee": -2}, hold: [-0.1, 0.3], chance: 0.7}]
  trot:
    count: 1000
    moves: [{joints: *fold, hold: [0, 0.15], step: [0.18, 0.25]}]
    vx: [-0.6, 1]
    vy: [-0.3, 0.3]
    wz: [-1, 1]

ppo: {layers: [128, 64]}
validation:
  rewards:
    low: near(base.z, 0.26, 0.05) * near(base.vx, 0, 0.4)
    trot: near(base.vx, 0.5, 0.4) * near(base.vy, 0, 0.5) * near(base.wz, 0, 1)
