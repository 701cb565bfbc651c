"""Selection of a bag's camera topics, and synchronisation of their messages."""

import cv2
import numpy as np
import pytest
from support.recordings import (
    COLOR,
    DEPTH,
    DEPTH_INFO,
    INFO,
    LATENCY,
    PERIOD,
    START,
    create_camera_info,
    create_camera_messages,
    create_compressed_image,
    create_image,
    create_rgbd,
    encode_zstd_transport,
    wrap_compressed_data,
    write_bag,
)

from ddcrp_proposals_ros.offline.bags.frames import open_frames
from ddcrp_proposals_ros.offline.bags.selection import FULL_RANGE, TimeRange, TopicNames
from ddcrp_proposals_ros.ros.config import NodeConfig


@pytest.fixture
def read_frames(tmp_path_factory):
    def read_frames(messages, use_depth=False, time_range=FULL_RANGE, **names):
        """Return the `BagFrames` and a list of its decoded frames."""
        bag = write_bag(tmp_path_factory.mktemp("bag") / "in", messages)
        with open_frames(bag, NodeConfig.from_settings(use_depth=use_depth), TopicNames(**names), time_range) as frames:
            return frames, [frame.decoded for frame in frames]

    return read_frames


def get_topic_names(frames):
    return [topic.name for topic in frames.topics.to_dict().values()]


def create_all_transports():
    """Return what `ros2 bag record -a` gets from the plugins of image_transport for one RGB-D frame."""
    rgb, depth = create_rgbd(0)
    jpeg = cv2.imencode(".jpg", (depth >> 8).astype(np.uint8))[1]
    messages = {
        f"{COLOR}/compressed": create_compressed_image(rgb, START),
        f"{COLOR}/compressedDepth": wrap_compressed_data(b"", START, ""),
        f"{COLOR}/zstd": wrap_compressed_data(encode_zstd_transport(rgb, "rgb8"), START, "zstd"),
        f"{DEPTH}/compressed": wrap_compressed_data(jpeg, START, "16UC1; jpeg compressed mono8"),
        f"{DEPTH}/compressedDepth": create_compressed_image(depth, START),
        f"{DEPTH}/zstd": wrap_compressed_data(encode_zstd_transport(depth, "16UC1"), START, "zstd"),
    }
    return [(topic, START, message) for topic, message in messages.items()]


def test_color_is_selected_among_all_topics_of_an_rgbd_camera(read_frames):
    rgb, depth = create_rgbd(0)
    other_messages = [
        ("/camera/infra1/image_rect_raw", START, create_image(rgb[..., 0].copy(), START, "mono8")),
        ("/camera/depth/image_rect_raw", START, create_image(depth, START, "16UC1", "camera_depth_optical_frame")),
        ("/camera/depth/camera_info", START, create_camera_info(START, zoom=0.6)),
        ("/ddcrp_proposals/debug_image", START, create_image(rgb, START)),
    ]
    frames, _ = read_frames(create_camera_messages(1, True) + create_all_transports() + other_messages, use_depth=True)
    assert get_topic_names(frames) == [COLOR, DEPTH, INFO]


def test_lossless_transport_is_selected_without_raw_topics(read_frames):
    frames, [frame] = read_frames(create_camera_messages(0) + create_all_transports(), use_depth=True)
    assert get_topic_names(frames) == [f"{COLOR}/zstd", f"{DEPTH}/zstd", INFO]
    assert (frame.rgb == create_rgbd(0)[0]).all() and (frame.depth == create_rgbd(0)[1]).all()


@pytest.mark.parametrize("format_field", ["16UC1; png compressed ", "mono16; png compressed", "png"])
def test_png_depth_on_compressed_topic_is_selected(read_frames, format_field):
    depth = create_rgbd(0)[1]
    message = wrap_compressed_data(cv2.imencode(".png", depth)[1], START, format_field)
    frames, [frame] = read_frames([*create_camera_messages(1), (f"{DEPTH}/compressed", START, message)], use_depth=True)
    assert (frame.depth == depth).all()
    assert frames.topics.get_launch_arguments()["depth_image_transport"] == "compressed"


def test_complete_transport_is_preferred_to_raw_topic_with_dropped_frames(read_frames):
    stamps = [START + index * PERIOD for index in range(5)]
    compressed = [(f"{COLOR}/compressed", stamp, create_compressed_image(create_rgbd(0)[0], stamp)) for stamp in stamps]
    assert len(read_frames(create_camera_messages(2) + compressed)[1]) == 5


def test_mono_camera_is_selected_without_color(read_frames):
    green = create_rgbd(0)[0][..., 1:2]
    _, [frame] = read_frames([("/cam0/image_raw", START, create_image(green.copy(), START, "mono8"))])
    assert (frame.rgb == green).all()


def test_ambiguous_cameras_are_listed_with_the_option(read_frames):
    rgb = create_rgbd(5)[0]
    messages = [*create_camera_messages(1), ("/wrist/image/compressed", START, create_compressed_image(rgb, START))]
    with pytest.raises(ValueError, match=f"{COLOR}, /wrist/image/compressed.*--image-topic"):
        read_frames(messages)
    with pytest.raises(ValueError, match=f"/head is not among.*{COLOR}"):
        read_frames(messages, image="/head")
    for name in ("wrist/image", "/wrist/image/compressed"):
        assert (read_frames(messages, image=name)[1][0].rgb == rgb).all()


def test_ambiguous_depth_topics_are_listed_with_the_option(read_frames):
    depth = create_rgbd(5)[1]
    messages = [*create_camera_messages(1, True), ("/filtered/depth", START, create_image(depth, START, "16UC1"))]
    with pytest.raises(ValueError, match=f"{DEPTH}, /filtered/depth.*--depth-topic"):
        read_frames(messages, use_depth=True)
    assert (read_frames(messages, use_depth=True, depth="/filtered/depth")[1][0].depth == depth).all()


def test_depth_with_different_intrinsics_is_rejected(read_frames):
    with pytest.raises(ValueError, match="not registered"):
        read_frames([*create_camera_messages(1, True), (DEPTH_INFO, START, create_camera_info(START, 0.6))], True)


def test_depth_camera_info_does_not_replace_color_camera_info(read_frames):
    messages = [(DEPTH_INFO if topic == INFO else topic, *rest) for topic, *rest in create_camera_messages(1, True)]
    with pytest.raises(ValueError, match=f"--camera-info-topic.*{DEPTH_INFO}"):
        read_frames(messages, use_depth=True)


def test_missing_depth_topic_is_rejected(read_frames):
    with pytest.raises(ValueError, match="no depth"):
        read_frames(create_camera_messages(1), use_depth=True)


@pytest.mark.parametrize("delay", [-45 * PERIOD, 0, 45 * PERIOD])
def test_depth_is_matched_by_stamp_despite_recording_delay(read_frames, delay):
    messages = create_camera_messages(80, include_depth=True)
    delayed = [(topic, time + delay * (topic == DEPTH), message) for topic, time, message in messages]
    frames, decoded = read_frames(delayed, use_depth=True)
    assert len(decoded) == 80
    assert all((frame.depth == create_rgbd(index)[1]).all() for index, frame in enumerate(decoded))
    assert frames.get_warnings() == []
    assert frames.estimate_frame_rate() == pytest.approx(10)


def test_unstamped_depth_is_matched_by_recording_time(read_frames):
    messages = create_camera_messages(5, include_depth=True)
    for _, _, message in messages:
        message.header.stamp.sec = message.header.stamp.nanosec = 0
    _, decoded = read_frames(messages, use_depth=True)
    assert [(frame.depth == create_rgbd(index)[1]).all() for index, frame in enumerate(decoded)] == [True] * 5


def test_camera_info_recorded_after_its_image_is_matched_by_stamp(read_frames):
    zoomed_info = (INFO, START + PERIOD + LATENCY + 1, create_camera_info(START + PERIOD, zoom=1.5))
    _, decoded = read_frames([*create_camera_messages(3, include_depth=True), zoomed_info], use_depth=True)
    first, second, third = (frame.intrinsics for frame in decoded)
    assert first != second == third


@pytest.mark.parametrize(("topic", "is_distorted"), [(COLOR, True), ("/camera/color/image_rect_color", False)])
def test_topic_name_selects_raw_or_rectified_calibration(read_frames, topic, is_distorted):
    messages = [(topic if name == COLOR else name, *rest) for name, *rest in create_camera_messages(1, True)]
    messages[0][2].d[0] = -0.1
    _, [frame] = read_frames(messages, use_depth=True)
    assert bool(frame.intrinsics.distortion) == is_distorted


def test_frame_with_unreadable_depth_is_decoded_without_it_and_counted(read_frames):
    corrupt = (DEPTH, START + PERIOD + 2 * LATENCY, b"\0\1\0\0")
    messages = [corrupt if entry[:2] == corrupt[:2] else entry for entry in create_camera_messages(3, True)]
    frames, decoded = read_frames(messages, use_depth=True)
    assert [frame.depth is None for frame in decoded] == [False, True, False]
    assert frames.get_warnings() == [
        "in 1 of 3 frames, no depth image lies within sync_tolerance (0.02 s) and was recorded within 5 s",
        f"1 of 3 messages on {DEPTH} are unreadable",
    ]


def test_depth_that_never_matches_is_an_error(read_frames):
    depth = create_image(create_rgbd(0)[1], START - PERIOD, "16UC1")
    frames, _ = read_frames([*create_camera_messages(2), (DEPTH, START, depth)], use_depth=True)
    with pytest.raises(ValueError, match=r"no frame has usable depth.*sync_tolerance"):
        frames.get_warnings()


def test_time_range_keeps_earlier_camera_info_and_mask(read_frames):
    mask = create_image(np.full((120, 160), 255, np.uint8), 0, "mono8")
    messages = [*create_camera_messages(65, include_depth=True), ("/ignore_mask", START + LATENCY, mask)]
    _, decoded = read_frames(messages, use_depth=True, time_range=TimeRange(6.0, 6.2))
    assert len(decoded) == 2
    for index, frame in enumerate(decoded, 60):
        rgb, depth = create_rgbd(index)
        assert (frame.rgb == rgb).all() and (frame.depth == depth).all() and frame.intrinsics and frame.ignore.all()
    with pytest.raises(ValueError, match="no frame between --start and --end"):
        read_frames(messages, time_range=TimeRange(9.0))
