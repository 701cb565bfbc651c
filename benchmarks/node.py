"""The installed node, measured from another process over DDS: latency, memory, idle CPU, and the client's CPU time."""

import contextlib
import itertools
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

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

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.core.threads import limit_library_threads
from ddcrp_proposals_ros.offline.io.sequences import ImageFrame
from ddcrp_proposals_ros.ros.allocator import retain_freed_memory
from ddcrp_proposals_ros.ros.client import ProposalsClient, ReceivedProposals
from ddcrp_proposals_ros.ros.isolation import isolate_dds

sys.path.append(str(Path(__file__).parents[1] / "test"))
from support.ros_graph import OPTICAL_FRAME, CameraPublisher, NodeProcess, OutputRecorder, PeerNode, RosProcess

CAMERA_PERIOD = 1 / 30
WARM_UP_FRAME_COUNT = 10
MAPPING = {"use_depth": True, "fixed_frame": "world"}
TOPICS_3D = "objects_3d", "support_plane", "scene"

Row = tuple[str, str, str]  # name, measured value and target


class Benchmark:
    """One node process, reconfigured for each measurement, and a camera that cycles through `frames`."""

    def __init__(self, node: NodeProcess, camera: CameraPublisher, frames: Sequence[SimpleNamespace]) -> None:
        self.node, self._camera = node, camera
        self._frames = itertools.cycle([*frames, *frames[-2:0:-1]])  # back and forth, so the pose is continuous
        self._parameters: dict[str, Any] = {}

    def publish_frame(self) -> int:
        frame, stamp = next(self._frames), time.time_ns()
        if not self._parameters.get("use_depth"):
            return self._camera.publish_color(frame.rgb, stamp)
        if self._parameters.get("fixed_frame"):
            self._camera.publish_transform("world", OPTICAL_FRAME, frame.camera_pose, stamp)
        return self._camera.publish_rgbd(frame, stamp)

    @contextlib.contextmanager
    def subscribe(self, *topics: str, **parameters: Any) -> Iterator[OutputRecorder]:
        """Yield a recorder of `topics` (default: every per-frame topic) on the warmed-up node."""
        self._parameters = parameters
        self.node.restart(**parameters)
        with OutputRecorder(self.node, *topics) as recorder:
            for _ in range(WARM_UP_FRAME_COUNT):
                recorder.wait_for_frame(self.publish_frame, topics=get_per_frame_topics(recorder))
            yield recorder

    def measure_latencies(self, count: int, *topics: str, **parameters: Any) -> list[float]:
        """Return the seconds from publishing each of `count` frames to receiving `topics`."""
        with self.subscribe(*topics, **parameters) as recorder:
            return [self._measure_round_trip(recorder) for _ in range(count)]

    def measure_memory(self, count: int, *topics: str, **parameters: Any) -> list[tuple[float, float]]:
        """Return `read_memory` at ten regular intervals over `count` frames at 30 Hz."""
        with self.subscribe(*topics, **parameters) as recorder:
            samples = []
            for _ in range(10):
                self._stream(count // 10, self.publish_frame, recorder.frames.clear)
                samples.append(read_memory(self.node))
            return samples

    def measure_idle_cpu(self, duration: float = 4.0, **parameters: Any) -> tuple[float, float, float]:
        """Return the fractions of a core without subscribers: at 30 Hz, for a bare receiver at 30 Hz, and paused."""
        with self.subscribe("detections", **parameters):
            pass
        with RosProcess(self.node.peer, Path(__file__).with_name("bare_receiver.py"), "bench") as receiver:
            receiver.wait_for_log("subscribed")
            self._stream(30, self.publish_frame)
            fractions = self._measure_cpu([self.node, receiver], duration, self.publish_frame)
        return fractions[0], fractions[1], self._measure_cpu([self.node], duration / 2, lambda: None)[0]

    def measure_client_time(self, count: int = 20, depth: bool = False) -> float:
        """Return the median CPU seconds that a client needs to receive a frame and read its best mask or points."""
        result_sizes: list[int] = []

        def on_proposals(proposals: ReceivedProposals) -> None:
            result_sizes.append(len(proposals.points(0) if depth else proposals.mask(0)))

        self._parameters, peer, cpu_times = {"use_depth": depth}, self.node.peer, []
        self.node.restart(**self._parameters)
        client = ProposalsClient(peer.node, on_proposals, self.node.name, depth=depth)
        peer.wait_until(lambda: result_sizes, self.publish_frame, period=0.5)
        for _ in range(count):
            result_sizes.clear()
            self.publish_frame()
            cpu_start_time = time.thread_time()
            peer.wait_until(lambda: result_sizes)
            cpu_times.append(time.thread_time() - cpu_start_time)
        client.close()
        return statistics.median(cpu_times)

    def _measure_round_trip(self, recorder: OutputRecorder) -> float:
        recorder.frames.clear()
        expected_topics = get_per_frame_topics(recorder)
        start_time, stamp = time.perf_counter(), self.publish_frame()
        recorder.peer.wait_until(lambda: expected_topics <= recorder.frames[stamp].keys())
        duration = time.perf_counter() - start_time
        recorder.peer.spin_for(0.01)  # lets the node finish the frame's remaining topics
        return duration

    def _measure_cpu(self, processes: Sequence[RosProcess], duration: float, action: Callable[[], Any]) -> list[float]:
        start_time, cpu_start_times = time.perf_counter(), np.array([read_cpu_time(entry) for entry in processes])
        self._stream(round(duration / CAMERA_PERIOD), action)
        cpu_times = np.array([read_cpu_time(entry) for entry in processes]) - cpu_start_times
        return (cpu_times / (time.perf_counter() - start_time)).tolist()

    def _stream(self, count: int, *actions: Callable[[], Any]) -> None:
        start_time = time.perf_counter()
        for index in range(1, count + 1):
            for action in actions:
                action()
            self.node.peer.executor.spin_once(0)
            self.node.peer.spin_for(start_time + index * CAMERA_PERIOD - time.perf_counter())


@contextlib.contextmanager
def start_benchmark(peer: PeerNode, frames: Sequence[SimpleNamespace]) -> Iterator[Benchmark]:
    with NodeProcess(peer, "bench", autostart=False) as node, CameraPublisher(node) as camera:
        yield Benchmark(node, camera, frames)


def get_per_frame_topics(recorder: OutputRecorder) -> set[str]:
    """A frame may have no plane, the scene's rate is limited, and selections need a prompt."""
    return set(recorder.topics) - {"support_plane", "scene", "scene_points", "selections"}


def read_cpu_time(process: RosProcess) -> float:
    """Return the CPU seconds of all threads, through the process's POSIX CPU clock."""
    return time.clock_gettime(~process.process.pid << 3 | 2)


def read_memory(process: RosProcess) -> tuple[float, float]:
    """Return the resident megabytes, and the part that is mapped from files, which the kernel can reclaim."""
    status = Path(f"/proc/{process.process.pid}/status").read_text()
    resident, file_backed = (int(value) * 1024 / 1e6 for value in re.findall(r"(?:VmRSS|RssFile):\s+(\d+)", status))
    return resident, file_backed


def read_frames(frames: Sequence[ImageFrame]) -> list[SimpleNamespace]:
    return [
        SimpleNamespace(
            rgb=frame.rgb(), depth=frame.read_depth(), intrinsics=frame.intrinsics, camera_pose=frame.camera_pose
        )
        for frame in frames
    ]


def measure_propose_time(frames: Sequence[SimpleNamespace], use_depth: bool) -> float:
    """Return the median seconds of `propose` in this process, with the node's default settings."""
    inputs = [(frame.rgb, frame.depth, frame.intrinsics) if use_depth else (frame.rgb,) for frame in frames]
    return measure_median_time(Proposer().propose, inputs, repeats=1)


def measure_latency_rows(benchmark: Benchmark, frames: Sequence[SimpleNamespace], slic_time: float) -> Iterator[Row]:
    for name, topics, parameters, target in (
        ("image to ~/detections", ("detections",), {}, "U / 6"),
        ("RGB-D with fixed_frame to the 3D boxes and ~/scene", TOPICS_3D, MAPPING, "U / 4"),
        (
            "the same with ~/points, ~/markers and ~/scene_points",
            (*TOPICS_3D, "points", "markers", "scene_points"),
            MAPPING,
            "U / 4",
        ),
        ("RGB-D with fixed_frame to every per-frame topic", (), MAPPING, ""),
    ):
        median, p95 = np.percentile(benchmark.measure_latencies(80, *topics, **parameters), (50, 95))
        overhead = median - measure_propose_time(frames, bool(parameters))
        measured = "{}: {} ms, of which {} outside propose; 95th percentile {}".format(
            format_relative_time(median, slic_time), *map(format_milliseconds, (median, overhead, p95))
        )
        yield name, measured, target


def measure_memory_rows(peer: PeerNode, frames: Sequence[SimpleNamespace], frame_count: int) -> Iterator[Row]:
    """Each case has its own process, because the heap keeps the size that an earlier case needed."""
    for name, topics, parameters in (
        ("colour to ~/detections", ("detections",), {}),
        ("the same with selection", ("detections", "selections"), {}),
        ("RGB-D with fixed_frame to the 3D boxes and ~/scene", TOPICS_3D, MAPPING),
        ("the same with selection", (*TOPICS_3D, "selections"), MAPPING),
        ("every per-frame topic", (), MAPPING),
    ):
        with start_benchmark(peer, frames) as benchmark:
            samples = benchmark.measure_memory(frame_count, *topics, **parameters)
        megabytes = "{:.0f} and {:.0f} MB, of which {:.0f} MB file-backed".format(samples[4][0], *samples[-1])
        yield f"resident memory, {name}, mid-run and end", megabytes, "350 MB"


def measure_cpu_rows(benchmark: Benchmark) -> Iterator[Row]:
    for name, use_depth in (("colour", False), ("RGB-D", True)):
        node_cpu, receiver_cpu, paused_cpu = benchmark.measure_idle_cpu(use_depth=use_depth)
        excess = f"{node_cpu - receiver_cpu:.1%} ({node_cpu:.1%} - {receiver_cpu:.1%})"
        yield f"CPU without subscribers beyond a bare receiver, {name}", excess, "2%"
    yield "CPU with the camera paused", f"{paused_cpu:.1%}", "2%"
    client_times = (format_milliseconds(benchmark.measure_client_time(depth=depth)) for depth in (False, True))
    yield "client CPU time, colour and RGB-D", "{} and {} ms".format(*client_times), ""


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--memory-frames", type=int, default=200, help="frames per memory measurement")
    parser.add_argument("--sequence", default="tum_fr1_desk", help="a posed RGB-D sequence in DATA/sequences")
    args = parser.parse_args()
    isolate_dds()
    frames = read_frames(load_frames(args.data, args.sequence, 40))
    slic_time = measure_slic_time(frame.rgb for frame in frames[::4])
    retain_freed_memory()  # as in the node, so that `propose` takes the same time here
    limit_library_threads(1)
    with PeerNode() as peer:
        with start_benchmark(peer, frames) as benchmark:
            rows = [*measure_latency_rows(benchmark, frames, slic_time), *measure_cpu_rows(benchmark)]
        rows += measure_memory_rows(peer, frames, args.memory_frames)
    print_table([f"node (U = {format_milliseconds(slic_time)} ms)", "measured", "target"], rows)


if __name__ == "__main__":
    main()
