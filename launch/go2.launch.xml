<?xml version="1.0"?>
<!-- A real Unitree Go2. Read docs/deploy.md first. It also takes every argument of unitree.launch.xml. -->
<launch>
  <arg name="robot" default="go2" description="Whose messages the bridge speaks."/>
  <arg name="model" default="$(find-pkg-share bfm_ros)/models/go2" description="The bundle's folder."/>

  <include file="$(find-pkg-share bfm_ros)/launch/unitree.launch.xml"/>
</launch>
