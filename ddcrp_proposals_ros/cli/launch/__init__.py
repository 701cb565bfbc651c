"""The logic of the launch files, as plain functions of their arguments.

`ros2 launch` runs on the system's Python, so nothing here may import Numba or another library from pip.
"""
