"""`ddcrp eval`: metrics against labelled data, as tables, JSON and plots."""

import argparse
import json
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

from ..core.parameters import get_parameters
from ..core.segmentation.config import SegmentationConfig
from ..core.threads import limit_library_threads
from ..offline.datasets import (
    LabelledFrame,
    SegmentedFrame,
    list_dataset_images,
    read_dataset,
    read_segmentation_dataset,
    subsample_frames,
)
from ..offline.io.output_formats import EVALUATION
from ..offline.io.outputs import stage_directory
from ..offline.io.sequences import ImageFrame
from ..ros.config import NodeConfig
from . import options
from .progress import Progress, print_warning

Frame = TypeVar("Frame", bound=ImageFrame)
Score = TypeVar("Score")

_PROPOSER_PARAMETERS = get_parameters(NodeConfig).keys()
_SEGMENTER_PARAMETERS = get_parameters(SegmentationConfig).keys()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, nargs="+", metavar="DATA", help="A scene, a directory above scenes, or a COCO JSON file.")
    add("--images", type=Path, metavar="DIR", help="The image directory of a COCO file, if it is not next to it.")
    add("--out", type=Path, metavar="DIR", help="Write results.json and the plots here.")
    add("--every", type=options.parse_positive_int, default=1, metavar="N", help="Use every Nth frame of each source.")
    add("--sequences", action="store_true", help="Objects keep their labels within a scene: report global recall.")
    options.add_overwrite_option(parser)
    options.add_job_options(parser)
    options.add_config_options(parser, NodeConfig, "depth", names=("use_depth",))
    options.add_parameter_options(parser)
    title = "for segmentations (the other options of `ddcrp segment` are above)"
    options.add_config_options(parser, SegmentationConfig, title, names=_SEGMENTER_PARAMETERS - _PROPOSER_PARAMETERS)


def run(args: argparse.Namespace) -> int:
    from ..offline.evaluation import report  # imported here and below, because --help does not need SciPy

    labelled_frames, segmented_frames = _read_datasets(args)
    results: dict[str, Any] = {}
    with stage_directory(args.out, args.overwrite, args.data, EVALUATION) if args.out else nullcontext() as directory:
        with Progress(len(labelled_frames) + len(segmented_frames)) as progress, progress.report_compilation():
            if labelled_frames:
                results |= _evaluate_proposer(labelled_frames, args, progress)
            if segmented_frames:
                results |= _evaluate_segmenter(segmented_frames, args, progress)
            progress.require_frames(", ".join(map(str, args.data)))
        progress.print(report.format_report(results.get("sources", {}), results.get("segmentations", {})))
        if directory:
            _write_results(results | {"skipped": progress.skipped_count}, directory)
    return progress.finish()


def _read_datasets(args: argparse.Namespace) -> tuple[list[LabelledFrame], list[SegmentedFrame]]:
    labelled: list[LabelledFrame] = []
    segmented: list[SegmentedFrame] = []
    for path in args.data:
        frames = read_segmentation_dataset(path)
        segmented += frames
        labelled += read_dataset(path, args.images, required=not frames)
    labelled_paths = {frame.path for frame in (*labelled, *segmented)}
    for path in args.data:
        if unlabelled := [image for image in list_dataset_images(path) if image not in labelled_paths]:
            print_warning(f"{path}: ignored {len(unlabelled)} of its images, which have no label file: {unlabelled[0]}")
    used_parameters = {*(_PROPOSER_PARAMETERS if labelled else ()), *(_SEGMENTER_PARAMETERS if segmented else ())}
    for name in sorted({*_PROPOSER_PARAMETERS, *_SEGMENTER_PARAMETERS} - used_parameters):
        if getattr(args, name, None) is not None:
            contents = "labelled objects" if labelled else "segmentations"
            raise ValueError(f"{options.format_flag(name)} has no effect on {args.data[0]}, which contains {contents}")
    if args.sequences:
        labelled = [replace(frame, in_sequence=True) for frame in labelled]
    return subsample_frames(labelled, args.every), subsample_frames(segmented, args.every)


def _evaluate_proposer(frames: list[LabelledFrame], args: argparse.Namespace, progress: Progress) -> dict[str, Any]:
    from ..offline.evaluation import summarise_sources
    from ..offline.evaluation.proposer_runs import score_proposer

    config = options.build_config(args, NodeConfig)
    limit_library_threads(config.threads)
    settings = config.get_proposer_settings()
    outcomes = score_proposer(frames, settings, config.use_depth, args.jobs, args.scheduler, progress.count_warning)
    scores = list(_skip_errors(outcomes, progress))
    sources = summarise_sources(scores)
    if config.use_depth:
        for source, summary in sources.items():
            summary["depth_frames"] = sum(frame.source == source and bool(frame.depth_path) for frame, _ in scores)
        for frame, _ in scores:
            if frame.depth_path is None:
                progress.count_warning("there is no depth file, so the evaluation used colour only")
    return {"parameters": {**settings, "use_depth": config.use_depth}, "sources": sources}


def _evaluate_segmenter(frames: list[SegmentedFrame], args: argparse.Namespace, progress: Progress) -> dict[str, Any]:
    from ..offline.evaluation.segmenter_runs import score_segmenter, summarise_splits

    config = options.build_segmentation_config(args)
    limit_library_threads(config.threads)
    scores = _skip_errors(score_segmenter(frames, asdict(config), args.jobs, args.scheduler), progress)
    return {"segmentation_parameters": asdict(config), "segmentations": summarise_splits(scores)}


def _skip_errors(
    outcomes: Iterable[tuple[Frame, Score | Exception]], progress: Progress
) -> Iterator[tuple[Frame, Score]]:
    for frame, outcome in outcomes:
        if isinstance(outcome, Exception):
            progress.skip(outcome, frame.path)
        else:
            progress.advance()
            yield frame, outcome


def _write_results(results: dict[str, Any], directory: Path) -> None:
    from ..offline.evaluation import report

    directory.mkdir()
    (directory / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    sources = results.get("sources", {})
    if any("curves" in summary for summary in sources.values()):
        report.plot_curves(sources, directory / "curves.png")
    if any("reliability" in summary for summary in sources.values()):
        report.plot_reliability(sources, directory / "reliability.png")
