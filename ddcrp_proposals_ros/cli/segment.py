"""`ddcrp segment`: label images, overlays and boundary maps."""

import argparse
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.overlays import draw_labels
from ..core.segmentation.config import SegmentationConfig
from ..core.threads import limit_library_threads
from ..offline.io.images import write_image
from ..offline.io.output_formats import SEGMENTATIONS
from ..offline.io.outputs import stage_directory
from ..offline.io.sequences import get_output_names, list_frames
from ..offline.parallel import get_worker_settings, map_loaded
from . import options
from .progress import Progress, print_warning


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="An image, or a directory of images.")
    parser.add_argument("--out", type=Path, metavar="DIR", help="Write labels/, overlays/ and boundaries/ here.")
    options.add_overwrite_option(parser)
    options.add_job_options(parser)
    options.add_parameter_file_option(parser)
    options.add_config_options(parser, SegmentationConfig)


def run(args: argparse.Namespace) -> int:
    config, frames = options.build_segmentation_config(args), list_frames(args.input, warn=print_warning)
    limit_library_threads(config.threads)
    segment_image = partial(_segment_image, **get_worker_settings(asdict(config), args.jobs, args.scheduler))
    outcomes = map_loaded(segment_image, frames, lambda frame: (frame.rgb(),), args.jobs, args.scheduler)
    inputs = [path for path in (args.input, args.params_file) if path]
    with (
        stage_directory(args.out, args.overwrite, inputs, SEGMENTATIONS) if args.out else nullcontext() as directory,
        Progress(len(frames)) as progress,
        progress.report_compilation(),
    ):
        for (frame, images), name in zip(outcomes, get_output_names(frames)):
            if isinstance(images, Exception):
                progress.skip(images, frame.path)
                continue
            if directory:
                _write_images(images, directory, name)
            progress.print(f"{frame.path.name}: {images['labels'].max() + 1} regions")
            progress.advance()
        progress.require_frames(args.input)
    return progress.finish()


def _segment_image(rgb: Array, **settings: Any) -> dict[str, Array]:
    """Return the output images by subdirectory name."""
    from ..core.segmentation.segmenter import sample_segmentations  # --help does not need Numba

    segmentations = sample_segmentations(rgb, **settings)
    return {
        "labels": segmentations.labels.astype(np.uint16),
        "overlays": draw_labels(rgb, segmentations.labels + 1),
        "boundaries": np.round(255 * segmentations.boundary_probability()).astype(np.uint8),
    }


def _write_images(images: Mapping[str, Array], directory: Path, name: str) -> None:
    for subdirectory, image in images.items():
        (directory / subdirectory).mkdir(parents=True, exist_ok=True)
        write_image(directory / subdirectory / f"{name}.png", image)
