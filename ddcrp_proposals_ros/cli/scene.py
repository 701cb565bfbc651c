"""`ddcrp scene`: an inventory of the objects in a posed RGB-D recording."""

import argparse
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.threads import limit_library_threads
from ..offline.bags import is_frame_directory
from ..offline.io.inventory import FrameStamp, write_inventory
from ..offline.io.output_formats import INVENTORY
from ..offline.io.outputs import stage_directory
from ..offline.io.poses import WORLD_FRAME
from ..offline.io.rerun_recording import RerunWriter, open_rerun_writer
from ..offline.io.tables import format_table
from ..offline.parallel import propose_frames
from ..ros.config import NodeConfig
from . import options
from .input_frames import FrameSource, InputFrame, add_input_options, get_input_paths, open_frame_source
from .progress import Progress

if TYPE_CHECKING:
    from ..core.mapping import SceneObject


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="RECORDING", help="A bag with /tf, or a directory with rgb/, depth/ and poses.txt.")
    add("--out", type=Path, metavar="DIR", help="Write scene.json, scene.ply, contact_sheet.png and objects/ here.")
    add("--rerun", action="store_true", help="Also write scene.rrd, a Rerun recording of camera, masks and map.")
    add("--fixed-frame", metavar="FRAME", help="A bag's static, z-up frame. [the root of its TF tree]")
    options.add_overwrite_option(parser)
    options.add_job_options(parser)
    add_input_options(parser)
    options.add_config_options(parser, NodeConfig, "depth", names=("sync_tolerance", "image_geometry"))
    options.add_parameter_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.rerun and not args.out:
        raise ValueError("--rerun needs --out, the directory for scene.rrd")
    if args.fixed_frame not in (None, WORLD_FRAME) and is_frame_directory(args.input):
        raise ValueError(f"{args.input}: --fixed-frame is for a bag; the frame of poses.txt is '{WORLD_FRAME}'")
    config = replace(options.build_config(args, NodeConfig), use_depth=True)
    limit_library_threads(config.threads)
    with ExitStack() as stack:
        source = stack.enter_context(open_frame_source(args, config, with_poses=True))
        directory = rerun_writer = None
        if args.out:
            directory = stack.enter_context(stage_directory(args.out, args.overwrite, get_input_paths(args), INVENTORY))
            directory.mkdir()
            rerun_writer = stack.enter_context(open_rerun_writer(directory / "scene.rrd")) if args.rerun else None
        with Progress(source.frame_count) as progress, progress.report_compilation():
            objects = _build_map(source, args, config, progress, rerun_writer)
        if directory:
            info = {
                "fixed_frame": source.fixed_frame,
                "frames": progress.done_count,
                "skipped": progress.skipped_count,
                "parameters": config.get_proposer_settings(),
            }
            write_inventory(directory, objects, info)
    print(f"{len(objects)} object{'' if len(objects) == 1 else 's'} in the frame '{source.fixed_frame}'")
    if objects:
        print(_format_objects(objects))
    return progress.finish()


def _build_map(
    source: FrameSource,
    args: argparse.Namespace,
    config: NodeConfig,
    progress: Progress,
    rerun_writer: RerunWriter | None,
) -> list["SceneObject"]:
    from ..core.mapping import SceneMap  # --help does not need Numba

    scene_map = SceneMap()
    settings = config.get_proposer_settings()
    for frame, proposals in propose_frames(source.frames, _load_posed_inputs, settings, args.jobs, args.scheduler):
        if isinstance(proposals, Exception):
            progress.skip(proposals, frame.file_name)
        elif proposals.frame.depth is None:
            progress.skip(proposals.depth_error or "it has no usable depth", frame.file_name)
        else:
            pose = frame.read_pose()
            object_ids = scene_map.update(proposals, pose, FrameStamp(frame.stamp, frame.file_name))
            if rerun_writer:
                rerun_writer.add_frame(frame.stamp, proposals, pose, object_ids, scene_map.objects)
            progress.advance()
    for warning in source.get_warnings():
        progress.warn(warning)
    progress.require_frames(args.input)
    return scene_map.objects


def _load_posed_inputs(frame: InputFrame) -> tuple[Any, ...]:
    rgb, depth, camera, ignore_mask, *_ = *frame.read_inputs(), None  # image files have no ignore mask
    return rgb, depth, camera, ignore_mask, frame.read_pose()[2, :3]


def _format_objects(objects: Sequence["SceneObject"]) -> str:
    header = ["id", "score", "x", "y", "z", "size (m)", "views", "best view"]
    rows = [
        [
            scene_object.id,
            float(scene_object.score),
            *scene_object.box.center.tolist(),
            " x ".join(f"{side:.3f}" for side in scene_object.box.size),
            scene_object.observation_count,
            scene_object.best_view.stamp.frame_name,
        ]
        for scene_object in objects
    ]
    return format_table(header, rows)
