<?xml version="1.0"?>
<!-- A real Unitree G1. Read docs/deploy.md first. It takes every argument of unitree.launch.xml. -->
<launch>
  <include file="$(find-pkg-share bfm_ros)/launch/unitree.launch.xml"/>
</launch>
