"""Reading, processing and playing recordings. This module imports neither ROS nor rosbags."""

from pathlib import Path

_ROSBAG2_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
_ROS1_SUFFIXES = (".bag", ".bag.active")


def is_bag(path: Path) -> bool:
    """Return whether `path` is a ROS 1 bag, a rosbag2 directory, or one storage file of such a directory."""
    if path.is_dir():
        return bool(list_storage_files(path))
    return path.name.lower().endswith(_ROSBAG2_SUFFIXES + _ROS1_SUFFIXES)


def is_frame_directory(path: Path) -> bool:
    """Return whether `path` is a directory other than a rosbag2 directory."""
    return path.is_dir() and not is_bag(path)


def list_storage_files(directory: Path) -> list[Path]:
    """Return the rosbag2 files in a directory, except compressed files that `ros2 bag play` has decompressed there."""
    files = {
        file for file in directory.iterdir() if file.name.endswith(_ROSBAG2_SUFFIXES) and not file.name.startswith(".")
    }
    return sorted(file for file in files if file.with_suffix("") not in files)
