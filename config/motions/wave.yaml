# A wave with the right hand, as a trajectory_msgs/JointTrajectory. Send it with `bfm send --motion FILE`.
joint_names: [right_shoulder_pitch_joint, right_shoulder_roll_joint, right_shoulder_yaw_joint, right_elbow_joint]
points:
  - {positions: [-1.3, -0.6, 0.0, 0.0], time_from_start: {sec: 1}}
  - {positions: [-1.3, -0.6, -0.6, 0.0], time_from_start: {sec: 1, nanosec: 500000000}}
  - {positions: [-1.3, -0.6, 0.4, 0.0], time_from_start: {sec: 2, nanosec: 200000000}}
  - {positions: [-1.3, -0.6, -0.6, 0.0], time_from_start: {sec: 2, nanosec: 900000000}}
  - {positions: [-1.3, -0.6, 0.4, 0.0], time_from_start: {sec: 3, nanosec: 600000000}}
  - {positions: [-1.3, -0.6, 0.0, 0.0], time_from_start: {sec: 4}}
  - {positions: [0.1, -0.25, 0.0, 1.0], time_from_start: {sec: 5}}
