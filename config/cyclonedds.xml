<?xml version="1.0"?>
<!-- Binds Cyclone DDS to the wired interface that leads to the G1, named by the variable G1_INTERFACE.
     It follows Unitree's guide. It has run on loopback and on a virtual link, and never with a robot. -->
<CycloneDDS xmlns="https://cdds.io/config">
  <Domain Id="any">
    <General>
      <Interfaces>
        <NetworkInterface name="${G1_INTERFACE}" priority="default" multicast="default"/>
      </Interfaces>
    </General>
  </Domain>
</CycloneDDS>
