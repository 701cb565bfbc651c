"""The input frames of `ddcrp propose` and `ddcrp scene`, from image files or from a bag."""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..core.arrays import Array
from ..offline.bags import is_bag
from ..offline.io.poses import WORLD_FRAME
from ..offline.io.sequences import ImageFrame, MissingDepthError, get_output_names, list_frames
from ..ros.config import NodeConfig
from . import options
from .bag_options import (
    DEFAULT_FPS,
    add_time_range_options,
    add_topic_options,
    get_time_range,
    get_topic_names,
    reject_directory_options,
    reject_topic_options,
)
from .progress import print_warning


@dataclass
class InputFrame:
    file_name: str  # in tables and JSON files
    output_name: str  # the stem of its overlay
    stamp: float  # seconds
    read_inputs: Callable[[], Sequence[Any]]
    read_pose: Callable[[], Array]  # 4 x 4, optical frame to fixed frame; raises ValueError if there is none
    rgb: Array | None = None  # set by `load_inputs` for the overlay, since proposals keep only a downscaled frame

    def load_inputs(self) -> Sequence[Any]:
        """Return the positional arguments of `Proposer.propose`."""
        inputs = self.read_inputs()
        self.rgb = inputs[0]
        return inputs


class FrameSource(NamedTuple):
    frames: Iterable[InputFrame]
    frame_count: int | None
    fps: float
    fixed_frame: str
    get_warnings: Callable[[], Iterable[str]] = tuple  # call it after the last frame


def add_input_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `open_frame_source` reads, other than `input` and the node's parameters."""
    add = parser.add_argument
    add("--depth", type=Path, metavar="PATH", help="Registered depth: a file, or a directory with the images' names.")
    add("--camera", type=Path, metavar="FILE", help="JSON with fx, fy, cx and cy, or a ROS calibration YAML.")
    add("--fps", type=options.parse_positive_float, metavar="X", help="The frame rate. [a bag's own, else 30]")
    add_time_range_options(parser)
    add_topic_options(parser)


def get_input_paths(args: argparse.Namespace) -> list[Path]:
    """Return the paths that no output may replace."""
    return [path for path in (args.input, args.depth, args.camera, args.params_file) if path]


@contextmanager
def open_frame_source(args: argparse.Namespace, config: NodeConfig, with_poses: bool = False) -> Iterator[FrameSource]:
    """Open `args.input`: an image, a directory or a bag. `with_poses` requires depth and poses."""
    if not is_bag(args.input):
        yield _create_file_source(args, config, with_poses)
        return
    reject_directory_options(args)
    from ..offline.bags.frames import open_frames  # needs ROS

    config = replace(config, target_frame="", fixed_frame=config.fixed_frame if with_poses else "")
    with open_frames(args.input, config, get_topic_names(args), get_time_range(args), with_poses) as bag_frames:
        fixed_frame = bag_frames.config.fixed_frame
        frames = (
            InputFrame(frame.name, frame.name, frame.stamp / 1e9, frame.read_inputs, partial(_get_bag_pose, frame))
            for frame in bag_frames
        )
        fps = args.fps or bag_frames.estimate_frame_rate()
        yield FrameSource(frames, bag_frames.frame_count, fps, fixed_frame, bag_frames.get_warnings)


def _create_file_source(args: argparse.Namespace, config: NodeConfig, with_poses: bool) -> FrameSource:
    reject_topic_options(args)
    list_files = partial(list_frames, args.input, args.depth, args.camera, image_geometry=config.image_geometry)
    try:
        files = list_files(config.use_depth, warn=print_warning)
    except MissingDepthError as error:
        if with_poses or args.use_depth:
            raise ValueError(f"{error}; pass --depth") from None
        print_warning(f"{error}; continuing without depth")  # use_depth came from the parameter file
        files = list_files(False)
    if with_poses:
        _validate_poses(args.input, files)
    fps, (start, end) = args.fps or DEFAULT_FPS, get_time_range(args)
    selected = [
        (file, name, index / fps)
        for index, (file, name) in enumerate(zip(files, get_output_names(files)))
        if start <= index / fps and (end is None or index / fps < end)
    ]
    if not selected:
        raise ValueError(f"{args.input}: no frame between --start and --end at {fps:g} frames per second")
    frames = (
        InputFrame(file.path.name, name, stamp, file.read_inputs, partial(_get_file_pose, file))
        for file, name, stamp in selected
    )
    return FrameSource(frames, len(selected), fps, WORLD_FRAME)


def _validate_poses(path: Path, files: Sequence[ImageFrame]) -> None:
    pose_file = files[0].pose_file
    if pose_file is None:
        raise ValueError(f"{path}: there is no poses.txt, with a line 'NAME tx ty tz qx qy qz qw' per frame")
    if all(pose_file.get_pose(file.name) is None for file in files):
        raise ValueError(f"{pose_file.path}: no line starts with the name of an image, such as {files[0].name}")


def _get_file_pose(file: ImageFrame) -> Array:
    if (pose := file.camera_pose) is None:
        raise ValueError("poses.txt has no pose for this frame")
    return pose


def _get_bag_pose(frame: Any) -> Array:
    if frame.poses.fixed is None:
        raise ValueError("there is no transform from the camera to the fixed frame at its stamp")
    return frame.poses.fixed
