"""`ddcrp play`: publish a bag or a frame directory as a camera driver would."""

import argparse
import json
import time
from pathlib import Path
from typing import TYPE_CHECKING

from ..offline.bags import is_frame_directory
from ..offline.io.poses import WORLD_FRAME
from ..ros.config import NodeConfig
from . import options
from .bag_options import (
    add_directory_options,
    add_time_range_options,
    add_topic_options,
    get_time_range,
    get_topic_names,
    list_directory_frames,
    parse_seconds,
    reject_directory_options,
)
from .progress import Progress, print_warning

if TYPE_CHECKING:
    from ..offline.bags.playlists import Playlist

_LOOP_DELAY = 1 / 30  # seconds between two passes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, parse_positive = parser.add_argument, options.parse_positive_float
    add("input", type=Path, metavar="RECORDING", help="A bag, a directory of images, or one with rgb/ and depth/.")
    add("--rate", type=parse_positive, default=1.0, metavar="X", help="Speed, as a multiple of the recording's. [1]")
    add("--clock", action="store_true", help="Publish the recording's time on /clock.")
    add("--loop", action="store_true", help="Start again at the end.")
    add("--wait", type=parse_seconds, default=3.0, metavar="S", help="Timeout for the first subscriber. [3]")
    add_time_range_options(parser)
    add("--use-depth", action=argparse.BooleanOptionalAction, help="Require depth, or omit it.")
    add("--describe", action="store_true", help="Print the node's launch arguments for it as JSON, and exit.")
    options.add_parameter_file_option(parser)
    add("--ros-args", nargs=argparse.REMAINDER, default=[], help="Pass the remaining arguments to ROS: -r FROM:=TO.")
    add_topic_options(parser)
    add_directory_options(parser)


def run(args: argparse.Namespace) -> int:
    config = options.build_config(args, NodeConfig)
    if is_frame_directory(args.input):
        return _play_directory(args, config.image_geometry)
    reject_directory_options(args)
    return _play_bag(args, config)


def _play_directory(args: argparse.Namespace, image_geometry: str) -> int:
    # These import ROS, which --help does not need.
    from ..offline.bags.frame_directory import DIRECTORY_TOPICS, OPTICAL_FRAME
    from ..offline.bags.playlists import create_directory_playlist

    frames = list_directory_frames(args, args.use_depth, image_geometry)  # whatever the node's `use_depth` is
    if args.describe:
        arguments = DIRECTORY_TOPICS.get_launch_arguments() | {"frame_id": OPTICAL_FRAME}
        print(json.dumps(arguments | ({"fixed_frame": WORLD_FRAME} if frames[0].pose_file else {})))
        return 0
    return _publish_playlist(create_directory_playlist(frames, args.fps, get_time_range(args)), args)


def _play_bag(args: argparse.Namespace, config: NodeConfig) -> int:
    from ..offline.bags.playlists import create_bag_playlist
    from ..offline.bags.reader import open_bag
    from ..offline.bags.topic_selection import select_camera_topics

    with open_bag(args.input) as bag:
        names = get_topic_names(args)
        camera = None
        if args.describe or args.use_depth or any(names):
            use_depth = config.use_depth or bool(args.depth_topic and args.use_depth is None)
            camera = select_camera_topics(bag, use_depth, names, config.image_geometry)
        if camera and args.describe:
            frame_id = next((image.header.frame_id for image in bag.read_messages(camera.image)), "")
            print(json.dumps(camera.get_launch_arguments() | {"frame_id": frame_id}))
            return 0
        playlist = create_bag_playlist(bag, camera, args.use_depth is not False, get_time_range(args))
        return _publish_playlist(playlist, args)


def _publish_playlist(playlist: "Playlist", args: argparse.Namespace) -> int:
    from ..offline.bags.player import open_player

    with open_player(playlist.topics, args.rate, args.clock, args.ros_args) as player:
        print(f"publishing {', '.join(topic.name for topic in playlist.topics)}", flush=True)
        if not player.wait_for_subscriber(playlist.image_topics, args.wait) and args.wait:
            print_warning(f"no subscriber to the images after --wait {args.wait:g}; publishing anyway")
        with Progress(None if args.loop else playlist.frame_count) as progress:
            warning_count = 0
            while True:
                for record in player.play_records(playlist.read_records(progress.skip)):
                    if record.topic in playlist.image_topics:
                        progress.advance()
                    for warning in playlist.warnings[warning_count:]:
                        progress.warn(warning)
                    warning_count = len(playlist.warnings)
                progress.require_frames(args.input)
                if not args.loop:
                    break
                time.sleep(_LOOP_DELAY / args.rate)
    return progress.finish()
