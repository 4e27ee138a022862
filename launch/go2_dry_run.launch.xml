<?xml version="1.0"?>
<!-- go2.launch.xml, sending nothing to the motors. `ros2 launch` ignores a misspelt dry_run:=true, but not a misspelt
     file name. It also takes every argument of go2.launch.xml. -->
<launch>
  <arg name="dry_run" default="true" description="It cannot be false here."/>
  <arg name="autostart" default="true" description="Run the policy once the state is valid."/>

  <set_env name="BFM_DRY_RUN" value="1"/>
  <include file="$(find-pkg-share bfm_ros)/launch/go2.launch.xml"/>
</launch>
