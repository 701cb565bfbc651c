"""Isolation of demos, tests and benchmarks from a robot's network. Does not import ROS."""

import os

from .shared_memory import PROFILE_VARIABLES


def isolate_dds() -> None:
    """Confine this process and its children to this machine and their own DDS domain. Call before `rclpy.init`."""
    os.environ["ROS_DOMAIN_ID"] = str(1 + os.getpid() % 100)  # higher domains collide with ephemeral ports
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", *PROFILE_VARIABLES):  # each can name remote peers
        os.environ.pop(name, None)
