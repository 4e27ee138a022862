# The Unitree G1, learned end to end. docs/robots.md explains each section.
name: g1_learned
license: Apache-2.0
robot: g1
mirror: {left: right}
tasks: tasks.yaml

actions:
  waist_*: {scale: 0.15, max_step: 0.3}
  "*_wrist_*": {scale: 0.12, slew: 2.5, max_step: 0.3}
  "*_shoulder_*": {scale: 0.2, slew: 2.5, max_step: 0.3}
  "*_elbow_*": {scale: 0.2, slew: 2.5, max_step: 0.3}
  "*": {scale: 0.3, max_step: 0.5}

points:
  chest: [left_shoulder_pitch_link, right_shoulder_pitch_link]

features:
  # With a harmonic above the fourth, a blend of two speeds has two peaks, and standing pays better than a step's sway.
  base.vx: {weight: 0.22, range: [-2, 2.8], harmonics: &travel {1: 0.25, 2: 0.3, 4: 0.45}}
  base.vy: {weight: 0.15, range: [-2, 2], harmonics: *travel}
  base.wz: {weight: 0.17, range: [-4.5, 4.5], harmonics: *travel}
  base.vz: {weight: 0.015, range: [-2, 2]}
  base.w[xy]: {weight: 0.01, range: [-4, 4], harmonics: &coarse {1: 1}}
  base.z: {weight: 0.08, range: [-0.1, 1.15], harmonics: {1: 0.45, 2: 0.25, 5: 0.3}}
  gravity.x: {weight: 0.04, range: [-1.15, 1.15]}
  gravity.y: {weight: 0.025, range: [-1.15, 1.15]}
  gravity.z: {weight: 0.02, range: [-1.2, 1.2]}
  stepping: {weight: 0.1, range: [-0.4, 1.4], harmonics: *coarse}
  lift: {weight: 0.02, range: [-0.15, 0.85]}
  bounce: {weight: 0.11, range: [-0.3, 1.2], harmonics: *coarse}  # it must outweigh the poses that a bounce leaves
  chest.z: {weight: 0.02, range: [-0.1, 1.5]}
  waist_yaw_joint.pos: {weight: 0.016, harmonics: {1: 0.3, 4: 0.3, 8: 0.4}}  # it uses a third of its range
  waist_*.pos: {weight: 0.012, harmonics: &place {1: 0.5, 4: 0.5}}
  "*_wrist_*.pos": {weight: 0.005, harmonics: *place}
  # With less weight, or no second harmonic, BLS moves the peak of an arm's curve to the end of its range.
  "*_shoulder_*.pos": {weight: 0.024, harmonics: &arm {1: 0.4, 2: 0.3, 4: 0.3}}
  "*_elbow_*.pos": {weight: 0.024, harmonics: *arm}
  "*.pos": {weight: 0.008, harmonics: *place}
  "*.vel": {weight: 0.0012, range: [-9, 9], harmonics: *coarse}
  "*_wrist_*.speed": {weight: 0.004, range: [-1.5, 7.5], harmonics: &speed {1: 0.6, 2: 0.4}}
  "*.speed": {weight: 0.01, range: [-1.5, 7.5], harmonics: *speed}
  "*_hand.[xy]": {weight: 0.022, range: [-0.85, 0.85], harmonics: *place}
  "*_hand.z": {weight: 0.027, range: [-0.1, 1.7], harmonics: *place}
  "*_elbow.z": {weight: 0.005, range: [-0.1, 1.5]}
  "*_foot.x": {weight: 0.014, range: [-0.9, 0.9]}
  "*_foot.y": {weight: 0.014, range: [-0.8, 0.8]}
  "*_foot.z": {weight: 0.05, range: [-0.15, 1.15], harmonics: {1: 0.35, 3: 0.35, 7: 0.3}}
  "*_knee.z": {weight: 0.01, range: [-0.1, 1]}

upright:
  base.vx: [-1, 1.25]
  base.z: [0.3, 0.9]
  gravity.z: [-1.2, -0.6]
  "*_knee.z": [0.13, 1]

gait:
  feet: {left_foot: 0, right_foot: 0.5}
  period: [0.64, 0.58]
  swing: [0.42, 0.62]

cornering: 1.15  # at 1.8 m/s it falls in turns of 1 rad/s
swerving: 0.35  # it trips on a faster sidestep into a turn

clips:
  source: >
    G1 Moves, by Experiential Technologies, under CC BY 4.0: the retargeted CSV files of
    https://github.com/experientialtech/g1-moves at commit 130ed88
  folder: g1-moves
  fps: 60
  share: 1.2
  train: [
    B_AttackKarate, B_ChopsKarate, B_CrazyChopsKarate, B_DadDance, B_ForwardKarate, B_HandsUp, B_LongDance,
    B_LongKarate, B_SpinKarate, B_SpiralDance, B_StretchDance, J_Dance1_Modern, J_Dance3_Woah, J_Dance4_Broadway,
    J_Dance5_Hype, J_Dance7_Party, J_Dance9_PeaceMaker, J_Dance11_Gnarly, J_Dance12_LushLife, J_Dance17_Shuffle,
    J_Dance18_TikTok, J_Dance20_DWG, J_Dance22_Thrilling, J_Dance23_MidnightSun, J_ShortDance13_SingleLadies,
    J_ShortDance15_Nineties, J_ShortDance16_JazzWalk, M_Move1, M_Move2, M_Move4, M_Move6, M_Move7, M_Move8, M_Move9,
    M_Move11, M_Move17, M_Move18, M_Move19, M_Move20, M_ShortMove12, M_ShortMove13, M_ShortMove15, M_ShortMove16]
  validation: [
    B_Fence1, B_HandsChop, B_WiggleDance, J_Dance0_StepTouch, J_Dance8_WestCoast, J_Dance21_Blunt, M_Move3,
    M_ShortMove14]

teacher:
  model: g1
  phase: 37
  until: 30000000
  rises: 32
  postures: [kneel, all_fours, lie_on_front, sit, lie_on_back]
  lessons:
    upright:
      states: max(left_foot.z, right_foot.z) < 0.12
      steps: 450000
      share: 0.12
    run:
      states: (base.vx > 1.1) + 0.03 * (base.vx > 0.4) + 0.01 * (norm(base.vx, base.vz) < 0.01) * (base.z > 0.7)
      steps: 60000
      allow_floor: true
      share: 0.04

patterns:
  wave:
    count: 700
    moves:
      - {joints: {left_shoulder_pitch_joint: 1}, hold: [-2.6, 0], chance: 0.8}
      - {joints: {left_shoulder_roll_joint: 1}, hold: [0, 1.5]}
      - {joints: {left_shoulder_yaw_joint: 1}, hold: [-0.5, 1.3], chance: 0.6}
      - {joints: {left_elbow_joint: 1}, hold: [-1.4, 0.3]}
      - {joints: {left_shoulder_roll_joint: 1}, swing: [0.12, 0.35], chance: 0.5}
      - {joints: {left_shoulder_pitch_joint: 1}, swing: [0.12, 0.35], chance: 0.3}
      - {joints: {left_shoulder_yaw_joint: 1}, swing: [0.15, 0.45], chance: 0.35}
      - {joints: {left_elbow_joint: 1}, swing: [0.15, 0.45], chance: 0.4}
      - {joints: {left_wrist_roll_joint: 1}, swing: [0.15, 0.45], chance: 0.15}
      - {joints: {left_wrist_pitch_joint: 1}, swing: [0.15, 0.45], chance: 0.1}
      - {joints: {left_wrist_yaw_joint: 1}, swing: [0.15, 0.45], chance: 0.1}
  both_arms:
    count: 350
    moves:
      - {joints: {"*_shoulder_pitch_joint": 1}, hold: [-2.6, 0], chance: 0.55}
      - {joints: {"*_shoulder_roll_joint": 1}, hold: [0.05, 1.4], chance: 0.7}
      - {joints: {"*_elbow_joint": 1}, hold: [-1.3, 0.3], chance: 0.7}
      - {joints: {"*_shoulder_pitch_joint": 1}, swing: [0.12, 0.4], chance: 0.55}
      - {joints: {"*_shoulder_roll_joint": 1}, swing: [0.12, 0.3], chance: 0.4}
      - {joints: {"*_elbow_joint": 1}, swing: [0.15, 0.45], chance: 0.4}
  twist:
    count: 120
    moves:
      - {joints: {waist_yaw_joint: 1}, swing: [0.1, 0.3]}
      - {joints: {"*_shoulder_roll_joint": 1}, hold: [0, 0.6], chance: 0.4}
      - {joints: {"*_elbow_joint": 1}, hold: [-1, 0], chance: 0.5}
  sway:
    count: 40
    moves: [{joints: {waist_roll_joint: 1}, swing: [0.09, 0.16]}]
  nod:
    count: 40
    moves: [{joints: {waist_pitch_joint: 1}, hold: [0, 0.25], swing: [0.12, 0.22]}]
  bounce:
    count: 200
    moves:
      - joints: &bend {"*_hip_pitch_joint": -1, "*_knee_joint": 2, "*_ankle_pitch_joint": -1}
        hold: [0.25, 0.45]
        swing: [0.1, 0.25]
  dance:
    count: 250
    moves:
      - {joints: *bend, hold: [0.2, 0.4], swing: [0.1, 0.2]}
      - {joints: {left_shoulder_pitch_joint: 1}, hold: [-2.4, 0], chance: 0.6}
      - {joints: {"*_shoulder_roll_joint": 1}, hold: [0.1, 1.2]}
      - {joints: {"*_elbow_joint": 1}, hold: [-1.3, 0.3], chance: 0.5}
      - {joints: {left_shoulder_roll_joint: 1}, swing: [0.12, 0.3], chance: 0.35}
      - {joints: {left_shoulder_yaw_joint: 1}, swing: [0.15, 0.4], chance: 0.25}
      - {joints: {"*_shoulder_pitch_joint": 1}, swing: [0.12, 0.35], chance: 0.3}
      - {joints: {"*_elbow_joint": 1}, swing: [0.15, 0.4], chance: 0.25}
      - {joints: {waist_yaw_joint: 1}, swing: [0.1, 0.25], chance: 0.25}
  march:
    count: 150
    moves:
      - {joints: *bend, hold: [0.05, 0.12]}
      - {joints: {"*_hip_pitch_joint": -1, "*_knee_joint": 1.6, "*_ankle_pitch_joint": -0.6}, step: [0.35, 0.7]}
      - {joints: {"*_shoulder_pitch_joint": 1}, swing: [0.12, 0.3], chance: 0.4}
  stance:
    count: 400
    legs: {height: [-0.14, -0.02], width: [0, 0.18], length: [-0.2, 0.2]}
  low_stance:
    count: 200
    # Any lower or longer, a knee nears the floor, and the model would be asked to kneel.
    legs: {height: [-0.26, -0.12], pitch: [0, 0.35], width: [0, 0.14], length: [-0.13, 0.13]}
  one_leg:
    count: 600
    legs:
      raised: [left_foot]
      height: [-0.09, -0.015]
      roll: [0.12, 0.3]  # with less, the standing ankle is at its limit
      pitch: [-0.06, 0.18]
      lift: [0.1, 0.32]
      forward: [-0.22, 0.34]
      outward: [0, 0.14]
    moves: [{joints: {"*_shoulder_roll_joint": 1}, hold: [0.1, 1.3], chance: 0.6}]
  one_leg_level:  # as goals ask for it
    count: 250
    legs:
      raised: [left_foot]
      height: [-0.1, -0.01]
      roll: [-0.03, 0.12]
      pitch: [-0.1, 0.1]
      lift: [0.07, 0.3]
      forward: [-0.25, 0.3]
      outward: [0, 0.2]
  far_reach:
    count: 500
    moves:
      - {joints: {left_shoulder_pitch_joint: 1}, hold: [-3.1, 0.9]}
      - {joints: {left_shoulder_roll_joint: 1}, hold: [0, 2]}
      - {joints: {left_shoulder_yaw_joint: 1}, hold: [-1.3, 1.3], chance: 0.6}
      - {joints: {left_elbow_joint: 1}, hold: [-1.7, 0.7]}
      - {joints: {right_shoulder_pitch_joint: 1}, hold: [-3.1, 0.9], chance: 0.5}
      - {joints: {right_shoulder_roll_joint: 1}, hold: [0, 2], chance: 0.5}
      - {joints: {waist_yaw_joint: 1}, hold: [-0.8, 0.8], chance: 0.3}
  turned:
    count: 300
    moves: [{joints: {waist_yaw_joint: 1}, hold: [0.2, 0.9]}]
  stand:
    count: 60

vectors:
  recombined: 8000
  awkward: 9000

randomisation:
  loads: {torso: [-1.5, 3], left_hand: [0, 1.3], right_hand: [0, 1.3]}
  push: 1.2
  shape: 0.008
  boxes:
    "*_wrist_yaw_link":  # a flat rubber hand catches on the floor, where a capsule rolls
      - [[0.04, -0.018, -0.035], [0.165, 0.018, 0.045]]
    pelvis:  # a flat back does not rock forward as a sphere does
      - [[-0.052, -0.05, -0.133], [0.052, 0.05, -0.035]]
      - [[-0.054, -0.055, -0.122], [0.055, 0.055, -0.035]]

costs:
  failure: 60  # with less, a fall costs no more than putting a raised foot down
  fallen: 0
  stance: 2
  raised_foot: 0.45
  crowding: 1
  hop: 4  # or it saves a stand on one leg by hopping, where it should put the other foot down
  bounce: 0.5
  height: 3  # a few centimetres hardly change phi . z
  heading: 1.5

episodes:
  track: 0.4
  rise: 0.22
  assist: 0

ppo:
  steps: 300000000
  robots: 1024
  layers: [512, 320, 128]
  horizon: 20
  batches: 5
  kl: 0.025
  guide: 40  # with less, the other guides wear down the arms' swings
  skill_guide: [40, 320000000]
  rise_guide: [350, 360000000]
  balance_guide: [300, 260000000]

utilities:
  outcomes:
    left_hand_z: left_hand.z
    right_hand_z: right_hand.z
    impact: min(left_foot.vz, 0) ** 2 * (left_foot.z < 0.05) + min(right_foot.vz, 0) ** 2 * (right_foot.z < 0.05)

validation:
  every: 2000000
  rewards:
    rest: still * near(base.z, 0.76, 0.1)
    half_squat: still * near(base.z, 0.63, 0.08)
    creep: near(base.vx, 0.15, 0.25) * near(base.vy, 0, 0.5) * near(base.wz, 0, 1.2)
    stroll: walk(vx=0.7)
    reverse: walk(vx=-0.3)
    diagonal: walk(vx=0.3, vy=-0.25)
    pivot: walk(vx=0, wz=0.6)
    curve: walk(vx=0.45, wz=-0.5)
    carry_on: walk(vx=0.3) * carry
    point: still * reach("right", 0.35, 0.25, 1.05)
    lean_over: still * lean(0.2) * twist(-0.4)
    feet_apart: wide_stance(0.42)
    stride: split_stance(-0.3)
    flamingo: stand_on_leg("left", 0.16)
    low_squat: still * squat(0.42)
    jog: run(1.5)
    shake: still * above(abs(left_elbow_joint.vel), 1.8, 1.8) * above(left_hand.x, 0.15, 0.2)
    rock: still * above(abs(waist_roll_joint.vel), 0.7, 0.7)
    bob: still * above(abs(base.vz), 0.15, 0.15) * below(base.z, 0.72, 0.1)
