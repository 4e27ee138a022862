<?xml version="1.0"?>
<!-- go2.launch.xml against a simulated Go2. A real Go2 obeys any /lowcmd that it hears, so every node here stays on
     loopback, outside the robot's domain. It also takes every argument of go2.launch.xml. -->
<launch>
  <arg name="domain" default="42" description="The ROS domain, which cannot be 0."/>
  <arg name="mjcf" default="" description="Another MuJoCo model with the same joint names."/>

  <set_env name="ROS_DOMAIN_ID" value="$(var domain)"/>
  <set_env name="ROS_AUTOMATIC_DISCOVERY_RANGE" value="LOCALHOST"/>
  <set_env name="BFM_STANDIN" value="1"/>
  <include file="$(find-pkg-share bfm_ros)/launch/go2.launch.xml"/>

  <node pkg="bfm_ros" exec="go2_standin" namespace="$(var namespace)" output="screen">
    <param name="model" value="$(var model)" type="str"/>
    <param name="mjcf" value="$(var mjcf)" type="str"/>
    <param name="params_file" value="$(var params_file)" type="str"/>
    <param from="$(var params_file)"/>
  </node>
</launch>
