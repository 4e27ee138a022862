<!-- A scene with no robot in it, so that it fits any model: `make sim ARGS=mjcf:=config/scenes/table.xml`.
     The table stands just beyond where config/routines/errand.yaml turns back. -->
<mujoco model="table">
  <default>
    <geom type="box" rgba="0.72 0.55 0.36 1"/>
  </default>
  <worldbody>
    <body name="table" pos="2.55 0 0">
      <geom size="0.35 0.6 0.02" pos="0 0 0.72"/>
      <geom size="0.025 0.025 0.35" pos="0.3 0.55 0.35"/>
      <geom size="0.025 0.025 0.35" pos="0.3 -0.55 0.35"/>
      <geom size="0.025 0.025 0.35" pos="-0.3 0.55 0.35"/>
      <geom size="0.025 0.025 0.35" pos="-0.3 -0.55 0.35"/>
      <geom name="parcel" size="0.1 0.14 0.08" pos="-0.15 0 0.82" rgba="0.85 0.75 0.55 1"/>
    </body>
  </worldbody>
</mujoco>
