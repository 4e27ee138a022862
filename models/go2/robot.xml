<mujoco model="go2">
  <compiler angle="radian" autolimits="true" />
  <worldbody>
    <body name="base">
      <freejoint />
      <inertial mass="6.921" pos="0.021112 0 -0.005366" quat="-0.0005434709 0.7134354 -0.001737693 0.7007186" diaginertia="0.1070268 0.09807711 0.02445309" />
      <geom type="box" size="0.19 0.047 0.057" pos="0 0 0" quat="1 0 0 0" rgba="0.78 0.8 0.83 1" friction="1" contype="1" conaffinity="1" />
      <geom type="capsule" size="0.05 0.0425" pos="0.2425 0 0.005" quat="0.7071068 0 -0.7071068 0" rgba="0.78 0.8 0.83 1" friction="1" contype="1" conaffinity="1" />
      <geom type="sphere" size="0.045" pos="0.293 0 -0.06" quat="1 0 0 0" rgba="0.16 0.17 0.2 1" friction="1" contype="1" conaffinity="1" />
      <geom type="ellipsoid" size="0.17 0.095 0.056" pos="0 0 0" quat="1 0 0 0" rgba="0.78 0.8 0.83 1" friction="1" contype="0" conaffinity="0" />
      <geom type="sphere" size="0.018" pos="0.322 0 0.015" quat="1 0 0 0" rgba="0.2 0.7 1 1" friction="1" contype="0" conaffinity="0" />
      <body name="FR_hip" pos="0.1934 -0.0465 0" quat="1 0 0 0">
        <inertial mass="0.678" pos="-0.0054 -0.00194 -0.000105" quat="0.4982368 0.5054619 0.4992451 0.4970138" diaginertia="0.0008840295 0.0005960033 0.0004799672" />
        <joint name="FR_hip_joint" axis="1 0 0" range="-1.0472 1.0472" armature="0.01" damping="0.05" />
        <geom type="sphere" size="0.046" pos="0 -0.065 0" quat="1 0 0 0" rgba="0.78 0.8 0.83 1" friction="1" contype="1" conaffinity="1" />
        <geom type="cylinder" size="0.045 0.0325" pos="0 -0.0325 0" quat="0.7071068 -0.7071068 0 0" rgba="0.78 0.8 0.83 1" friction="1" contype="0" conaffinity="0" />
        <body name="FR_thigh" pos="0 -0.0955 0" quat="1 0 0 0">
          <inertial mass="1.152" pos="-0.00374 0.0223 -0.0327" quat="0.5516225 -0.02006321 0.08476348 0.8295331" diaginertia="0.005949727 0.005841486 0.0008787869" />
          <joint name="FR_thigh_joint" axis="0 1 0" range="-1.5708 3.4907" armature="0.01" damping="0.05" />
          <geom type="capsule" size="0.017 0.0875" pos="0 0 -0.1175" quat="1 0 0 0" rgba="0.78 0.8 0.83 1" friction="1" contype="1" conaffinity="1" />
          <geom type="ellipsoid" size="0.042 0.018 0.11" pos="0 0 -0.06" quat="1 0 0 0" rgba="0.78 0.8 0.83 1" friction="1" contype="0" conaffinity="0" />
          <body name="FR_calf" pos="0 0 -0.213" quat="1 0 0 0">
            <inertial mass="0.154" pos="0.00548 0.000975 -0.115" quat="0.6985509 -0.008580431 -0.002961144 0.7155028" diaginertia="0.001100076 0.001080271 3.255342e-05" />
            <joint name="FR_calf_joint" axis="0 1 0" range="-2.7227 -0.83776" armature="0.01" damping="0.05" />
            <geom type="capsule" size="0.012 0.08288697" pos="0.008 0 -0.0925" quat="0.9988322 0 -0.04831491 0" rgba="0.16 0.17 0.2 1" friction="1" contype="1" conaffinity="1" />
            <geom type="capsule" size="0.011 0.017" pos="0.008 0 -0.19" quat="0.9701425 0 0.2425356 0" rgba="0.16 0.17 0.2 1" friction="1" contype="0" conaffinity="0" />
            <body name="FR_foot" pos="0 0 -0.213" quat="1 0 0 0">
              <inertial mass="0.04" pos="0 0 0" quat="1 0 0 0" diaginertia="9.6e-06 9.6e-06 9.6e-06" />
              <geom type="sphere" size="0.022" pos="-0.002 0 0" quat="1 0 0 0" rgba="0.16 0.17 0.2 1" friction="1" contype="1" conaffinity="1" />
            </body>
          </body>
        </body>
      </body>
      <body name="FL_hip" pos="0.1934 0.0465 0" quat="1 0 0 0">
        <inertial mass="0.678" pos="-0.0054 0.00194 -0.000105" quat="0.4970138 0.4992451 0.5054619 0.4982368" diaginertia="0.0008840295 0.0005960033 0.0004799672" />
        <joint name="FL_hip_joint" axis="1 0 0" range="-1.0472 1.0472" armature="0.01" damping="0.05" />
        <geom type="sphere" size="0.046" pos="0 0.065 0" quat="1 0 0 0" rgba="0.78 0.8 0.83 1" friction="1" contype="1" conaffinity="1" />
        <geom type="cylinder" size="0.045 0.0325" pos="0 0.0325 0" quat="0.7071068 0.7071068 0 -0" rgba="0.78 0.8 0.83 1" friction="1" contype="0" conaffinity="0" />
        <body name="FL_thigh" pos="0 0.0955 0" quat="1 0 0 0">
          <inertial mass="1.152" pos="-0.00374 -0.0223 -0.0327" quat="0.8295331 0.08476348 -0.02006321 0.5516225" diaginertia="0.005949727 0.005841486 0.0008787869" />
          <joint name="FL_thigh_joint" axis="0 1 0" range="-1.5708 3.4907" armature="0.01" damping="0.05" />
          <geom type="capsule" size="0.017 0.0875" pos="0 0 -0.1175" quat="1 0 0 0" rgba="0.78 0.8 0.83 1" friction="1" contype="1" conaffinity="1" />
          <geom type="ellipsoid" size="0.042 0.018 0.11" pos="0 0 -0.06" quat="1 0 0 0" rgba="0.78 0.8 0.83 1" friction="1" contype="0" conaffinity="0" />
          <body name="FL_calf" pos="0 0 -0.213" quat="1 0 0 0">
            <inertial mass="0.154" pos="0.00548 -0.000975 -0.115" quat="0.7155028 -0.002961144 -0.008580431 0.6985509" diaginertia="0.001100076 0.001080271 3.255342e-05" />
            <joint name="FL_calf_joint" axis="0 1 0" range="-2.7227 -0.83776" armature="0.01" damping="0.05" />
            <geom type="capsule" size="0.012 0.08288697" pos="0.008 0 -0.0925" quat="0.9988322 0 -0.04831491 0" rgba="0.16 0.17 0.2 1" friction="1" contype="1" conaffinity="1" />
            <geom type="capsule" size="0.011 0.017" pos="0.008 0 -0.19" quat="0.9701425 0 0.2425356 0" rgba="0.16 0.17 0.2 1" friction="1" contype="0" conaffinity="0" />
            <body name="FL_foot" pos="0 0 -0.213" quat="1 0 0 0">
              <inertial mass="0.04" pos="0 0 0" quat="1 0 0 0" diaginertia="9.6e-06 9.6e-06 9.6e-06" />
              <geom type="sphere" size="0.022" pos="-0.002 0 0" quat="1 0 0 0" rgba="0.16 0.17 0.2 1" friction="1" contype="1" conaffinity="1" />
            </body>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.1934 -0.0465 0" quat="1 0 0 0">
        <inertial mass="0.678" pos="0.0054 -0.00194 -0.000105" quat="0.4992451 0.4970138 0.4982368 0.5054619" diaginertia="0.0008840295 0.0005960033 0.0004799672" />
        <joint name="RR_hip_joint" axis="1 0 0" range="-1.0472 1.0472" armature="0.01" damping="0.05" />
        <geom type="sphere" size="0.046" pos="0 -0.065 0" quat="1 0 0 0" rgba="0.78 0.8 0.83 1" friction="1" contype="1" conaffinity="1" />
        <geom type="cylinder" size="0.045 0.0325" pos="0 -0.0325 0" quat="0.7071068 -0.7071068 0 0" rgba="0.78 0.8 0.83 1" friction="1" contype="0" conaffinity="0" />
        <body name="RR_thigh" pos="0 -0.0955 0" quat="1 0 0 0">
          <inertial mass="1.152" pos="-0.00374 0.0223 -0.0327" quat="0.5516225 -0.02006321 0.08476348 0.8295331" diaginertia="0.005949727 0.005841486 0.0008787869" />
          <joint name="RR_thigh_joint" axis="0 1 0" range="-0.5236 4.5379" armature="0.01" damping="0.05" />
          <geom type="capsule" size="0.017 0.0875" pos="0 0 -0.1175" quat="1 0 0 0" rgba="0.78 0.8 0.83 1" friction="1" contype="1" conaffinity="1" />
          <geom type="ellipsoid" size="0.042 0.018 0.11" pos="0 0 -0.06" quat="1 0 0 0" rgba="0.78 0.8 0.83 1" friction="1" contype="0" conaffinity="0" />
          <body name="RR_calf" pos="0 0 -0.213" quat="1 0 0 0">
            <inertial mass="0.154" pos="0.00548 0.000975 -0.115" quat="0.6985509 -0.008580431 -0.002961144 0.7155028" diaginertia="0.001100076 0.001080271 3.255342e-05" />
            <joint name="RR_calf_joint" axis="0 1 0" range="-2.7227 -0.83776" armature="0.01" damping="0.05" />
            <geom type="capsule" size="0.012 0.08288697" pos="0.008 0 -0.0925" quat="0.9988322 0 -0.04831491 0" rgba="0.16 0.17 0.2 1" friction="1" contype="1" conaffinity="1" />
            <geom type="capsule" size="0.011 0.017" pos="0.008 0 -0.19" quat="0.9701425 0 0.2425356 0" rgba="0.16 0.17 0.2 1" friction="1" contype="0" conaffinity="0" />
            <body name="RR_foot" pos="0 0 -0.213" quat="1 0 0 0">
              <inertial mass="0.04" pos="0 0 0" quat="1 0 0 0" diaginertia="9.6e-06 9.6e-06 9.6e-06" />
              <geom type="sphere" size="0.022" pos="-0.002 0 0" quat="1 0 0 0" rgba="0.16 0.17 0.2 1" friction="1" contype="1" conaffinity="1" />
            </body>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.1934 0.0465 0" quat="1 0 0 0">
        <inertial mass="0.678" pos="0.0054 0.00194 -0.000105" quat="0.5054619 0.4982368 0.4970138 0.4992451" diaginertia="0.0008840295 0.0005960033 0.0004799672" />
        <joint name="RL_hip_joint" axis="1 0 0" range="-1.0472 1.0472" armature="0.01" damping="0.05" />
        <geom type="sphere" size="0.046" pos="0 0.065 0" quat="1 0 0 0" rgba="0.78 0.8 0.83 1" friction="1" contype="1" conaffinity="1" />
        <geom type="cylinder" size="0.045 0.0325" pos="0 0.0325 0" quat="0.7071068 0.7071068 0 -0" rgba="0.78 0.8 0.83 1" friction="1" contype="0" conaffinity="0" />
        <body name="RL_thigh" pos="0 0.0955 0" quat="1 0 0 0">
          <inertial mass="1.152" pos="-0.00374 -0.0223 -0.0327" quat="0.8295331 0.08476348 -0.02006321 0.5516225" diaginertia="0.005949727 0.005841486 0.0008787869" />
          <joint name="RL_thigh_joint" axis="0 1 0" range="-0.5236 4.5379" armature="0.01" damping="0.05" />
          <geom type="capsule" size="0.017 0.0875" pos="0 0 -0.1175" quat="1 0 0 0" rgba="0.78 0.8 0.83 1" friction="1" contype="1" conaffinity="1" />
          <geom type="ellipsoid" size="0.042 0.018 0.11" pos="0 0 -0.06" quat="1 0 0 0" rgba="0.78 0.8 0.83 1" friction="1" contype="0" conaffinity="0" />
          <body name="RL_calf" pos="0 0 -0.213" quat="1 0 0 0">
            <inertial mass="0.154" pos="0.00548 -0.000975 -0.115" quat="0.7155028 -0.002961144 -0.008580431 0.6985509" diaginertia="0.001100076 0.001080271 3.255342e-05" />
            <joint name="RL_calf_joint" axis="0 1 0" range="-2.7227 -0.83776" armature="0.01" damping="0.05" />
            <geom type="capsule" size="0.012 0.08288697" pos="0.008 0 -0.0925" quat="0.9988322 0 -0.04831491 0" rgba="0.16 0.17 0.2 1" friction="1" contype="1" conaffinity="1" />
            <geom type="capsule" size="0.011 0.017" pos="0.008 0 -0.19" quat="0.9701425 0 0.2425356 0" rgba="0.16 0.17 0.2 1" friction="1" contype="0" conaffinity="0" />
            <body name="RL_foot" pos="0 0 -0.213" quat="1 0 0 0">
              <inertial mass="0.04" pos="0 0 0" quat="1 0 0 0" diaginertia="9.6e-06 9.6e-06 9.6e-06" />
              <geom type="sphere" size="0.022" pos="-0.002 0 0" quat="1 0 0 0" rgba="0.16 0.17 0.2 1" friction="1" contype="1" conaffinity="1" />
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <contact />
</mujoco>