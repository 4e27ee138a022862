<?xml version="1.0"?>
<!-- The controller on a MuJoCo robot. It also takes every argument of controller.launch.xml. -->
<launch>
  <arg name="autostart" default="true" description="Arm and start once the state is valid."/>
  <arg name="listen_time" default="0.5" description="Seconds for which a new policy_node listens for a latched emergency stop."/>
  <arg name="use_sim_time" default="true" description="Follow the simulator's clock."/>
  <arg name="allow_floor" default="true" description="Permit bfm/get_up, and tasks that go to the floor, run or jump."/>
  <arg name="max_speed" default="10.0" description="The base's speed, in m/s."/>
  <arg name="max_turn" default="10.0" description="The base's turn, in rad/s."/>
  <arg name="max_radius" default="10000.0" description="How far the robot may go from where the policy started, in m."/>
  <arg name="max_joint_speed" default="50.0" description="The speed of each joint of the upper body, in rad/s."/>
  <arg name="mjcf" default="" description="Another MuJoCo model with the same joint names."/>
  <arg name="discovery" default="LOCALHOST" description="SUBNET lets other hosts in, and lets these nodes reach a real robot."/>

  <!-- Each node translates it for its ROS release, and drops any setting that would widen LOCALHOST. -->
  <set_env name="BFM_DISCOVERY" value="$(var discovery)"/>
  <set_env name="ROS_AUTOMATIC_DISCOVERY_RANGE" value="$(var discovery)"/>
  <include file="$(find-pkg-share bfm_ros)/launch/controller.launch.xml"/>

  <node pkg="bfm_ros" exec="sim_node" namespace="$(var namespace)" output="screen">
    <param name="model" value="$(var model)" type="str"/>
    <param name="mjcf" value="$(var mjcf)" type="str"/>
    <param name="publish_clock" value="$(var use_sim_time)" type="bool"/>
    <param name="params_file" value="$(var params_file)" type="str"/>
    <param from="$(var params_file)"/>
    <remap from="/tf" to="tf"/>
  </node>
</launch>
