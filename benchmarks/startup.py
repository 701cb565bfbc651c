"""Start-up time with an empty kernel cache and with a full one, optionally side by side with another checkout."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import create_parser, load_frames, print_table

from ddcrp_proposals_ros.ros.isolation import isolate_dds

PROBE_SCRIPT = Path(__file__).with_name("startup_probe.py")


def run_command(command: list[str | Path], cache_directory: Path) -> str:
    """Return the command's output. Its environment is minimal, because two checkouts may have different ROS builds."""
    environment = {
        name: value for name, value in os.environ.items() if name in ("PATH", "HOME") or name.startswith("ROS_")
    }
    environment.pop("ROS_DISTRO", None)
    environment["NUMBA_CACHE_DIR"] = str(cache_directory)
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(f"{command[0]} exited with status {result.returncode}:\n{result.stderr}")
    return result.stdout


def measure_node_startup(bin_directory: Path, image_path: Path, cache_directory: Path) -> float:
    return float(run_command([bin_directory / "python", PROBE_SCRIPT, image_path], cache_directory).split()[-1])


def measure_command_startup(bin_directory: Path, image_path: Path, cache_directory: Path) -> float:
    start_time = time.perf_counter()
    run_command([bin_directory / "ddcrp", "propose", image_path], cache_directory)
    return time.perf_counter() - start_time


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--baseline", type=Path, help="another checkout with a .venv")
    parser.add_argument("--repeats", type=int, default=5, help="the number of starts with a full cache")
    args = parser.parse_args()
    isolate_dds()
    image_path = load_frames(args.data, "redkitchen", 1)[0].path
    bin_directories = [Path(sys.executable).parent, *([args.baseline.resolve() / ".venv/bin"] if args.baseline else [])]
    cases = (
        ("node to first detections, first start", measure_node_startup, 1),
        ("node to first detections, later starts", measure_node_startup, args.repeats),
        ("`ddcrp propose` on one image, later starts", measure_command_startup, args.repeats),
    )
    rows = []
    with TemporaryDirectory() as cache_root:
        checkouts = [(path, image_path, Path(cache_root, str(index))) for index, path in enumerate(bin_directories)]
        for name, measure_startup, repeats in cases:
            # The checkouts alternate, so that a change in the host's load affects both.
            runs = [[measure_startup(*checkout) for checkout in checkouts] for _ in range(repeats)]
            medians = [statistics.median(durations) for durations in zip(*runs)]
            cells = [
                f"{median:.1f}" + (f" ({min(durations):.1f} to {max(durations):.1f})" if repeats > 1 else "")
                for median, durations in zip(medians, zip(*runs))
            ]
            rows.append([name, *cells, *([f"{medians[0] / medians[1]:.2f}"] if args.baseline else [])])
    print_table(["start-up", "seconds", *(["baseline", "ratio"] if args.baseline else [])], rows)


if __name__ == "__main__":
    main()
