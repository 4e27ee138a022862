<?xml version="1.0"?>
<!-- task_node and policy_node, for any driver that speaks joint_states, imu/data and joint_commands. -->
<launch>
  <arg name="model" default="$(find-pkg-share bfm_ros)/models/g1" description="The bundle's folder."/>
  <arg name="namespace" default="" description="The robot's ROS namespace."/>
  <arg name="params_file" default="$(find-pkg-share bfm_ros)/config/params.yaml" description="Parameters, which win over these arguments."/>
  <arg name="tasks_file" default="$(find-pkg-share bfm_ros)/config/tasks.yaml" description="Your own named tasks."/>
  <arg name="device" default="auto" description="auto, cpu, cuda or tensorrt."/>
  <arg name="method" default="" description="The inference method. By default the model's own."/>
  <arg name="rehearse" default="false" description="Try each reward and goal in MuJoCo before the robot runs it."/>
  <arg name="keep_pose" default="false" description="A rehearsal may not change the pose to gain reward."/>
  <arg name="allow_floor" default="false" description="Permit bfm/get_up, and tasks that go to the floor, run or jump."/>
  <arg name="max_speed" default="1.0" description="The base's speed, in m/s."/>
  <arg name="max_turn" default="1.2" description="The base's turn, in rad/s."/>
  <arg name="max_radius" default="10.0" description="How far the robot may go from where the policy started, in m."/>
  <arg name="max_joint_speed" default="6.0" description="The speed of each joint of the upper body, in rad/s."/>
  <arg name="adapt" default="false" description="Improve each reward's and goal's task vector by simulated rollouts."/>
  <arg name="task" default="" description="A first prompt. Without one the robot stands."/>
  <arg name="autostart" default="false" description="Arm and start once the state is valid."/>
  <arg name="listen_time" default="4.0" description="Seconds for which a new policy_node listens for a latched emergency stop."/>
  <arg name="use_sim_time" default="false" description="Follow the driver's clock topic."/>
  <arg name="dry_run" default="false" description="Compute everything, and send nothing to the motors."/>
  <arg name="task_node" default="true" description="Start task_node on this host."/>
  <arg name="policy_node" default="true" description="Start policy_node on this host."/>
  <arg name="viewer" default="false" description="Serve the browser viewer, which needs the viewer extra."/>
  <arg name="recorder" default="true" description="Write the last 30 s to a file on every fault."/>
  <arg name="markers" default="false" description="Publish markers for RViz and Foxglove."/>

  <!-- Idle BLAS threads spin, and would take the control tick's core. -->
  <set_env name="OPENBLAS_NUM_THREADS" value="1"/>

  <node pkg="bfm_ros" exec="task_node" namespace="$(var namespace)" output="screen" if="$(var task_node)">
    <param name="model" value="$(var model)" type="str"/>
    <param name="device" value="$(var device)" type="str"/>
    <param name="method" value="$(var method)" type="str"/>
    <param name="rehearse" value="$(var rehearse)" type="bool"/>
    <param name="keep_pose" value="$(var keep_pose)" type="bool"/>
    <param name="allow_floor" value="$(var allow_floor)" type="bool"/>
    <param name="max_speed" value="$(var max_speed)" type="float"/>
    <param name="max_turn" value="$(var max_turn)" type="float"/>
    <param name="max_radius" value="$(var max_radius)" type="float"/>
    <param name="max_joint_speed" value="$(var max_joint_speed)" type="float"/>
    <param name="adapt" value="$(var adapt)" type="bool"/>
    <param name="task" value="$(var task)" type="str"/>
    <param name="tasks_file" value="$(var tasks_file)" type="str"/>
    <param name="use_sim_time" value="$(var use_sim_time)" type="bool"/>
    <param name="params_file" value="$(var params_file)" type="str"/>
    <param from="$(var params_file)"/>
    <remap from="/clock" to="clock"/>
    <remap from="/tf" to="tf"/>
    <remap from="/tf_static" to="tf_static"/>
  </node>

  <node pkg="bfm_ros" exec="policy_node" namespace="$(var namespace)" output="screen" if="$(var policy_node)">
    <param name="model" value="$(var model)" type="str"/>
    <param name="device" value="$(var device)" type="str"/>
    <param name="allow_floor" value="$(var allow_floor)" type="bool"/>
    <param name="max_joint_speed" value="$(var max_joint_speed)" type="float"/>
    <param name="dry_run" value="$(var dry_run)" type="bool"/>
    <param name="autostart" value="$(var autostart)" type="bool"/>
    <param name="listen_time" value="$(var listen_time)" type="float"/>
    <param name="use_sim_time" value="$(var use_sim_time)" type="bool"/>
    <param name="params_file" value="$(var params_file)" type="str"/>
    <param from="$(var params_file)"/>
    <remap from="/clock" to="clock"/>
    <remap from="/tf" to="tf"/>
    <remap from="/tf_static" to="tf_static"/>
  </node>

  <node pkg="bfm_ros" exec="viewer_node" namespace="$(var namespace)" output="screen" if="$(var viewer)">
    <param name="model" value="$(var model)" type="str"/>
    <param name="tasks_file" value="$(var tasks_file)" type="str"/>
    <param name="params_file" value="$(var params_file)" type="str"/>
    <param from="$(var params_file)"/>
  </node>

  <node pkg="bfm_ros" exec="marker_node" namespace="$(var namespace)" output="screen" if="$(var markers)">
    <param name="model" value="$(var model)" type="str"/>
    <param name="params_file" value="$(var params_file)" type="str"/>
    <param from="$(var params_file)"/>
  </node>

  <node pkg="bfm_ros" exec="recorder_node" namespace="$(var namespace)" output="screen" if="$(var recorder)">
    <param name="params_file" value="$(var params_file)" type="str"/>
    <param from="$(var params_file)"/>
  </node>
</launch>
