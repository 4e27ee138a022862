<?xml version="1.0"?>
<!-- Binds Cyclone DDS to the wired interface that leads to the G1, named by the variable G1_INTERFACE.
     It follows Unitree's guide. It has not been tested, with a robot or without one. -->
<CycloneDDS xmlns="https://cdds.io/config">
  <Domain Id="any">
    <General>
      <Interfaces>
        <NetworkInterface name="${G1_INTERFACE}" priority="default" multicast="default"/>
      </Interfaces>
    </General>
  </Domain>
</CycloneDDS>
