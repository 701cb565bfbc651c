"""`ddcrp generate`: labelled RGB-D scenes for training."""

import argparse
from pathlib import Path

from ..offline.io.output_formats import GENERATED_SCENES
from ..offline.io.outputs import stage_directory
from .options import add_overwrite_option
from .progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", type=Path, metavar="OUT", help="The dataset directory; it gets one directory per scene.")
    parser.add_argument("--count", type=int, default=600, metavar="N", help="The number of scenes. [600]")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="The random seed. [0]")
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> int:
    from ..offline.scenes import write_generated_scene  # --help does not need Numba

    if args.count < 1:
        raise ValueError(f"--count must be 1 or more, not {args.count}")
    if args.seed < 0:
        raise ValueError(f"--seed must be 0 or more, not {args.seed}")
    with stage_directory(args.out, args.overwrite, (), GENERATED_SCENES) as directory, Progress(args.count) as progress:
        for index in range(args.count):
            write_generated_scene(directory, index, args.seed)
            progress.advance()
    return progress.finish()
