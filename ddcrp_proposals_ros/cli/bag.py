"""`ddcrp bag`: write the node's topics for every frame of a recording."""

import argparse
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.threads import limit_library_threads
from ..offline.bags import is_frame_directory
from ..offline.io.output_formats import BAG
from ..offline.io.outputs import stage_directory
from ..offline.io.poses import WORLD_FRAME
from ..offline.io.sequences import find_pose_file, get_sequence_directory
from ..ros.config import NodeConfig
from . import options
from .bag_options import (
    add_directory_options,
    add_time_range_options,
    add_topic_options,
    get_time_range,
    get_topic_names,
    list_directory_frames,
    reject_directory_options,
)
from .progress import Progress, print_warning

if TYPE_CHECKING:
    from ..offline.bags.frames import BagFrames

_NODE_PARAMETERS = (
    "use_depth", "image_geometry", "target_frame", "fixed_frame", "sync_tolerance", "target_id", "debug_style",
)  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="IN", help="A ROS 1 bag, a rosbag2 directory or file, or a directory of frames.")
    add("output", type=Path, metavar="OUT", help="The rosbag2 directory to write.")
    add(
        "--topics", type=_parse_output_names, metavar="A,B",
        help="The node's outputs to write, or all. [all but points, markers, debug_image and scene_points]",
    )  # fmt: skip
    add("--copy-inputs", action="store_true", help="Also write the camera's topics and the transforms.")
    add_time_range_options(parser)
    options.add_overwrite_option(parser)
    options.add_job_options(parser)
    parser.set_defaults(jobs=None)  # the value of `threads`
    add_topic_options(parser)
    add_directory_options(parser)
    options.add_config_options(parser, NodeConfig, "node parameters", _NODE_PARAMETERS)
    options.add_parameter_options(parser)


def run(args: argparse.Namespace) -> int:
    from ..offline.bags.processing import select_outputs, write_outputs  # imports ROS, which --help does not need

    config = _build_config(args)
    outputs = select_outputs(args.topics, config)
    limit_library_threads(config.threads)
    with (
        stage_directory(args.output, args.overwrite, _list_input_paths(args), BAG) as directory,
        _open_frames(args, config) as frames,
    ):
        print(f"reading {', '.join(frames.topic_names)}", flush=True)
        jobs = args.jobs or config.threads
        results = write_outputs(frames, directory, outputs, args.copy_inputs, jobs, args.scheduler)
        with closing(results), Progress(frames.frame_count) as progress, progress.report_compilation():
            for frame, error in results:
                if error:
                    progress.skip(error, f"{args.input} at {frame.name}")
                else:
                    progress.advance()
        progress.require_frames(args.input)
        warnings = frames.get_warnings()
    for warning in warnings:
        print_warning(warning)
    return progress.finish()


def _build_config(args: argparse.Namespace) -> NodeConfig:
    """Options that need depth imply `use_depth`, and poses.txt implies it and `fixed_frame`, unless they are set."""
    config = options.build_config(args, NodeConfig)
    settings = options.read_file_parameters(args) | options.get_given_options(args, NodeConfig)
    sequence_directory = get_sequence_directory(args.input)
    is_posed = is_frame_directory(args.input) and find_pose_file(sequence_directory) is not None
    if "use_depth" not in settings:
        is_posed_rgbd = is_posed and (sequence_directory / "depth").is_dir()
        config = replace(
            config, use_depth=bool(config.target_frame or config.fixed_frame or args.depth or is_posed_rgbd)
        )
    if not config.use_depth:
        if args.target_frame or args.fixed_frame:
            raise ValueError("--target-frame and --fixed-frame need --use-depth")
        return replace(config, target_frame="", fixed_frame="")
    return (
        replace(config, fixed_frame=WORLD_FRAME)
        if is_posed and not config.fixed_frame and args.fixed_frame is None
        else config
    )


@contextmanager
def _open_frames(args: argparse.Namespace, config: NodeConfig) -> Iterator["BagFrames"]:
    from ..offline.bags.frame_directory import FrameDirectory
    from ..offline.bags.frames import BagFrames, open_frames

    topic_names, time_range = get_topic_names(args), get_time_range(args)
    if is_frame_directory(args.input):
        files = list_directory_frames(args, config.use_depth, config.image_geometry)
        yield BagFrames(FrameDirectory(args.input, files, args.fps), config, topic_names, time_range)
    else:
        reject_directory_options(args)
        with open_frames(args.input, config, topic_names, time_range) as frames:
            yield frames


def _parse_output_names(text: str) -> list[str]:
    return [name.strip().rpartition("/")[2] for name in text.split(",")]


def _list_input_paths(args: argparse.Namespace) -> list[Path]:
    """A storage file needs the metadata.yaml beside it, which the output's own would replace."""
    is_storage_file = args.input.is_file() and args.input.suffix != ".bag"
    return [args.input, args.input.parent / "metadata.yaml"] if is_storage_file else [args.input]
