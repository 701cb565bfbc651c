"""ROS 2 interface: message decoding and encoding, the lifecycle node, and the client for planners."""
