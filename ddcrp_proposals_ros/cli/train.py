"""ddcrp train: fit a preset's model to labelled frames."""

import argparse
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.config import Config
from ..core.model_file import PIXEL_NETWORK_PRESET, read_model, write_model
from ..core.threads import limit_library_threads
from ..offline.datasets import LAYOUT_DESCRIPTION, read_dataset
from ..offline.io.outputs import stage_file
from ..offline.training.sources import (
    MAX_VIEWS_PER_FRAME,
    PARTLY_LABELLED_PATTERNS,
    VIEWS_PER_SOURCE,
    read_background_polygons,
    validate_source_names,
)
from .options import add_overwrite_option, add_parameter_options, build_config, parse_positive_float
from .progress import Progress

if TYPE_CHECKING:
    from ..core.learned.pixel_network import PixelNetwork


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, nargs="+", metavar="DATA", help=f"Labelled frames: {LAYOUT_DESCRIPTION}.")
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL.npz", help="The model file to write.")
    add_partly_labelled_option(parser)
    parser.add_argument(
        "--views", type=parse_positive_float, default=VIEWS_PER_SOURCE, metavar="N",
        help=f"Approximate augmented views per source, 1 to {MAX_VIEWS_PER_FRAME} per frame. [{VIEWS_PER_SOURCE}]",
    )  # fmt: skip
    parser.add_argument(
        "--background", type=Path, metavar="JSON", help="Background polygons for partly labelled sources."
    )
    parser.add_argument(
        "--held-out", nargs="+", default=[], metavar="SOURCE",
        help="For each source, also write MODEL-SOURCE.npz, which is trained without it, for evaluation.",
    )  # fmt: skip
    parser.add_argument(
        "--pixels", type=Path, metavar="NPZ",
        help="A pixel network from `ddcrp train-pixels`, or a model file. Train it without the held-out sources.",
    )  # fmt: skip
    add_overwrite_option(parser)
    add_parameter_options(parser)


def add_partly_labelled_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--partly-labelled", action="append", default=[], metavar="SOURCE",
        help=f"A source whose unlabelled pixels may be objects. Implied for {', '.join(PARTLY_LABELLED_PATTERNS)}.",
    )  # fmt: skip


def run(args: argparse.Namespace) -> int:
    from ..offline.training.training_set import TrainingSet  # imports Numba and scikit-learn, which would delay --help

    if args.model_file:
        raise ValueError("--model-file does not apply to train, which starts from random weights and writes to --out")
    config = build_config(args, Config)
    limit_library_threads(config.threads)
    frames = [frame for path in args.data for frame in read_dataset(path)]
    polygons = read_background_polygons(args.background) if args.background else {}
    validate_source_names([*args.partly_labelled, *args.held_out], frames)
    if args.held_out and len({frame.source for frame in frames}) == 1:
        raise ValueError(f"--held-out needs at least two sources, but the data contains only '{frames[0].source}'")
    pixel_network = _read_pixel_network(args.pixels, config)
    output_paths = {None: args.out} | {name: args.out.with_stem(f"{args.out.stem}-{name}") for name in args.held_out}
    input_paths = [*args.data, args.pixels] if args.pixels else args.data
    with ExitStack() as outer_stack:
        # Validate and stage all outputs before training, but commit each as soon as its model is fitted.
        stacks = {source: outer_stack.enter_context(ExitStack()) for source in output_paths}
        staged_paths = {
            source: stack.enter_context(stage_file(output_paths[source], args.overwrite, input_paths))
            for source, stack in stacks.items()
        }
        with Progress(len(frames)) as progress, progress.report_compilation():
            training_set = TrainingSet(
                frames, config, args.partly_labelled, polygons, args.views, pixel_network, progress
            )
        progress.require_frames(args.data[0])
        for source, stack in stacks.items():
            arrays = training_set.fit_model(source, partial(print, f"{output_paths[source].name}:", file=sys.stderr))
            with stack, staged_paths[source].open("wb") as file:
                write_model(file, config.preset, arrays)
    return progress.finish()


def _read_pixel_network(path: Path | None, config: Config) -> "PixelNetwork | None":
    """Return the network in `path`, by default that of the packaged model, or None for preset "paper"."""
    from ..core.learned.pixel_network import load_pixel_network

    if config.preset != "paper":
        return read_model(str(path or ""), PIXEL_NETWORK_PRESET if path else config.preset, load_pixel_network)
    if path:
        raise ValueError("--pixels does not apply to preset 'paper'")
    return None
