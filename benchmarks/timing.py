"""Shared by the benchmarks: the input frames, the time unit U, and table output."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from skimage.segmentation import slic

from ddcrp_proposals_ros.core.arrays import Array
from ddcrp_proposals_ros.offline.io.sequences import ImageFrame, list_frames
from ddcrp_proposals_ros.offline.io.tables import format_table

DEFAULT_DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared/data"


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """Return an argument parser with the `--data` option."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--data", type=Path, default=DEFAULT_DATA_DIRECTORY, help="the directory that contains sequences/ and objects/"
    )
    return parser


def load_frames(data_directory: Path, name: str, count: int = 20) -> list[ImageFrame]:
    """Return evenly spaced frames of a sequence. No model was trained or tuned on redkitchen or tum_desk."""
    directory = data_directory / "sequences" / name
    frames = list_frames(directory, use_depth=(directory / "depth").is_dir())
    return frames[:: max(1, len(frames) // count)][:count]


def measure_median_time(
    function: Callable[..., Any], argument_tuples: Iterable[Sequence[Any]], repeats: int = 3
) -> float:
    """Return the median duration of `function(*arguments)` in seconds, after one warm-up call."""
    argument_tuples, durations = list(argument_tuples), []
    function(*argument_tuples[0])
    for arguments in argument_tuples * repeats:
        start_time = time.perf_counter()
        function(*arguments)
        durations.append(time.perf_counter() - start_time)
    return statistics.median(durations)


def measure_slic_time(rgb_images: Iterable[Array]) -> float:
    """Return U: the median duration of scikit-image's SLIC on these images, in seconds."""
    return measure_median_time(slic, [(rgb, 1000, 45) for rgb in rgb_images], repeats=1)


def format_milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:.1f}" if seconds < 1 else f"{1000 * seconds:.0f}"


def format_relative_time(seconds: float, slic_time: float) -> str:
    return f"U / {slic_time / seconds:.1f}" if seconds < slic_time else f"{seconds / slic_time:.1f} U"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(format_table(header, list(rows)), end="\n\n", flush=True)
