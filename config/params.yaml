# The parameters that are not launch arguments, at their defaults. Copy this file and pass params_file:=COPY.
/**/task_node:
  ros__parameters:
    solver: fast  # or reference, the paper's
    adapt_seconds: 3.0  # s for which adapt:=true may improve each task
    queue_timeout: 10.0  # s for which a prompt waits for the robot to become active
    goal_pose_topic: goal_pose  # or "" for none. While Nav2 listens there too, its goals are left to it
    path_tolerance: 0.0  # rad, or 0 for none. These three are for MoveIt, whose goals carry no tolerances
    goal_tolerance: 0.15  # rad
    goal_time_tolerance: 2.0  # s
    stamped_cmd_vel: false  # true takes TwistStamped on cmd_vel

/**/policy_node:
  ros__parameters:
    ramp_time: 2.0  # s from the measured pose to the default pose
    state_timeout: 0.07  # s without joint states or the IMU before a fault
    realtime_priority: 10  # SCHED_FIFO, where `ulimit -r` permits it; 0 for none
    imu_frame: imu_link
    leg_odometry: true  # the legs' estimate stands in on odom and in TF while no other odometry arrives
    # What publishes joy: joy_node or game_controller_node. With either, an Xbox pad's Start arms, A starts, X stops and
    # B is the emergency stop. joy_arm, joy_start, joy_stop and joy_estop choose another button's index, or -1 for none.
    joystick: auto

/**/sim_node:
  ros__parameters:
    command_timeout: 0.08  # s without a command before the driver damps
    push_speed: 0.8  # m/s that sim/push adds

/**/recorder_node:
  ros__parameters:
    record_folder: ""  # by default, bfm_recordings in ROS_HOME or ~/.ros
    record_seconds: 30.0  # before a fault
    record_megabytes: 200.0  # for all the files together; the oldest go first

/**/viewer_node:
  ros__parameters:
    viewer_host: "127.0.0.1"
    viewer_port: 8080

/**/unitree_bridge:
  ros__parameters:
    command_timeout: 0.08
    state_timeout: 0.07  # s without a whole LowState before the bridge damps
    realtime_priority: 10
    max_temperature: 120.0  # C; it can only lower Unitree's limits, 85 for a casing and 120 for a winding
    allow_hands: false  # true: arm a G1 with Dex3 or Inspire hands, which the model does not know
    require_remote: true  # false: arm without the remote and its emergency stop
    require_motion_switcher: true  # false: you vouch that Unitree's controller is off if the switcher is silent
