"""Colour-depth synchronisation and the frame history, on a simulated monotonic clock."""

from itertools import pairwise
from types import SimpleNamespace

import pytest

from ddcrp_proposals_ros.ros.runtime import synchronizer as synchronizer_module
from ddcrp_proposals_ros.ros.runtime.synchronizer import FrameSynchronizer, ReceivedMessage, Requirement

SECOND = 10**9
TOLERANCE = 0.02


class Simulation:
    """Delivers messages at given times, and takes a frame whenever one is ready, as an idle frame thread does."""

    def __init__(self):
        self.now = 0.0
        self.synchronizer = FrameSynchronizer()
        self.requirements = [Requirement(lambda frame: frame.depth is not None)]
        self.taken = []  # time, colour index, depth index or None

    def run(self, events, size=1):
        for self.now, stream, index, stamp in sorted(events):
            message = ReceivedMessage(SimpleNamespace(index=index, data=range(size)), stamp, self.now, 0)
            add_message = self.synchronizer.add_image if stream == "color" else self.synchronizer.add_depth
            add_message(message, TOLERANCE)
            if frame := self.synchronizer.take_frame(self.requirements)[0]:
                self.taken.append((self.now, frame.image.message.index, frame.depth and frame.depth.message.index))


@pytest.fixture
def simulation(monkeypatch):
    simulation = Simulation()
    monkeypatch.setattr(synchronizer_module, "time", SimpleNamespace(monotonic=lambda: simulation.now))
    return simulation


def create_events(stream, indices, rate=30, delay=0.0, is_stamped=True):
    return [(index / rate + delay, stream, index, (SECOND + index * SECOND // rate) * is_stamped) for index in indices]


@pytest.mark.parametrize("rate", [0.2, 1, 30, 90])
@pytest.mark.parametrize("delay", [-1.0, -0.7, -0.002, 0.002, 0.7, 1.0])
def test_every_frame_is_paired_for_delays_up_to_one_second(simulation, rate, delay):
    indices = range(200)
    simulation.run(create_events("color", indices, rate) + create_events("depth", indices, rate, delay))
    assert [(color, depth) for _, color, depth in simulation.taken] == [(index, index) for index in indices]


def test_late_depth_at_a_lower_rate_is_paired(simulation):
    simulation.run(create_events("color", range(300)) + create_events("depth", range(0, 300, 15), delay=0.9))
    assert [(color, depth) for _, color, depth in simulation.taken] == [(index, index) for index in range(0, 300, 15)]


def test_depth_beyond_the_limit_stalls_color_only_once(simulation):
    simulation.run(create_events("color", range(300)) + create_events("depth", range(240), delay=2.0))
    times = [time for time, _, _ in simulation.taken]
    assert times[0] < 1.5
    assert max(later - earlier for earlier, later in pairwise(times)) < 0.11
    assert simulation.synchronizer.depth_lag == pytest.approx(2.0, abs=0.05)


@pytest.mark.parametrize("delay", [0.01, 0.7])
def test_pairing_resumes_after_a_depth_outage(simulation, delay):
    simulation.run(
        create_events("color", range(300)) + create_events("depth", [*range(30), *range(150, 300)], delay=delay)
    )
    colors = [color for _, color, _ in simulation.taken]
    assert colors == sorted(colors)
    assert any(depth is None for _, _, depth in simulation.taken)
    assert all(color == depth for _, color, depth in simulation.taken if color > 180)


@pytest.mark.parametrize("delay", [-0.002, 0.002])
@pytest.mark.parametrize(("rate", "is_stamped"), [(60, True), (30, False)])
@pytest.mark.parametrize("lossy_stream", ["color", "depth"])
def test_lost_message_does_not_shift_later_pairs(simulation, delay, rate, is_stamped, lossy_stream):
    indices = {stream: [i for i in range(60) if (stream, i) != (lossy_stream, 10)] for stream in ("color", "depth")}
    simulation.run(
        create_events("color", indices["color"], rate, 0.0, is_stamped)
        + create_events("depth", indices["depth"], rate, delay, is_stamped)
    )
    assert [(color, depth) for _, color, depth in simulation.taken if color > 12] == [(i, i) for i in range(13, 60)]


@pytest.mark.parametrize(
    ("keeps_history", "size", "min_count", "max_count"), [(False, 1, 1, 2), (True, 1, 61, 77), (True, 10**8, 1, 5)]
)
def test_buffer_is_bounded_in_time_and_bytes(simulation, keeps_history, size, min_count, max_count):
    simulation.requirements, simulation.synchronizer.keeps_history = [], keeps_history
    simulation.run(create_events("color", range(300)), size)
    assert min_count <= len(simulation.synchronizer.get_frames()) <= max_count


def test_history_compresses_only_frames_that_were_consumed_a_while_ago(simulation):
    synchronizer = simulation.synchronizer
    synchronizer.keeps_history = True
    simulation.run(create_events("color", range(60)) + create_events("depth", range(40), delay=0.68))
    simulation.now += 0.01
    synchronizer.compress_history()
    frames = synchronizer.get_frames()
    assert [frame.image.is_compressed for frame in frames] == [True] * 34 + [False] * 26
    assert [frame.depth.is_compressed for frame in frames[:40]] == [True] * 34 + [False] * 6
