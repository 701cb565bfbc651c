"""The time and the peak memory of each command on a small input and on one ten times as large.

Each case runs in a new process: a warm-up run, the small input, and then the large input. Times therefore exclude
start-up, and a ratio of 10 is linear growth. Peak memory includes the interpreter and the libraries.
"""

import contextlib
import io
import json
import multiprocessing
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import cv2
import numpy as np
from timing import create_parser, print_table

from ddcrp_proposals_ros.cli.main import COMMANDS
from ddcrp_proposals_ros.cli.main import main as run_ddcrp
from ddcrp_proposals_ros.offline.io.images import list_images, read_rgb, write_image
from ddcrp_proposals_ros.ros.isolation import isolate_dds

GROWTH_FACTOR = 10
HEADER = ["command", "input", "small, s", "large, s", "time ratio", "small, MB", "large, MB", "memory ratio"]


class Case(NamedTuple):
    command: str  # OUT stands for a new output path
    unit: str
    small_size: int
    create_input: Callable[[Path, int], list[str]]  # writes an input of a size to a directory; returns its arguments


def link_frames(sequence: Path, directory: Path, frame_count: int) -> list[str]:
    """Create a sequence directory with the first frames of `sequence`."""
    scene = directory / "scene"
    for subdirectory in filter(Path.is_dir, sequence.iterdir()):
        (scene / subdirectory.name).mkdir(parents=True)
        for path in list_images(subdirectory)[:frame_count]:
            (scene / subdirectory.name / path.name).symlink_to(path.resolve())
    for path in filter(Path.is_file, sequence.iterdir()):
        shutil.copy(path, scene)
    return [str(scene)]


def write_resized_image(image: Path, directory: Path, kilopixels: int) -> list[str]:
    rgb = read_rgb(image)
    scale = np.sqrt(1000 * kilopixels / rgb[..., 0].size)
    write_image(directory / "image.jpg", cv2.resize(rgb, None, fx=scale, fy=scale))
    return [str(directory / "image.jpg")]


def create_prompts(image: Path, directory: Path, prompt_count: int) -> list[str]:
    """Return the arguments for as many points as boxes."""
    corners = np.random.default_rng(0).integers(0, 380, (prompt_count // 2, 2))
    points = [f"--point={x + 50},{y + 50}" for x, y in corners]
    return [str(image), *points, *(f"--box={x},{y},{x + 100},{y + 100}" for x, y in corners)]


def write_coco_file(image: Path, directory: Path, annotation_count: int) -> list[str]:
    corners = np.random.default_rng(0).integers(0, 420, (annotation_count, 2)).tolist()
    annotations = [{"image_id": 1, "segmentation": [[x, y, x + 60, y, x + 30, y + 60]]} for x, y in corners]
    images = [{"id": 1, "file_name": image.name, "width": 640, "height": 480}]
    (directory / "coco.json").write_text(json.dumps({"images": images, "annotations": annotations}))
    return [str(directory / "coco.json"), "--images", str(image.parent)]


def create_cases(data_directory: Path, include_slow: bool) -> list[Case]:
    desk = data_directory / "sequences/tum_fr1_desk"
    image = list_images(desk / "rgb")[0]
    posed_frames = partial(link_frames, desk)
    labelled_frames = partial(link_frames, data_directory / "sequences/ycbv_bop_0052")
    resized_image = partial(write_resized_image, image)
    cases = [
        Case("propose --use-depth --out OUT --video OUT.mp4", "frames", 5, posed_frames),
        Case("propose --out OUT", "kilopixels", 1200, resized_image),
        Case("propose --out OUT", "prompts", 40, partial(create_prompts, image)),
        Case("scene --out OUT", "frames", 10, posed_frames),
        Case("segment --out OUT", "frames", 1, posed_frames),
        Case("segment --out OUT", "kilopixels", 1200, resized_image),
        Case("eval --use-depth", "frames", 3, labelled_frames),
        Case("eval", "COCO masks", 30, partial(write_coco_file, image)),
        Case("generate OUT", "scenes", 1, lambda directory, count: ["--count", str(count)]),
        Case("bag OUT --use-depth", "frames", 10, posed_frames),
        Case("play --wait 0 --rate 1000", "frames", 10, posed_frames),
        Case("train --preset paper --out OUT.npz", "frames", 2, labelled_frames),
    ]
    if include_slow:
        cases.append(Case("train --out OUT.npz", "frames", 2, labelled_frames))
        cases.append(Case("train-pixels --steps 10 --out OUT.npz", "frames", 2, labelled_frames))
    return cases


def measure_runs(argument_lists: Sequence[list[str]], clock: Callable[[], float]) -> list[tuple[float, float]]:
    """Run the commands in this process. Return each one's seconds, and the peak megabytes after it."""
    costs = []
    for arguments in argument_lists:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as stderr:
            start_time = clock()
            exit_status = run_ddcrp(arguments)
            seconds = clock() - start_time
        if exit_status:
            raise RuntimeError(stderr.getvalue())
        # Unlike VmHWM, the peak in rusage is inherited from the parent process.
        kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        costs.append((seconds, int(kilobytes) / 1024))
    return costs


def measure_case(case: Case, clock: Callable[[], float]) -> list[object]:
    sizes = case.small_size, case.small_size, GROWTH_FACTOR * case.small_size
    name, *options = case.command.split()
    with TemporaryDirectory() as root:
        argument_lists = []
        for index, size in enumerate(sizes):
            directory = Path(root, str(index))
            directory.mkdir()
            output_options = [option.replace("OUT", str(directory / "out")) for option in options]
            argument_lists.append([name, *case.create_input(directory, size), *output_options])
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
            _, small, large = executor.submit(measure_runs, argument_lists, clock).result()
    times = f"{small[0]:.2f}", f"{large[0]:.2f}", f"{large[0] / small[0]:.1f}"
    megabytes = f"{small[1]:.0f}", f"{large[1]:.0f}", f"{large[1] / small[1]:.2f}"
    return [name, f"{sizes[1]} and {sizes[2]} {case.unit}", *times, *megabytes]


def measure_process_time(*arguments: str) -> float:
    """Return the shorter duration of two runs of the interpreter with `arguments`, in seconds."""
    durations = []
    for _ in range(2):
        start_time = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def print_help_times(commands: Sequence[str]) -> None:
    reference_time = measure_process_time("-c", "import numpy, cv2")
    durations = [measure_process_time("-m", "ddcrp_proposals_ros.cli", command, "--help") for command in commands]
    rows = [[name, f"{seconds:.2f}", f"{seconds / reference_time:.1f}"] for name, seconds in zip(commands, durations)]
    print_table(["command", "--help, s", "relative to `import numpy, cv2`"], rows)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("commands", nargs="*", default=list(COMMANDS), help="the commands to measure [all]")
    parser.add_argument("--slow", action="store_true", help="also train the default preset and a pixel network")
    parser.add_argument("--cpu-time", action="store_true", help="measure CPU time, for a machine that is not idle")
    args = parser.parse_args()
    isolate_dds()
    clock = time.process_time if args.cpu_time else time.perf_counter
    cases = [case for case in create_cases(args.data, args.slow) if case.command.split()[0] in args.commands]
    print_table(HEADER, [measure_case(case, clock) for case in cases])
    print_help_times(args.commands)


if __name__ == "__main__":
    main()
