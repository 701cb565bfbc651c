<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS gives each process 512 kB of shared memory, less than one 640x480 colour frame, so best-effort frames
  get lost. This profile raises that to 32 MB. Name it in the environment of the process that PUBLISHES the frames:
  in FASTDDS_DEFAULT_PROFILES_FILE from Kilted on, and in FASTRTPS_DEFAULT_PROFILES_FILE on Humble and Jazzy.

  It adds no network transport, so ROS_LOCALHOST_ONLY and ROS_AUTOMATIC_DISCOVERY_RANGE still apply.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
      <useBuiltinTransports>true</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
