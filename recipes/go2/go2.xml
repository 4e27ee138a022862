<!-- A mesh-free Unitree Go2. Masses, inertias, limits and dimensions are Unitree Robotics' published figures, from its
     go2_description. The shapes, the rotors' inertia and the joints' damping are our estimates. -->
<mujoco model="go2">
  <compiler angle="radian" autolimits="true"/>
  <default>
    <joint axis="0 1 0" armature="0.01" damping="0.05"/>
    <geom type="capsule" rgba="0.78 0.8 0.83 1"/>
    <default class="dark"><geom rgba="0.16 0.17 0.2 1"/></default>
    <default class="trim"><geom contype="0" conaffinity="0"/></default>
  </default>
  <worldbody>
    <body name="base" pos="0 0 0.45">
      <inertial mass="6.921" pos="0.021112 0 -0.005366" fullinertia="0.02448 0.098077 0.107 0.00012166 0.0014849 -0.0000312"/>
      <freejoint/>
      <geom type="box" size="0.19 0.047 0.057"/>
      <geom size="0.05" fromto="0.2 0 0.005 0.285 0 0.005"/>
      <geom class="dark" type="sphere" size="0.045" pos="0.293 0 -0.06"/>
      <geom class="trim" type="ellipsoid" size="0.17 0.095 0.056"/>
      <geom class="trim" type="sphere" size="0.018" pos="0.322 0 0.015" rgba="0.2 0.7 1 1"/>
      <body name="FR_hip" pos="0.1934 -0.0465 0">
        <inertial mass="0.678" pos="-0.0054 -0.00194 -0.000105" fullinertia="0.00048 0.000884 0.000596 0.00000301 0.00000111 0.00000142"/>
        <joint name="FR_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <geom type="sphere" size="0.046" pos="0 -0.065 0"/>
        <geom class="trim" type="cylinder" size="0.045" fromto="0 0 0 0 -0.065 0"/>
        <body name="FR_thigh" pos="0 -0.0955 0">
          <inertial mass="1.152" pos="-0.00374 0.0223 -0.0327" fullinertia="0.00584 0.0058 0.00103 -0.0000872 -0.000289 -0.000808"/>
          <joint name="FR_thigh_joint" range="-1.5708 3.4907"/>
          <geom size="0.017" fromto="0 0 -0.03 0 0 -0.205"/>
          <geom class="trim" type="ellipsoid" size="0.042 0.018 0.11" pos="0 0 -0.06"/>
          <body name="FR_calf" pos="0 0 -0.213">
            <inertial mass="0.154" pos="0.00548 0.000975 -0.115" fullinertia="0.00108 0.0011 0.0000329 -0.00000034 0.0000172 -0.00000828"/>
            <joint name="FR_calf_joint" range="-2.7227 -0.83776"/>
            <geom class="dark" size="0.012" fromto="0 0 -0.01 0.016 0 -0.175"/>
            <geom class="trim" size="0.011" fromto="0.016 0 -0.175 0 0 -0.205" rgba="0.16 0.17 0.2 1"/>
            <body name="FR_foot" pos="0 0 -0.213">
              <inertial mass="0.04" pos="0 0 0" diaginertia="0.0000096 0.0000096 0.0000096"/>
              <geom class="dark" type="sphere" size="0.022" pos="-0.002 0 0"/>
            </body>
          </body>
        </body>
      </body>
      <body name="FL_hip" pos="0.1934 0.0465 0">
        <inertial mass="0.678" pos="-0.0054 0.00194 -0.000105" fullinertia="0.00048 0.000884 0.000596 -0.00000301 0.00000111 -0.00000142"/>
        <joint name="FL_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <geom type="sphere" size="0.046" pos="0 0.065 0"/>
        <geom class="trim" type="cylinder" size="0.045" fromto="0 0 0 0 0.065 0"/>
        <body name="FL_thigh" pos="0 0.0955 0">
          <inertial mass="1.152" pos="-0.00374 -0.0223 -0.0327" fullinertia="0.00584 0.0058 0.00103 0.0000872 -0.000289 0.000808"/>
          <joint name="FL_thigh_joint" range="-1.5708 3.4907"/>
          <geom size="0.017" fromto="0 0 -0.03 0 0 -0.205"/>
          <geom class="trim" type="ellipsoid" size="0.042 0.018 0.11" pos="0 0 -0.06"/>
          <body name="FL_calf" pos="0 0 -0.213">
            <inertial mass="0.154" pos="0.00548 -0.000975 -0.115" fullinertia="0.00108 0.0011 0.0000329 0.00000034 0.0000172 0.00000828"/>
            <joint name="FL_calf_joint" range="-2.7227 -0.83776"/>
            <geom class="dark" size="0.012" fromto="0 0 -0.01 0.016 0 -0.175"/>
            <geom class="trim" size="0.011" fromto="0.016 0 -0.175 0 0 -0.205" rgba="0.16 0.17 0.2 1"/>
            <body name="FL_foot" pos="0 0 -0.213">
              <inertial mass="0.04" pos="0 0 0" diaginertia="0.0000096 0.0000096 0.0000096"/>
              <geom class="dark" type="sphere" size="0.022" pos="-0.002 0 0"/>
            </body>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.1934 -0.0465 0">
        <inertial mass="0.678" pos="0.0054 -0.00194 -0.000105" fullinertia="0.00048 0.000884 0.000596 -0.00000301 -0.00000111 0.00000142"/>
        <joint name="RR_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <geom type="sphere" size="0.046" pos="0 -0.065 0"/>
        <geom class="trim" type="cylinder" size="0.045" fromto="0 0 0 0 -0.065 0"/>
        <body name="RR_thigh" pos="0 -0.0955 0">
          <inertial mass="1.152" pos="-0.00374 0.0223 -0.0327" fullinertia="0.00584 0.0058 0.00103 -0.0000872 -0.000289 -0.000808"/>
          <joint name="RR_thigh_joint" range="-0.5236 4.5379"/>
          <geom size="0.017" fromto="0 0 -0.03 0 0 -0.205"/>
          <geom class="trim" type="ellipsoid" size="0.042 0.018 0.11" pos="0 0 -0.06"/>
          <body name="RR_calf" pos="0 0 -0.213">
            <inertial mass="0.154" pos="0.00548 0.000975 -0.115" fullinertia="0.00108 0.0011 0.0000329 -0.00000034 0.0000172 -0.00000828"/>
            <joint name="RR_calf_joint" range="-2.7227 -0.83776"/>
            <geom class="dark" size="0.012" fromto="0 0 -0.01 0.016 0 -0.175"/>
            <geom class="trim" size="0.011" fromto="0.016 0 -0.175 0 0 -0.205" rgba="0.16 0.17 0.2 1"/>
            <body name="RR_foot" pos="0 0 -0.213">
              <inertial mass="0.04" pos="0 0 0" diaginertia="0.0000096 0.0000096 0.0000096"/>
              <geom class="dark" type="sphere" size="0.022" pos="-0.002 0 0"/>
            </body>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.1934 0.0465 0">
        <inertial mass="0.678" pos="0.0054 0.00194 -0.000105" fullinertia="0.00048 0.000884 0.000596 0.00000301 -0.00000111 -0.00000142"/>
        <joint name="RL_hip_joint" axis="1 0 0" range="-1.0472 1.0472"/>
        <geom type="sphere" size="0.046" pos="0 0.065 0"/>
        <geom class="trim" type="cylinder" size="0.045" fromto="0 0 0 0 0.065 0"/>
        <body name="RL_thigh" pos="0 0.0955 0">
          <inertial mass="1.152" pos="-0.00374 -0.0223 -0.0327" fullinertia="0.00584 0.0058 0.00103 0.0000872 -0.000289 0.000808"/>
          <joint name="RL_thigh_joint" range="-0.5236 4.5379"/>
          <geom size="0.017" fromto="0 0 -0.03 0 0 -0.205"/>
          <geom class="trim" type="ellipsoid" size="0.042 0.018 0.11" pos="0 0 -0.06"/>
          <body name="RL_calf" pos="0 0 -0.213">
            <inertial mass="0.154" pos="0.00548 -0.000975 -0.115" fullinertia="0.00108 0.0011 0.0000329 0.00000034 0.0000172 0.00000828"/>
            <joint name="RL_calf_joint" range="-2.7227 -0.83776"/>
            <geom class="dark" size="0.012" fromto="0 0 -0.01 0.016 0 -0.175"/>
            <geom class="trim" size="0.011" fromto="0.016 0 -0.175 0 0 -0.205" rgba="0.16 0.17 0.2 1"/>
            <body name="RL_foot" pos="0 0 -0.213">
              <inertial mass="0.04" pos="0 0 0" diaginertia="0.0000096 0.0000096 0.0000096"/>
              <geom class="dark" type="sphere" size="0.022" pos="-0.002 0 0"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="FR_hip_joint" ctrlrange="-23.7 23.7"/>
    <motor joint="FR_thigh_joint" ctrlrange="-23.7 23.7"/>
    <motor joint="FR_calf_joint" ctrlrange="-45.43 45.43"/>
    <motor joint="FL_hip_joint" ctrlrange="-23.7 23.7"/>
    <motor joint="FL_thigh_joint" ctrlrange="-23.7 23.7"/>
    <motor joint="FL_calf_joint" ctrlrange="-45.43 45.43"/>
    <motor joint="RR_hip_joint" ctrlrange="-23.7 23.7"/>
    <motor joint="RR_thigh_joint" ctrlrange="-23.7 23.7"/>
    <motor joint="RR_calf_joint" ctrlrange="-45.43 45.43"/>
    <motor joint="RL_hip_joint" ctrlrange="-23.7 23.7"/>
    <motor joint="RL_thigh_joint" ctrlrange="-23.7 23.7"/>
    <motor joint="RL_calf_joint" ctrlrange="-45.43 45.43"/>
  </actuator>
  <keyframe>
    <key name="home" qpos="0 0 0.333 1 0 0 0  0 0.8 -1.5  0 0.8 -1.5  0 0.8 -1.5  0 0.8 -1.5"/>
  </keyframe>
</mujoco>
