"""The time per frame of `ddcrp bag` relative to `propose`, and its peak memory on a bag ten times as long.

With depth, the time of `propose` includes the 3D box of every object.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from timing import create_parser, measure_median_time, print_table

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.offline.bags.playlists import create_directory_playlist
from ddcrp_proposals_ros.offline.bags.selection import FULL_RANGE
from ddcrp_proposals_ros.offline.bags.writer import open_bag_writer
from ddcrp_proposals_ros.offline.io.sequences import ImageFrame, list_frames

HEADER = ["input", "propose, ms", "bag, ms", "ratio", "start-up, s", "peak MB", "peak MB, ten times as long"]
CASES = [
    ("redkitchen", "colour", []),
    ("tum_desk", "RGB-D", ["--use-depth"]),
    ("tum_fr1_desk", "RGB-D and scene map", ["--fixed-frame", "world"]),
]
# The child prints its own peak memory, because the value in its rusage is inherited from this process.
CHILD_PROGRAM = """
import re, sys
from ddcrp_proposals_ros.cli.main import main
exit_status = main(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
sys.exit(exit_status)
"""


class RunCost(NamedTuple):
    seconds: float
    megabytes: float


def write_bag(frames: Sequence[ImageFrame], frame_count: int, directory: Path) -> Path:
    """Write `frame_count` raw frames at 30 Hz, repeating `frames` as needed."""
    playlist = create_directory_playlist(list(islice(cycle(frames), frame_count)), 30.0, FULL_RANGE)
    with open_bag_writer(directory, playlist.topics, {}) as write:
        for record in playlist.read_records(lambda error: sys.exit(str(error))):
            write(record.topic, record.time, record.data)
    return directory


def run_bag_command(bag_path: Path, *options: str) -> RunCost:
    command = [sys.executable, "-c", CHILD_PROGRAM, "bag", str(bag_path), f"{bag_path}-out", "--overwrite", *options]
    start_time = time.perf_counter()
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return RunCost(time.perf_counter() - start_time, int(output.split()[-1]) / 1024)


def measure_run(frames: Sequence[ImageFrame], bag_paths: Sequence[Path], *options: str) -> list[float]:
    """The time per frame is the difference between the long and the short run, which excludes start-up."""
    proposer, inputs = Proposer(), [frame.read_inputs() for frame in frames]

    def propose(*arguments: Any) -> None:
        proposals = proposer.propose(*arguments)
        for index in proposals.objects if proposals.frame.depth is not None else []:
            proposals.box_3d(index)

    initial_propose_time = measure_median_time(propose, inputs, repeats=1)
    short_run, long_run = (run_bag_command(path, *options) for path in bag_paths)
    propose_time = (initial_propose_time + measure_median_time(propose, inputs, repeats=1)) / 2
    frame_time = (long_run.seconds - short_run.seconds) / (9 * len(frames))
    startup_time = short_run.seconds - len(frames) * frame_time
    times = [1000 * propose_time, 1000 * frame_time, frame_time / propose_time, startup_time]
    return [*times, short_run.megabytes, long_run.megabytes]


def measure_sequences(data_directory: Path, frame_count: int, repeats: int, jobs: int) -> Iterator[list[object]]:
    for name, description, mode_options in CASES:
        frames = list_frames(data_directory / "sequences" / name, use_depth=bool(mode_options))[:frame_count]
        options = *mode_options, "--jobs", str(jobs)
        with TemporaryDirectory() as directory:
            counts = len(frames), 10 * len(frames)
            bag_paths = [write_bag(frames, count, Path(directory, str(count))) for count in counts]
            run_bag_command(bag_paths[0], *options)  # fills the kernel cache
            medians = map(statistics.median, zip(*(measure_run(frames, bag_paths, *options) for _ in range(repeats))))
            cells = (f"{median:.{digits}f}" for median, digits in zip(medians, (1, 1, 2, 1, 0, 0)))
            yield [f"{name}, {description}", *cells]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--frames", type=int, default=15, help="the number of frames in the short bag")
    parser.add_argument("--repeats", type=int, default=1, help="the number of runs to take the median of")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    print_table(HEADER, measure_sequences(args.data, args.frames, args.repeats, args.jobs))


if __name__ == "__main__":
    main()
