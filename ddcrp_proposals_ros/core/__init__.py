"""The algorithms, on NumPy arrays. This package does not import ROS."""
