"""`ddcrp play`, received over DDS."""

import json
import re
import signal
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import pytest
import rclpy
from mcap.writer import Writer
from rclpy.executors import SingleThreadedExecutor
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from support.recordings import (
    COLOR,
    DEPTH,
    INFO,
    LATENCY,
    PERIOD,
    START,
    create_camera_messages,
    create_compressed_image,
    create_rgbd,
    get_rendering,
    read_raw_messages,
    write_bag,
)
from tf2_msgs.msg import TFMessage

from ddcrp_proposals_ros.cli.main import main
from ddcrp_proposals_ros.ros.decoding.timestamps import get_stamp, to_nanoseconds

TOPIC_TYPES = {COLOR: Image, DEPTH: Image, INFO: CameraInfo, "/clock": Clock, "/tf": TFMessage}


def start_player(*arguments):
    command = [sys.executable, "-m", "ddcrp_proposals_ros.cli", "play", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def play_and_receive(*arguments, interrupt_after=None):
    """Return the messages by topic, the exit status and stderr. Remappings isolate the topics from other tests."""
    context = rclpy.Context()
    context.init()
    node, executor = rclpy.create_node("listener", context=context), SingleThreadedExecutor(context=context)
    executor.add_node(node)
    received = defaultdict(list)
    for topic, message_type in TOPIC_TYPES.items():
        node.create_subscription(message_type, f"/played{topic}", received[topic].append, 1000)
    remappings = [argument for topic in TOPIC_TYPES for argument in ("-r", f"{topic}:=/played{topic}")]
    player = start_player(*arguments, "--wait", 30, "--ros-args", *remappings)
    try:
        deadline = time.monotonic() + 90
        while player.poll() is None and time.monotonic() < deadline:
            executor.spin_once(0.05)
            if interrupt_after and len(received[COLOR]) >= interrupt_after:
                player.send_signal(signal.SIGINT)
                interrupt_after = None
        for _ in range(200):
            executor.spin_once(0.001)
        return received, player.poll(), player.communicate(timeout=1)[1]
    finally:
        player.kill()
        context.shutdown()


def test_ros1_bag_is_published_with_its_stamps_and_clock(tmp_path):
    bag = write_bag(tmp_path / "in.bag", create_camera_messages(5, include_depth=True), "ros1")
    received, status, stderr = play_and_receive(bag, "--clock", "--rate", 2)
    assert (status, stderr.splitlines()[-1]) == (0, "5 frames done, 0 skipped")
    assert [get_stamp(message) for message in received[COLOR]] == [START + index * PERIOD for index in range(5)]
    assert [bytes(depth.data) for depth in received[DEPTH]] == [create_rgbd(index)[1].tobytes() for index in range(5)]
    assert received[INFO][0].k[0] == get_rendering().intrinsics.fx
    clock = [to_nanoseconds(message.clock) for message in received["/clock"]]
    assert clock == sorted(clock)
    assert START + LATENCY <= clock[0] < clock[-1] == START + 4 * PERIOD + 2 * LATENCY


def test_clock_is_monotonic_for_unchunked_bag_with_out_of_order_topics(tmp_path):
    records = read_raw_messages(write_bag(tmp_path / "ordered", create_camera_messages(5, include_depth=True)))
    with (tmp_path / "fastwrite.mcap").open("wb") as file:
        writer = Writer(file, use_chunking=False)
        writer.start(profile="ros2")
        schema = writer.register_schema("sensor_msgs/msg/Image", "", b"")
        for topic in (DEPTH, COLOR):
            channel = writer.register_channel(topic, "cdr", schema)
            for _, log_time, data in (record for record in records if record[0] == topic):
                writer.add_message(channel, log_time, data, log_time)
        writer.finish()
    received, status, stderr = play_and_receive(tmp_path / "fastwrite.mcap", "--clock")
    clock = [to_nanoseconds(message.clock) for message in received["/clock"]]
    assert (status, len(received[COLOR]), len(received[DEPTH])) == (0, 5, 5)
    assert clock and clock == sorted(clock)
    assert "damaged" not in stderr


def test_directory_loops_with_depth_poses_and_increasing_stamps_until_interrupt(tmp_path):
    rendering = get_rendering()
    for name in ("frame1", "frame3"):
        rendering.save(tmp_path, name)
    (tmp_path / "rgb/frame2.jpg").write_bytes(b"not an image")
    (tmp_path / "poses.txt").write_text("".join(f"frame{x} {x} 0 0 0 0 0 1\n" for x in (1, 2, 3)))
    received, status, stderr = play_and_receive(tmp_path, "--loop", "--fps", 20, interrupt_after=4)
    assert status == 130
    assert "skipped" in stderr and "frame2.jpg" in stderr and "Traceback" not in stderr
    stamps = [get_stamp(message) for message in received[COLOR]]
    assert stamps == sorted(set(stamps))
    assert stamps[1] - stamps[0] == 2 * 10**9 // 20
    assert [get_stamp(message) for message in received[DEPTH][:3]] == stamps[:3]
    assert bytes(received[DEPTH][0].data) == rendering.depth.tobytes()
    assert received[INFO][0].k[0] == pytest.approx(rendering.intrinsics.fx)
    assert not received["/clock"]
    transforms = [message.transforms[0] for message in received["/tf"][:3]]
    assert [get_stamp(transform) for transform in transforms] == stamps[:3]
    assert [transform.transform.translation.x for transform in transforms] == [1, 3, 1]
    assert (transforms[0].header.frame_id, transforms[0].child_frame_id) == (
        "world",
        received[COLOR][0].header.frame_id,
    )


def test_shared_memory_fits_large_frames_and_is_freed_on_interrupt(tmp_path):
    get_rendering().save(tmp_path, "frame")
    with start_player(tmp_path, "--loop", "--wait", 0) as player:
        try:
            assert player.stdout.readline().startswith("publishing")
            locks = (str(file.resolve()) for file in Path(f"/proc/{player.pid}/fd").iterdir())
            segments = [Path(lock[:-3]) for lock in locks if re.fullmatch(r"/dev/shm/fast[a-z]+_[0-9a-f]+_el", lock)]
            sizes = [segment.stat().st_size for segment in segments]
        finally:
            player.send_signal(signal.SIGINT)
    if not segments:
        pytest.skip("needs Fast DDS with shared memory")
    assert max(sizes) > 640 * 480 * 3
    assert not any(segment.exists() for segment in segments)


def test_describe_prints_launch_arguments(tmp_path, capsys):
    messages = [entry for entry in create_camera_messages(1, include_depth=True) if entry[0] != COLOR]
    messages.append(("/camera/color/jpeg", START, create_compressed_image(create_rgbd(0)[0], START)))
    assert main(["play", str(write_bag(tmp_path / "in", messages)), "--describe", "--use-depth"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        "image": "/camera/color/jpeg",
        "image_transport": "compressed",
        "player_remappings": "/camera/color/jpeg:=/camera/color/jpeg/compressed",
        "depth": DEPTH,
        "depth_image_transport": "raw",
        "camera_info": INFO,
        "frame_id": "camera_color_optical_frame",
    }


@pytest.mark.parametrize(("name", "cause"), [("", "no images"), ("missing.bag", "No such file")])
def test_empty_or_missing_input_is_an_error(tmp_path, capsys, name, cause):
    assert main(["play", str(tmp_path / name)]) == 1
    assert cause in capsys.readouterr().err
