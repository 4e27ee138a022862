<?xml version="1.0"?>
<!-- One of Unitree's robots, for g1.launch.xml and go2.launch.xml. It also takes every argument of controller.launch.xml. -->
<launch>
  <arg name="robot" default="g1" description="g1 or go2."/>
  <arg name="rehearse" default="true" description="Try each reward and goal in MuJoCo before the robot runs it."/>
  <arg name="keep_pose" default="true" description="A rehearsal may not change the pose to gain reward."/>
  <arg name="max_speed" default="0.6" description="The base's speed, in m/s."/>
  <arg name="max_turn" default="0.8" description="The base's turn, in rad/s."/>
  <arg name="max_radius" default="5.0" description="How far the robot may go from where the policy started, in m."/>
  <arg name="max_joint_speed" default="4.0" description="The speed of each joint of the upper body, in rad/s."/>

  <include file="$(find-pkg-share bfm_ros)/launch/controller.launch.xml"/>

  <node pkg="bfm_ros" exec="unitree_bridge" namespace="$(var namespace)" output="screen">
    <param name="robot" value="$(var robot)" type="str"/>
    <param name="dry_run" value="$(var dry_run)" type="bool"/>
    <param name="use_sim_time" value="$(var use_sim_time)" type="bool"/>
    <param name="params_file" value="$(var params_file)" type="str"/>
    <param from="$(var params_file)"/>
  </node>
</launch>
