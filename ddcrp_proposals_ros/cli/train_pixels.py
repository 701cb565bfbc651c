"""ddcrp train-pixels: fine-tune the pixel network on labelled or unlabelled frames."""

import argparse
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ..core.arrays import Array
from ..core.model_file import PIXEL_NETWORK_PRESET, read_model, write_model
from ..offline.datasets import LAYOUT_DESCRIPTION, LabelledFrame, read_dataset
from ..offline.io.outputs import stage_file
from ..offline.io.sequences import list_frames
from ..offline.training.sources import validate_source_names
from .options import add_overwrite_option, parse_positive_int
from .progress import Progress
from .train import add_partly_labelled_option

_STEP_COUNT = 500
_SAM_MODEL = "facebook/sam2.1-hiera-small"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", type=Path, nargs="+", metavar="DATA",
        help=f"Labelled frames ({LAYOUT_DESCRIPTION}), or a directory of unlabelled frames, which SAM labels.",
    )  # fmt: skip
    parser.add_argument(
        "--out", type=Path, required=True, metavar="MODEL.npz",
        help="The shipped model with the new network, for --model-file or for `ddcrp train --pixels`.",
    )  # fmt: skip
    parser.add_argument(
        "--steps", type=parse_positive_int, default=_STEP_COUNT, metavar="N", help=f"Optimiser steps. [{_STEP_COUNT}]"
    )
    parser.add_argument(
        "--sam", default=_SAM_MODEL, metavar="MODEL", help=f"A Hugging Face name or a directory. [{_SAM_MODEL}]"
    )
    parser.add_argument(
        "--from-scratch", action="store_true",
        help="Start from the encoder's ImageNet weights. The output is a network alone, for `ddcrp train --pixels`.",
    )  # fmt: skip
    add_partly_labelled_option(parser)
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> int:
    if missing := [name for name in ("torch", "timm", "onnx", "transformers") if not find_spec(name)]:
        raise ValueError(f"train-pixels needs the `train` extra: run `pip install {' '.join(missing)}`")
    # PyTorch and Numba are imported here, because they would delay --help.
    from ..core.learned.pixel_network import MODEL_KEY
    from ..offline.training.pixels.images import read_training_images
    from ..offline.training.pixels.trainer import train_network

    frames = [frame for path in args.data for frame in read_dataset(path, required=False) or list_frames(path)]
    validate_source_names(args.partly_labelled, [frame for frame in frames if isinstance(frame, LabelledFrame)])
    with stage_file(args.out, args.overwrite, args.data) as staged_path:
        with Progress(len(frames)) as progress:
            images = read_training_images(frames, args.partly_labelled, args.sam, progress)
        progress.require_frames(args.data[0])
        arrays: dict[str, Array] = {} if args.from_scratch else read_model("", "default", dict)
        initial_graph = arrays[MODEL_KEY].tobytes() if arrays else None
        with Progress(args.steps, "step") as step_progress:
            graph = train_network(images, initial_graph, args.steps, step_progress.advance)
        with staged_path.open("wb") as file:
            preset = "default" if arrays else PIXEL_NETWORK_PRESET
            write_model(file, preset, arrays | {MODEL_KEY: np.frombuffer(graph, np.uint8)})
    return progress.finish()
