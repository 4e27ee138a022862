<!-- A small robot with four legs of three joints, for a recipe that has no teacher and no clips. -->
<mujoco model="quadruped">
  <compiler angle="radian" autolimits="true"/>
  <default>
    <geom contype="1" conaffinity="0" density="900"/>
    <default class="roll"><joint axis="1 0 0" range="-0.8 0.8"/></default>
    <default class="hip"><joint axis="0 1 0" range="-1.5 2.5"/></default>
    <default class="knee"><joint axis="0 1 0" range="-2.7 -0.3"/></default>
    <default class="limb"><geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.2"/></default>
  </default>
  <worldbody>
    <body name="trunk" pos="0 0 0.4">
      <freejoint/>
      <geom type="capsule" size="0.075" fromto="-0.15 0 0 0.15 0 0"/>
      <body name="front_left_thigh" pos="0.19 0.12 0">
        <joint name="front_left_roll" class="roll"/>
        <joint name="front_left_hip" class="hip"/>
        <geom class="limb"/>
        <body name="front_left_calf" pos="0 0 -0.2">
          <joint name="front_left_knee" class="knee"/>
          <geom class="limb"/>
        </body>
      </body>
      <body name="front_right_thigh" pos="0.19 -0.12 0">
        <joint name="front_right_roll" class="roll"/>
        <joint name="front_right_hip" class="hip"/>
        <geom class="limb"/>
        <body name="front_right_calf" pos="0 0 -0.2">
          <joint name="front_right_knee" class="knee"/>
          <geom class="limb"/>
        </body>
      </body>
      <body name="rear_left_thigh" pos="-0.19 0.12 0">
        <joint name="rear_left_roll" class="roll"/>
        <joint name="rear_left_hip" class="hip"/>
        <geom class="limb"/>
        <body name="rear_left_calf" pos="0 0 -0.2">
          <joint name="rear_left_knee" class="knee"/>
          <geom class="limb"/>
        </body>
      </body>
      <body name="rear_right_thigh" pos="-0.19 -0.12 0">
        <joint name="rear_right_roll" class="roll"/>
        <joint name="rear_right_hip" class="hip"/>
        <geom class="limb"/>
        <body name="rear_right_calf" pos="0 0 -0.2">
          <joint name="rear_right_knee" class="knee"/>
          <geom class="limb"/>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
