"""Options of the commands that read recordings. Does not import ROS."""

import argparse
from pathlib import Path

from ..offline.bags.selection import TimeRange, TopicNames
from ..offline.io.sequences import ImageFrame, find_calibration_file, get_sequence_directory, list_frames
from .options import parse_positive_float
from .progress import print_warning

DEFAULT_FPS = 30.0  # of a directory
_MAX_SECONDS = 1e10


def add_topic_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `get_topic_names` reads."""
    group = parser.add_argument_group("bag topics", "Each is selected automatically unless several match.")
    group.add_argument("--image-topic", metavar="TOPIC", help="Colour, raw or compressed.")
    group.add_argument("--depth-topic", metavar="TOPIC", help="Registered depth, for --use-depth.")
    group.add_argument("--camera-info-topic", metavar="TOPIC", help="The colour camera's, for --use-depth.")
    group.add_argument("--ignore-mask-topic", metavar="TOPIC", help="Pixels that are not objects. [*/ignore_mask]")


def get_topic_names(args: argparse.Namespace) -> TopicNames:
    """Return the topic names of the command line."""
    return TopicNames(args.image_topic, args.depth_topic, args.camera_info_topic, args.ignore_mask_topic)


def add_time_range_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `get_time_range` reads."""
    add = parser.add_argument
    add("--start", type=parse_seconds, default=0.0, metavar="S", help="Start S seconds into the recording.")
    add("--end", type=parse_seconds, metavar="S", help="Stop before S seconds into the recording.")


def get_time_range(args: argparse.Namespace) -> TimeRange:
    """Return --start and --end. Raises ValueError if the range is empty."""
    if args.end is not None and args.end <= args.start:
        raise ValueError(f"--end ({args.end:g}) must be after --start ({args.start:g})")
    return TimeRange(args.start, args.end)


def add_directory_options(parser: argparse.ArgumentParser) -> None:
    """Add --fps, and the options that `list_directory_frames` reads."""
    add = parser.add_argument_group("frame directories").add_argument
    add("--fps", type=parse_positive_float, default=DEFAULT_FPS, metavar="X", help="Frames per second. [30]")
    add("--depth", type=Path, metavar="DIR", help="Registered depth, named like the images. [depth/]")
    add("--camera", type=Path, metavar="FILE", help="The colour camera's calibration, JSON or YAML. [camera.json]")


def list_directory_frames(args: argparse.Namespace, use_depth: bool | None, image_geometry: str) -> list[ImageFrame]:
    """Return the frames of the directory `args.input`. With `use_depth` None, depth is included where it exists."""
    reject_topic_options(args)
    root = get_sequence_directory(args.input)
    if use_depth is None:
        use_depth = bool(args.depth) or (root / "depth").is_dir()
    depth, camera = args.depth if use_depth else None, args.camera or find_calibration_file(root)
    return list_frames(args.input, depth, camera, use_depth, image_geometry, print_warning)


def reject_directory_options(args: argparse.Namespace) -> None:
    """Raise ValueError if --depth or --camera is given for a bag."""
    if args.depth or args.camera:
        raise ValueError(f"{args.input}: --depth and --camera are for images; a bag has its own depth and camera_info")


def reject_topic_options(args: argparse.Namespace) -> None:
    """Raise ValueError if a topic is named for image files."""
    if any(get_topic_names(args)):
        raise ValueError(f"{args.input} is not a bag, so the topic options have no effect")


def parse_seconds(text: str) -> float:
    """An argparse type for non-negative durations."""
    try:
        if 0 <= float(text) < _MAX_SECONDS:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a number of seconds from 0, not {text!r}")
