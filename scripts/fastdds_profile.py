"""Print config/fastdds_large_images.xml: the profile that the node applies to itself, for a camera driver."""

from ddcrp_proposals_ros.ros.shared_memory import format_fastdds_profile

HEADER = """\
<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS gives each process 512 kB of shared memory, less than one 640x480 colour frame, so best-effort frames
  get lost. This profile raises that to 32 MB. Name it in the environment of the process that PUBLISHES the frames:
  in FASTDDS_DEFAULT_PROFILES_FILE from Kilted on, and in FASTRTPS_DEFAULT_PROFILES_FILE on Humble and Jazzy.

  It adds no network transport, so ROS_LOCALHOST_ONLY and ROS_AUTOMATIC_DISCOVERY_RANGE still apply.
-->"""

if __name__ == "__main__":
    print(HEADER)
    print(format_fastdds_profile())
