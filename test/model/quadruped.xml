<mujoco model="quadruped">
  <compiler angle="radian"/>
  <default>
    <joint axis="0 1 0" range="-2 2"/>
    <geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.15" mass="0.3" conaffinity="0"/>
  </default>
  <worldbody>
    <body name="trunk" pos="0 0 0.3">
      <freejoint/>
      <geom size="0.07" fromto="-0.2 0 0 0.2 0 0" mass="5"/>
      <body name="fl_thigh" pos="0.2 0.12 0">
        <joint name="fl_hip"/>
        <geom/>
        <body name="fl_calf" pos="0 0 -0.15">
          <joint name="fl_knee"/>
          <geom/>
        </body>
      </body>
      <body name="fr_thigh" pos="0.2 -0.12 0">
        <joint name="fr_hip"/>
        <geom/>
        <body name="fr_calf" pos="0 0 -0.15">
          <joint name="fr_knee"/>
          <geom/>
        </body>
      </body>
      <body name="rl_thigh" pos="-0.2 0.12 0">
        <joint name="rl_hip"/>
        <geom/>
        <body name="rl_calf" pos="0 0 -0.15">
          <joint name="rl_knee"/>
          <geom/>
        </body>
      </body>
      <body name="rr_thigh" pos="-0.2 -0.12 0">
        <joint name="rr_hip"/>
        <geom/>
        <body name="rr_calf" pos="0 0 -0.15">
          <joint name="rr_knee"/>
          <geom/>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
