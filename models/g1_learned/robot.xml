<!-- A mesh-free Unitree G1 (29 joints, revision 1.0). The simulator adds the servos and the floor.
     Kinematic and inertial figures are Unitree Robotics', as MuJoCo Menagerie gives them. The shapes are ours. -->
<mujoco model="g1">
  <compiler angle="radian" autolimits="true"/>
  <default>
    <!-- Contact bit 1 is the floor's, and bit 2 is the robot's own. -->
    <default class="body"><geom contype="3" conaffinity="2" material="shell"/></default>
    <default class="foot"><geom contype="2" conaffinity="2" group="3"/></default>
    <default class="sole"><geom contype="1" conaffinity="0" type="sphere" size="0.005" group="3"/></default>
    <default class="trim"><geom contype="0" conaffinity="0" material="dark"/></default>
  </default>
  <asset>
    <material name="shell" rgba="0.78 0.8 0.83 1"/>
    <material name="dark" rgba="0.16 0.17 0.2 1"/>
    <material name="visor" rgba="0.2 0.7 1 1" emission="0.5"/>
  </asset>
  <worldbody>
    <body name="pelvis" pos="0 0 0.793">
      <inertial mass="3.813" pos="0 0 -0.07605" quat="0.99999992 0 -0.000399147968 0" diaginertia="0.010549 0.0093089 0.0079184"/>
      <freejoint name="base"/>
      <geom class="body" type="sphere" size="0.068" pos="0 0 -0.07" material="dark"/>
      <body name="left_hip_pitch_link" pos="0 0.064452 -0.1027">
        <inertial mass="1.35" pos="0.002741 0.047791 -0.02606" quat="0.954862473 0.293964146 0.030255615 0.0301220149" diaginertia="0.00181517 0.00153422 0.00116212"/>
        <joint name="left_hip_pitch_joint" axis="0 1 0" range="-2.5307 2.8798" actuatorfrcrange="-88 88" armature="0.01017752"/>
        <geom class="trim" type="cylinder" size="0.046" fromto="0 -0.005 0 0 0.075 0"/>
        <body name="left_hip_roll_link" pos="0 0.052 -0.030465" quat="0.996178686 0 -0.0873385724 0">
          <inertial mass="1.52" pos="0.029812 -0.001045 -0.087934" quat="0.977807773 -1.97118954e-05 0.205575952 -0.0403792906" diaginertia="0.00254986 0.00241169 0.00148755"/>
          <joint name="left_hip_roll_joint" axis="1 0 0" range="-0.5236 2.9671" actuatorfrcrange="-139 139" armature="0.025101925"/>
          <geom class="body" type="capsule" size="0.055" fromto="0.018 0 -0.01 0.02 0 -0.09"/>
          <body name="left_hip_yaw_link" pos="0.025001 0 -0.12412">
            <inertial mass="1.702" pos="-0.057709 -0.010981 -0.15078" quat="0.600597916 0.158319978 0.223481969 0.751180895" diaginertia="0.00776166 0.00717575 0.00160139"/>
            <joint name="left_hip_yaw_joint" axis="0 0 1" range="-2.7576 2.7576" actuatorfrcrange="-88 88" armature="0.01017752"/>
            <geom class="body" type="capsule" size="0.053" fromto="-0.008 0 -0.02 -0.064 0 -0.155"/>
            <body name="left_knee_link" pos="-0.078273 0.0021489 -0.17734" quat="0.996178686 0 0.0873385724 0">
              <inertial mass="1.932" pos="0.005457 0.003964 -0.12074" quat="0.923417871 -0.0327698954 0.0158245978 0.382066947" diaginertia="0.0113804 0.0112778 0.00146458"/>
              <joint name="left_knee_joint" axis="0 1 0" range="-0.087267 2.8798" actuatorfrcrange="-139 139" armature="0.025101925"/>
              <geom class="trim" type="cylinder" size="0.044" fromto="0 -0.045 0 0 0.045 0"/>
              <geom class="body" type="capsule" size="0.044" fromto="0.005 0 -0.01 0.005 0 -0.15"/>
              <geom class="body" type="capsule" size="0.03" fromto="0.003 0 -0.16 0 0 -0.275"/>
              <body name="left_ankle_pitch_link" pos="0 -9.4445e-05 -0.30001">
                <inertial mass="0.074" pos="-0.007269 0 0.011137" quat="0.603052987 0.369224992 0.369224992 0.603052987" diaginertia="1.89e-05 1.40805e-05 6.9195e-06"/>
                <joint name="left_ankle_pitch_joint" axis="0 1 0" range="-0.87267 0.5236" actuatorfrcrange="-35 35" armature="0.00721945"/>
                <body name="left_ankle_roll_link" pos="0 0 -0.017558">
                  <inertial mass="0.608" pos="0.026505 0 -0.016425" quat="-0.000481091833 0.728481748 -0.000618966785 0.685064763" diaginertia="0.00167218 0.0016161 0.000217621"/>
                  <joint name="left_ankle_roll_joint" axis="1 0 0" range="-0.2618 0.2618" actuatorfrcrange="-35 35" armature="0.00721945"/>
                  <geom class="foot" type="capsule" size="0.03" fromto="-0.025 0 -0.005 0.1 0 -0.005"/>
                  <geom class="trim" type="box" size="0.092 0.035 0.008" pos="0.036 0 -0.027"/>
                  <geom class="trim" type="ellipsoid" size="0.085 0.034 0.028" pos="0.033 0 -0.018"/>
                  <geom class="sole" pos="-0.05 0.025 -0.03"/>
                  <geom class="sole" pos="-0.05 -0.025 -0.03"/>
                  <geom class="sole" pos="0.12 0.03 -0.03"/>
                  <geom class="sole" pos="0.12 -0.03 -0.03"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="right_hip_pitch_link" pos="0 -0.064452 -0.1027">
        <inertial mass="1.35" pos="0.002741 -0.047791 -0.02606" quat="0.954862473 -0.293964146 0.030255615 -0.0301220149" diaginertia="0.00181517 0.00153422 0.00116212"/>
        <joint name="right_hip_pitch_joint" axis="0 1 0" range="-2.5307 2.8798" actuatorfrcrange="-88 88" armature="0.01017752"/>
        <geom class="trim" type="cylinder" size="0.046" fromto="0 0.005 0 0 -0.075 0"/>
        <body name="right_hip_roll_link" pos="0 -0.052 -0.030465" quat="0.996178686 0 -0.0873385724 0">
          <inertial mass="1.52" pos="0.029812 0.001045 -0.087934" quat="0.977807773 1.97118954e-05 0.205575952 0.0403792906" diaginertia="0.00254986 0.00241169 0.00148755"/>
          <joint name="right_hip_roll_joint" axis="1 0 0" range="-2.9671 0.5236" actuatorfrcrange="-139 139" armature="0.025101925"/>
          <geom class="body" type="capsule" size="0.055" fromto="0.018 0 -0.01 0.02 0 -0.09"/>
          <body name="right_hip_yaw_link" pos="0.025001 0 -0.12412">
            <inertial mass="1.702" pos="-0.057709 0.010981 -0.15078" quat="0.751180895 0.223481969 0.158319978 0.600597916" diaginertia="0.00776166 0.00717575 0.00160139"/>
            <joint name="right_hip_yaw_joint" axis="0 0 1" range="-2.7576 2.7576" actuatorfrcrange="-88 88" armature="0.01017752"/>
            <geom class="body" type="capsule" size="0.053" fromto="-0.008 0 -0.02 -0.064 0 -0.155"/>
            <body name="right_knee_link" pos="-0.078273 -0.0021489 -0.17734" quat="0.996178686 0 0.0873385724 0">
              <inertial mass="1.932" pos="0.005457 -0.003964 -0.12074" quat="0.923438887 0.0345275958 0.0116332986 -0.382011953" diaginertia="0.011374 0.0112843 0.00146452"/>
              <joint name="right_knee_joint" axis="0 1 0" range="-0.087267 2.8798" actuatorfrcrange="-139 139" armature="0.025101925"/>
              <geom class="trim" type="cylinder" size="0.044" fromto="0 0.045 0 0 -0.045 0"/>
              <geom class="body" type="capsule" size="0.044" fromto="0.005 0 -0.01 0.005 0 -0.15"/>
              <geom class="body" type="capsule" size="0.03" fromto="0.003 0 -0.16 0 0 -0.275"/>
              <body name="right_ankle_pitch_link" pos="0 9.4445e-05 -0.30001">
                <inertial mass="0.074" pos="-0.007269 0 0.011137" quat="0.603052987 0.369224992 0.369224992 0.603052987" diaginertia="1.89e-05 1.40805e-05 6.9195e-06"/>
                <joint name="right_ankle_pitch_joint" axis="0 1 0" range="-0.87267 0.5236" actuatorfrcrange="-35 35" armature="0.00721945"/>
                <body name="right_ankle_roll_link" pos="0 0 -0.017558">
                  <inertial mass="0.608" pos="0.026505 0 -0.016425" quat="0.000481091833 0.728481748 0.000618966785 0.685064763" diaginertia="0.00167218 0.0016161 0.000217621"/>
                  <joint name="right_ankle_roll_joint" axis="1 0 0" range="-0.2618 0.2618" actuatorfrcrange="-35 35" armature="0.00721945"/>
                  <geom class="foot" type="capsule" size="0.03" fromto="-0.025 0 -0.005 0.1 0 -0.005"/>
                  <geom class="trim" type="box" size="0.092 0.035 0.008" pos="0.036 0 -0.027"/>
                  <geom class="trim" type="ellipsoid" size="0.085 0.034 0.028" pos="0.033 0 -0.018"/>
                  <geom class="sole" pos="-0.05 0.025 -0.03"/>
                  <geom class="sole" pos="-0.05 -0.025 -0.03"/>
                  <geom class="sole" pos="0.12 0.03 -0.03"/>
                  <geom class="sole" pos="0.12 -0.03 -0.03"/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
      <body name="waist_yaw_link" pos="0 0 0">
        <inertial mass="0.214" pos="0.003494 0.000233 0.018034" quat="0.289696986 0.591000972 -0.337794984 0.672820968" diaginertia="0.000163531 0.000107714 0.000102205"/>
        <joint name="waist_yaw_joint" axis="0 0 1" range="-2.618 2.618" actuatorfrcrange="-88 88" armature="0.01017752"/>
        <geom class="trim" type="cylinder" size="0.052" fromto="0 0 -0.02 0 0 0.06"/>
        <body name="waist_roll_link" pos="-0.0039635 0 0.044">
          <inertial mass="0.086" pos="0 2.3e-05 0" quat="0.5 0.5 -0.5 0.5" diaginertia="8.245e-06 7.079e-06 6.339e-06"/>
          <joint name="waist_roll_joint" axis="1 0 0" range="-0.52 0.52" actuatorfrcrange="-35 35" armature="0.00721945"/>
          <body name="torso_link" pos="0 0 0">
            <inertial mass="7.818" pos="0.00203158 0.000339683 0.184568" quat="0.999802581 -6.03318747e-05 0.0198255917 0.00131985945" diaginertia="0.121847 0.109825 0.0273735"/>
            <joint name="waist_pitch_joint" axis="0 1 0" range="-0.52 0.52" actuatorfrcrange="-35 35" armature="0.00721945"/>
            <geom class="body" type="capsule" size="0.076" fromto="0.005 0.022 0.11 0.005 0.032 0.22"/>
            <geom class="body" type="capsule" size="0.076" fromto="0.005 -0.022 0.11 0.005 -0.032 0.22"/>
            <geom class="trim" type="ellipsoid" size="0.082 0.105 0.125" pos="0.008 0 0.18" material="shell"/>
            <geom class="trim" type="cylinder" size="0.046" fromto="0.004 0 0 0.004 0 0.09"/>
            <geom class="trim" type="cylinder" size="0.028" fromto="0 0 0.28 0 0 0.36"/>
            <geom name="head" class="body" type="sphere" size="0.062" pos="0.008 0 0.41" material="dark"/>
            <geom class="trim" type="ellipsoid" size="0.066 0.06 0.082" pos="0.008 0 0.405"/>
            <geom class="trim" type="ellipsoid" size="0.04 0.047 0.022" pos="0.04 0 0.42" material="visor"/>
            <body name="left_shoulder_pitch_link" pos="0.0039563 0.10022 0.24778" quat="0.99026414 0.13920102 1.3872202e-05 -9.86868139e-05">
              <inertial mass="0.718" pos="0 0.035892 -0.011628" quat="0.654151918 0.0130457984 -0.326266959 0.682249915" diaginertia="0.000465864 0.000432842 0.000406394"/>
              <joint name="left_shoulder_pitch_joint" axis="0 1 0" range="-3.0892 2.6704" actuatorfrcrange="-25 25" armature="0.003609725"/>
              <geom class="trim" type="sphere" size="0.044" pos="0 0.032 -0.01"/>
              <body name="left_shoulder_roll_link" pos="0 0.038 -0.013831" quat="0.990268219 -0.139172031 0 0">
                <inertial mass="0.643" pos="-0.000227 0.00727 -0.063243" quat="0.701256025 -0.0196223007 -0.00710317026 0.712604026" diaginertia="0.000691311 0.000618011 0.000388977"/>
                <joint name="left_shoulder_roll_joint" axis="1 0 0" range="-1.5882 2.2515" actuatorfrcrange="-25 25" armature="0.003609725"/>
                <geom class="trim" type="capsule" size="0.033" fromto="0 0.004 -0.02 0 0.006 -0.08" material="shell"/>
                <body name="left_shoulder_yaw_link" pos="0 0.00624 -0.1032">
                  <inertial mass="0.734" pos="0.010773 -0.002949 -0.072009" quat="0.716878715 -0.0964828616 -0.0679941729 0.687133727" diaginertia="0.00106187 0.00103217 0.000400661"/>
                  <joint name="left_shoulder_yaw_joint" axis="0 0 1" range="-2.618 2.618" actuatorfrcrange="-25 25" armature="0.003609725"/>
                  <geom class="body" type="capsule" size="0.032" fromto="0 0 0.02 0.01 0 -0.06"/>
                  <body name="left_elbow_link" pos="0.015783 0 -0.080518">
                    <inertial mass="0.6" pos="0.064956 0.004454 -0.010062" quat="0.541765236 0.636132278 0.38882117 0.388129169" diaginertia="0.000443035 0.000421612 0.000259353"/>
                    <joint name="left_elbow_joint" axis="0 1 0" range="-1.0472 2.0944" actuatorfrcrange="-25 25" armature="0.003609725"/>
                    <geom class="trim" type="cylinder" size="0.033" fromto="0 -0.031 0 0 0.031 0"/>
                    <geom class="body" type="capsule" size="0.032" fromto="0.005 0 -0.01 0.095 0 -0.01"/>
                    <body name="left_wrist_roll_link" pos="0.1 0.00188791 -0.01">
                      <inertial mass="0.085445" pos="0.0171394 0.000537591 4.8864e-07" quat="0.575338369 0.411667264 -0.574906368 0.411094263" diaginertia="5.48211e-05 4.96646e-05 3.57798e-05"/>
                      <joint name="left_wrist_roll_joint" axis="1 0 0" range="-1.97222 1.97222" actuatorfrcrange="-25 25" armature="0.003609725"/>
                      <body name="left_wrist_pitch_link" pos="0.038 0 0">
                        <inertial mass="0.48405" pos="0.0229999 -0.00111685 -0.00111658" quat="0.249997828 0.661362546 0.293035799 0.643607558" diaginertia="0.000430353 0.000429873 0.000164648"/>
                        <joint name="left_wrist_pitch_joint" axis="0 1 0" range="-1.61443 1.61443" actuatorfrcrange="-5 5" armature="0.00425"/>
                        <geom class="body" type="capsule" size="0.031" fromto="-0.005 0 0 0.045 0 0"/>
                        <body name="left_wrist_yaw_link" pos="0.046 0 0">
                          <inertial mass="0.254576" pos="0.0708244 0.000191745 0.00161742" quat="0.510570849 0.526294845 0.468077862 0.493187854" diaginertia="0.000646113 0.000559993 0.000147566"/>
                          <joint name="left_wrist_yaw_joint" axis="0 0 1" range="-1.61443 1.61443" actuatorfrcrange="-5 5" armature="0.00425"/>
                          <geom class="body" type="capsule" size="0.027" fromto="0.06 0 0 0.135 -0.008 0" material="dark"/>
                          <geom class="trim" type="ellipsoid" size="0.07 0.022 0.04" pos="0.085 -0.004 0"/>
                          <geom class="trim" type="capsule" size="0.011" fromto="0.055 -0.008 0.025 0.09 -0.02 0.052"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
            <body name="right_shoulder_pitch_link" pos="0.0039563 -0.10021 0.24778" quat="0.99026414 -0.13920102 1.3872202e-05 9.86868139e-05">
              <inertial mass="0.718" pos="0 -0.035892 -0.011628" quat="0.682249915 -0.326266959 0.0130457984 0.654151918" diaginertia="0.000465864 0.000432842 0.000406394"/>
              <joint name="right_shoulder_pitch_joint" axis="0 1 0" range="-3.0892 2.6704" actuatorfrcrange="-25 25" armature="0.003609725"/>
              <geom class="trim" type="sphere" size="0.044" pos="0 -0.032 -0.01"/>
              <body name="right_shoulder_roll_link" pos="0 -0.038 -0.013831" quat="0.990268219 0.139172031 0 0">
                <inertial mass="0.643" pos="-0.000227 -0.00727 -0.063243" quat="0.712604026 -0.00710317026 -0.0196223007 0.701256025" diaginertia="0.000691311 0.000618011 0.000388977"/>
                <joint name="right_shoulder_roll_joint" axis="1 0 0" range="-2.2515 1.5882" actuatorfrcrange="-25 25" armature="0.003609725"/>
                <geom class="trim" type="capsule" size="0.033" fromto="0 -0.004 -0.02 0 -0.006 -0.08" material="shell"/>
                <body name="right_shoulder_yaw_link" pos="0 -0.00624 -0.1032">
                  <inertial mass="0.734" pos="0.010773 0.002949 -0.072009" quat="0.687133727 -0.0679941729 -0.0964828616 0.716878715" diaginertia="0.00106187 0.00103217 0.000400661"/>
                  <joint name="right_shoulder_yaw_joint" axis="0 0 1" range="-2.618 2.618" actuatorfrcrange="-25 25" armature="0.003609725"/>
                  <geom class="body" type="capsule" size="0.032" fromto="0 0 0.02 0.01 0 -0.06"/>
                  <body name="right_elbow_link" pos="0.015783 0 -0.080518">
                    <inertial mass="0.6" pos="0.064956 -0.004454 -0.010062" quat="0.388129169 0.38882117 0.636132278 0.541765236" diaginertia="0.000443035 0.000421612 0.000259353"/>
                    <joint name="right_elbow_joint" axis="0 1 0" range="-1.0472 2.0944" actuatorfrcrange="-25 25" armature="0.003609725"/>
                    <geom class="trim" type="cylinder" size="0.033" fromto="0 0.031 0 0 -0.031 0"/>
                    <geom class="body" type="capsule" size="0.032" fromto="0.005 0 -0.01 0.095 0 -0.01"/>
                    <body name="right_wrist_roll_link" pos="0.1 -0.00188791 -0.01">
                      <inertial mass="0.085445" pos="0.0171394 -0.000537591 4.8864e-07" quat="0.411667264 0.575338369 -0.411094263 0.574906368" diaginertia="5.48211e-05 4.96646e-05 3.57798e-05"/>
                      <joint name="right_wrist_roll_joint" axis="1 0 0" range="-1.97222 1.97222" actuatorfrcrange="-25 25" armature="0.003609725"/>
                      <body name="right_wrist_pitch_link" pos="0.038 0 0">
                        <inertial mass="0.48405" pos="0.0229999 0.00111685 -0.00111658" quat="0.643607558 0.293035799 0.661362546 0.249997828" diaginertia="0.000430353 0.000429873 0.000164648"/>
                        <joint name="right_wrist_pitch_joint" axis="0 1 0" range="-1.61443 1.61443" actuatorfrcrange="-5 5" armature="0.00425"/>
                        <geom class="body" type="capsule" size="0.031" fromto="-0.005 0 0 0.045 0 0"/>
                        <body name="right_wrist_yaw_link" pos="0.046 0 0">
                          <inertial mass="0.254576" pos="0.0708244 -0.000191745 0.00161742" quat="0.493187854 0.468077862 0.526294845 0.510570849" diaginertia="0.000646113 0.000559993 0.000147566"/>
                          <joint name="right_wrist_yaw_joint" axis="0 0 1" range="-1.61443 1.61443" actuatorfrcrange="-5 5" armature="0.00425"/>
                          <geom class="body" type="capsule" size="0.027" fromto="0.06 0 0 0.135 0.008 0" material="dark"/>
                          <geom class="trim" type="ellipsoid" size="0.07 0.022 0.04" pos="0.085 0.004 0"/>
                          <geom class="trim" type="capsule" size="0.011" fromto="0.055 0.008 0.025 0.09 0.02 0.052"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <contact>
    <exclude body1="pelvis" body2="left_hip_roll_link"/>
    <exclude body1="left_elbow_link" body2="left_wrist_pitch_link"/>
    <exclude body1="left_knee_link" body2="left_ankle_roll_link"/>
    <exclude body1="pelvis" body2="right_hip_roll_link"/>
    <exclude body1="right_elbow_link" body2="right_wrist_pitch_link"/>
    <exclude body1="right_knee_link" body2="right_ankle_roll_link"/>
  </contact>
</mujoco>
