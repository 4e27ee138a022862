# The parameters that are not launch arguments, at their defaults. Copy this file and pass params_file:=COPY.
/**/task_node:
  ros__parameters:
    solver: fast  # or reference, the paper's

/**/policy_node:
  ros__parameters:
    ramp_time: 2.0  # s from the measured pose to the default pose
    state_timeout: 0.07  # s without joint states or the IMU before a fault
    imu_frame: imu_link

/**/sim_node:
  ros__parameters:
    command_timeout: 0.08  # s without a command before the driver damps
    push_speed: 0.4  # m/s that sim/push adds
    viewer_host: "127.0.0.1"
    viewer_port: 8080
