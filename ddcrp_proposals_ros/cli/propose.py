"""`ddcrp propose`: a table, overlays, COCO JSON and a video."""

import argparse
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..core.arrays import Array
from ..core.overlays import STYLES, draw_proposals
from ..core.threads import limit_library_threads
from ..offline.io.images import write_image
from ..offline.io.output_formats import PROPOSALS
from ..offline.io.outputs import stage_directory, stage_file
from ..offline.io.tables import format_table
from ..offline.io.video import CODECS, VideoWriter
from ..offline.parallel import propose_frames
from ..ros.config import NodeConfig
from . import options
from .input_frames import FrameSource, InputFrame, add_input_options, get_input_paths, open_frame_source
from .progress import Progress
from .prompts import PromptResult, add_prompt_options, draw_selections, format_selections

if TYPE_CHECKING:
    from ..core.proposals import Proposals

_DEFAULT_TOP = 10


class FrameResult(NamedTuple):
    frame: InputFrame
    proposals: "Proposals"
    selections: list[PromptResult]


Writer = Callable[[FrameResult], None]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="INPUT", help="An image, a directory of images, or a bag.")
    add("--out", type=Path, metavar="DIR", help="Write proposals.json (COCO) and overlays/ here.")
    add("--video", type=Path, metavar="FILE", help=f"Write the overlays as a video ({', '.join(CODECS)}).")
    add("--style", choices=STYLES, default="objects", help="What the overlays show. [objects]")
    add("--top", type=options.parse_positive_int, metavar="N", help=f"Proposals to list and draw. [{_DEFAULT_TOP}]")
    options.add_overwrite_option(parser)
    options.add_job_options(parser)
    add_input_options(parser)
    add_prompt_options(parser)
    options.add_config_options(parser, NodeConfig, "depth", names=("use_depth", "sync_tolerance", "image_geometry"))
    options.add_parameter_options(parser)


def run(args: argparse.Namespace) -> int:
    config = options.build_config(args, NodeConfig)
    limit_library_threads(config.threads)
    with ExitStack() as stack:
        source = stack.enter_context(open_frame_source(args, config))
        writers = [_open_file_writer(stack, args, config, source)] if args.out or args.video else []
        progress = stack.enter_context(Progress(source.frame_count))
        stack.enter_context(progress.report_compilation())
        writers.append(_create_printer(args, source, progress))
        settings = config.get_proposer_settings()
        outcomes = propose_frames(
            source.frames, InputFrame.load_inputs, settings, args.jobs, args.scheduler, fit_boxes=bool(args.out)
        )
        for frame, proposals in outcomes:
            try:
                if isinstance(proposals, Exception):
                    raise proposals
                selections = [(prompt, prompt.select_object(proposals)) for prompt in args.prompts]
            except (ValueError, OSError) as error:
                progress.skip(error, frame.file_name)
                continue
            if proposals.depth_error:
                progress.count_warning(proposals.depth_error)
            for write in writers:
                write(FrameResult(frame, proposals, selections))
            progress.advance()
        for warning in source.get_warnings():
            progress.warn(warning)
        progress.require_frames(args.input)
    return progress.finish()


def _open_file_writer(stack: ExitStack, args: argparse.Namespace, config: NodeConfig, source: FrameSource) -> Writer:
    """Stage both outputs before opening a file, so that both files are complete before either is committed."""
    from ..core.tracking import Tracker  # --help does not need Numba

    inputs, tracker = get_input_paths(args), Tracker()
    if args.out and args.video and args.out.resolve().is_relative_to(args.video.resolve()):
        raise ValueError(f"--video {args.video} is a file, so it cannot be or contain --out {args.out}")
    directory = args.out and stack.enter_context(stage_directory(args.out, args.overwrite, inputs, PROPOSALS))
    video_path = args.video and stack.enter_context(stage_file(args.video, args.overwrite, inputs))
    video = video_path and stack.enter_context(VideoWriter(video_path, source.fps))
    if directory:
        from ..offline.io.coco import open_coco_writer  # needs pycocotools, which rosdep does not install

        (directory / "overlays").mkdir(parents=True)
        coco = stack.enter_context(open_coco_writer(directory / "proposals.json", config.get_proposer_settings()))

    def write_files(result: FrameResult) -> None:
        object_ids = tracker.update(result.proposals)
        overlay = _draw_overlay(result, object_ids, args)
        if directory:
            coco.add_frame(result.frame.file_name, result.proposals, object_ids.tolist())
            for prompt, selection in result.selections:
                coco.add_selection({prompt.type: prompt.coordinates}, selection)
            write_image(directory / "overlays" / f"{result.frame.output_name}.png", overlay)
        if video:
            video.add_frame(overlay)

    return write_files


def _draw_overlay(result: FrameResult, object_ids: Array, args: argparse.Namespace) -> Array:
    assert result.frame.rgb is not None
    if result.selections:
        return draw_selections(result.frame.rgb, result.selections)
    return draw_proposals(result.proposals, args.style, object_ids, result.frame.rgb, args.top or _DEFAULT_TOP)


def _create_printer(args: argparse.Namespace, source: FrameSource, progress: Progress) -> Writer:
    if args.prompts:
        return partial(_print_frame_tables, progress, args.top or 0)
    if args.top or source.frame_count == 1:
        return partial(_print_frame_tables, progress, args.top or _DEFAULT_TOP)
    return partial(_print_frame_row, progress)


def _print_frame_tables(progress: Progress, max_count: int, result: FrameResult) -> None:
    """Print a table of the frame's best `max_count` proposals, and one of its selections."""
    frame, proposals, selections = result
    progress.print(f"{frame.file_name}: {len(proposals)} proposals, {len(proposals.objects)} objects")
    header = ["rank", "score", "P(o)", "x0", "y0", "x1", "y1", "pixels", "in objects"]
    rows = [
        [index + 1, f"{proposals.scores[index]:.5f}", f"{proposals.likelihoods[index]:.5f}",
         *proposals.boxes[index], proposals.areas[index], "yes" if index in proposals.objects else ""]
        for index in range(min(max_count, len(proposals)))
    ]  # fmt: skip
    tables = [format_table(header, rows)] if rows else []
    if selections:
        tables.append(format_selections(selections))
    if tables:
        progress.print("\n\n".join(tables))


def _print_frame_row(progress: Progress, result: FrameResult) -> None:
    """Print the frame's row of a table of all frames. The padded header fixes the column widths."""
    frame, proposals, _ = result
    header = ["frame".ljust(22), "proposals", "objects", "best score", "best box".rjust(17)]
    best = (f"{proposals.scores[0]:.5f}", " ".join(map(str, proposals.boxes[0]))) if len(proposals) else (None, None)
    table = format_table(header, [[frame.file_name, len(proposals), len(proposals.objects), *best]])
    progress.print(table.splitlines()[-1] if progress.done_count else table)
