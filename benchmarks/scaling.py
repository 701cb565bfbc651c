"""How the time and peak memory of `propose` and of a selection grow with the input, and on worst-case images."""

import time
import tracemalloc
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from timing import create_parser, load_frames, print_table

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.core.arrays import Array
from ddcrp_proposals_ros.core.config import Config

HEADER = ["`default`: time", "memory", "selection: time", "memory", "`paper`: time", "memory"]


def measure_cost(preset: str, images: list[Array], **settings: Any) -> Array:
    """Return the median seconds and peak allocated bytes of `propose`, then those of `select_by_box`.

    The peak covers NumPy's and Numba's arrays, but not ONNX Runtime's buffers.
    """
    proposer = Proposer(preset, **settings)
    height, width = images[0].shape[:2]
    box = (width // 3, height // 3, width // 2, height // 2)
    durations = []
    for rgb in [images[0], *images, *images]:
        start_time = time.perf_counter()
        proposals = proposer.propose(rgb)
        selection_start_time = time.perf_counter()
        proposals.select_by_box(box)
        durations.append((selection_start_time - start_time, time.perf_counter() - selection_start_time))
    propose_time, selection_time = np.median(durations[1:], axis=0)

    tracemalloc.start()
    proposals = proposer.propose(images[0])
    retained_bytes, propose_bytes = tracemalloc.get_traced_memory()
    tracemalloc.reset_peak()
    proposals.select_by_box(box)
    selection_bytes = tracemalloc.get_traced_memory()[1] - retained_bytes
    tracemalloc.stop()
    return np.array([propose_time, propose_bytes, selection_time, selection_bytes])


def generate_cases(preset: str, images: list[Array]) -> Iterator[tuple[str, list[Array], dict[str, Any]]]:
    config = Config.from_settings(preset=preset)
    large_images = [cv2.resize(rgb, None, fx=10**0.5, fy=10**0.5, interpolation=cv2.INTER_CUBIC) for rgb in images]
    sample_parameter = "samples" if preset == "paper" else "chains"
    yield "10 times the pixels", large_images, {}
    yield "10 times the `working_pixels`", large_images, {"working_pixels": large_images[0].size // 3}
    yield "10 times the superpixels", images, {"superpixels": 10 * config.superpixels}
    yield "10 times the samples", images, {sample_parameter: 10 * getattr(config, sample_parameter)}
    yield "a uniform image", [np.full_like(images[0], 200)], {}
    yield "random noise", [np.random.default_rng(0).integers(0, 256, images[0].shape, np.uint8)], {}


def main() -> None:
    args = create_parser(__doc__).parse_args()
    images = [frame.rgb() for name in ("redkitchen", "tum_desk") for frame in load_frames(args.data, name, 2)]
    rows: dict[str, list[str]] = {}
    for preset, column_count in (("default", 4), ("paper", 2)):
        baseline = measure_cost(preset, images)[:column_count]
        for seconds, byte_count in baseline.reshape(-1, 2):
            rows.setdefault("640x480", []).extend([f"{1000 * seconds:.1f} ms", f"{byte_count / 1e6:.1f} MB"])
        for name, case_images, settings in generate_cases(preset, images):
            ratios = measure_cost(preset, case_images, **settings)[:column_count] / baseline
            rows.setdefault(name, []).extend(f"{ratio:.1f}x" for ratio in ratios)
    print_table(["input", *HEADER], ([name, *cells] for name, cells in rows.items()))


if __name__ == "__main__":
    main()
