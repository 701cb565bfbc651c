"""The duration of each library call, relative to U: scikit-image's SLIC alone on the same 640x480 frames."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import cv2
import numpy as np
from timing import (
    create_parser,
    format_milliseconds,
    format_relative_time,
    load_frames,
    measure_median_time,
    measure_slic_time,
    print_table,
)

from ddcrp_proposals_ros import Proposer, Selection, segment
from ddcrp_proposals_ros.core.arrays import Array
from ddcrp_proposals_ros.core.tracking import Tracker

Inputs = Sequence[tuple[Any, ...]]
Case = tuple[str, Callable[..., Any], Inputs, str]  # name, function, argument tuples, target


def propose_with_boxes(proposer: Proposer, *inputs: Any) -> None:
    proposals = proposer.propose(*inputs)
    for index in proposals.objects:
        proposals.box_3d(index)


def get_mask(selection: Selection | None) -> Array | None:
    return None if selection is None else selection.mask


def generate_cases(color_inputs: Inputs, rgbd_inputs: Inputs) -> Iterator[Case]:
    proposer = Proposer()
    large_inputs = [(cv2.resize(rgb, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC),) for (rgb,) in color_inputs]
    yield "`default`", proposer.propose, color_inputs, "U / 10"
    yield "`paper`", Proposer("paper").propose, color_inputs, "U / 10"
    yield "`default`, RGB-D, every object's 3D box", partial(propose_with_boxes, proposer), rgbd_inputs, "U / 7"
    yield "`default`, 1920x1440", proposer.propose, large_inputs, "U / 7"
    if find_spec("transformers"):
        yield "`accurate`", Proposer("accurate").propose, color_inputs[::4], ""
    yield "`segment`, `rddcrp`", segment, color_inputs[::8], ""
    # Last, because `threads` also shrinks OpenCV's process-wide pool.
    yield "`default`, one thread", Proposer(threads=1).propose, color_inputs, "U / 6"


def measure_cases(color_inputs: Inputs, rgbd_inputs: Inputs) -> Iterator[list[object]]:
    """U is measured before and after each case, because the speed of a shared host drifts."""
    slic_images = [rgb for (rgb,) in color_inputs[::4]]
    slic_times = [measure_slic_time(slic_images)]
    for name, function, inputs, target in generate_cases(color_inputs, rgbd_inputs):
        duration = measure_median_time(function, inputs)
        cpu_start_time = time.process_time()
        for arguments in inputs:
            function(*arguments)
        cpu_time = (time.process_time() - cpu_start_time) / len(inputs)
        slic_times.append(measure_slic_time(slic_images))
        slic_time = statistics.mean(slic_times[-2:])
        durations = map(format_milliseconds, (duration, cpu_time, slic_time))
        yield [name, format_relative_time(duration, slic_time), target, *durations]


def measure_queries(rgbd_inputs: Inputs) -> Iterator[list[object]]:
    """Each query gets new proposals, so that it pays for everything that is computed on demand."""
    proposer, tracker = Proposer(), Tracker()
    queries: dict[str, tuple[Callable[[Any, Array], object], str]] = {
        "`select_by_point`": (
            lambda proposals, box: get_mask(proposals.select_by_point((box[:2] + box[2:]) // 2)),
            "0.1",
        ),
        "`select_by_box`": (lambda proposals, box: get_mask(proposals.select_by_box(box)), "0.1"),
        "the objects' attributes": (lambda proposals, _: proposals.compute_attributes(proposals.objects), ""),
        "`Tracker.update`": (lambda proposals, _: tracker.update(proposals), ""),
    }
    for name, (query, target) in queries.items():
        durations = []
        for inputs in rgbd_inputs:
            start_time = time.perf_counter()
            proposals = proposer.propose(*inputs)
            query_start_time = time.perf_counter()
            query(proposals, proposals.boxes[0])
            durations.append((query_start_time - start_time, time.perf_counter() - query_start_time))
        propose_time, query_time = np.median(durations, axis=0)
        yield [name, f"{query_time / propose_time:.2f}", target, format_milliseconds(query_time)]


def print_stage_durations(color_inputs: Inputs) -> None:
    for preset in ("default", "paper"):
        proposer = Proposer(preset)
        timings = [proposer.propose(*inputs).timings for inputs in color_inputs]
        medians = [statistics.median(timing[stage] for timing in timings) for stage in timings[0]]
        print_table(["ms", *timings[0]], [[f"`{preset}`", *map(format_milliseconds, medians)]])


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--frames", type=int, default=16, help="the number of frames from each of two sequences")
    args = parser.parse_args()
    rgbd_frames = load_frames(args.data, "tum_desk", args.frames)
    color_inputs = [(frame.rgb(),) for frame in load_frames(args.data, "redkitchen", args.frames) + rgbd_frames]
    rgbd_inputs = [frame.read_inputs() for frame in rgbd_frames]

    print_stage_durations(color_inputs)
    print_table(["RGB-D query", "fraction of `propose`", "target", "ms"], measure_queries(rgbd_inputs))
    print_table(["call", "time", "target", "ms", "CPU ms", "U, ms"], measure_cases(color_inputs, rgbd_inputs))


if __name__ == "__main__":
    main()
