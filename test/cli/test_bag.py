"""`ddcrp bag`."""

import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml
from rosbags.highlevel import AnyReader
from support.recordings import (
    COLOR,
    DEPTH,
    FRAME_ID,
    INFO,
    LATENCY,
    PERIOD,
    START,
    create_camera_messages,
    create_compressed_image,
    create_header,
    create_image,
    create_message,
    create_rgbd,
    get_rendering,
    read_decoded_messages,
    read_raw_messages,
    truncate_bag,
    write_bag,
)

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.cli.main import main
from ddcrp_proposals_ros.ros.decoding.timestamps import get_stamp

SHARED_BAGS = Path(__file__).parents[3] / "shared/data/bags"
FRAME_COUNT = 6
ALL_OUTPUTS = ("--use-depth", "--topics", "all", "--object-score", "0")


def run_bag(input_path, output_path, *options):
    return main(["bag", str(input_path), str(output_path), *map(str, options)])


def start_bag_process(input_path, output_path, **options):
    command = [sys.executable, "-m", "ddcrp_proposals_ros.cli", "bag", input_path, output_path, "--copy-inputs"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


@pytest.fixture(scope="module")
def rgbd_bag(tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("rgbd") / "in", create_camera_messages(FRAME_COUNT, include_depth=True))


@pytest.fixture(scope="module")
def output_bag(rgbd_bag):
    assert run_bag(rgbd_bag, rgbd_bag.parent / "out", *ALL_OUTPUTS) == 0
    return rgbd_bag.parent / "out"


def test_every_frame_has_the_proposer_output_under_its_header(output_bag):
    topics = read_decoded_messages(output_bag)
    assert {"detections", "superpixels", "membership", "objects", "labels", "objects_3d", "points"} <= set(topics)
    stamps = [START + index * PERIOD for index in range(FRAME_COUNT)]
    assert [get_stamp(message) for message in topics["detections"]] == stamps
    assert {message.header.frame_id for message in topics["labels"]} == {FRAME_ID}
    assert sorted({time - LATENCY for _, time, _ in read_raw_messages(output_bag)}) == stamps
    expected = Proposer(object_score=0).propose(*create_rgbd(4), get_rendering().intrinsics)
    assert len(expected) > 0
    scores = [detection.results[0].hypothesis.score for detection in topics["detections"][4].detections]
    assert scores == expected.scores.tolist()
    assert topics["superpixels"][4].data == expected.superpixels.tobytes()


def test_metadata_is_compatible_with_humble_and_jazzy(output_bag):
    metadata = yaml.safe_load((output_bag / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert (metadata["version"], metadata["storage_identifier"], metadata["compression_mode"]) == (8, "mcap", "")
    assert metadata["relative_file_paths"] == ["out.mcap"]
    assert metadata["message_count"] == len(read_raw_messages(output_bag))
    for topic in metadata["topics_with_message_count"]:
        assert isinstance(topic["topic_metadata"]["offered_qos_profiles"], str)
    with AnyReader([output_bag]) as reader:  # which checks each type hash against the embedded definition
        assert reader.topics["/ddcrp_proposals/detections"].connections[0].digest.startswith("RIHS01_214274120007f4a6")


@pytest.mark.parametrize("jobs", [1, 3])
def test_output_is_independent_of_jobs(rgbd_bag, output_bag, tmp_path, jobs):
    assert run_bag(rgbd_bag, tmp_path / "out", *ALL_OUTPUTS, "--jobs", jobs) == 0
    assert read_raw_messages(tmp_path / "out") == read_raw_messages(output_bag)


def test_dask_cluster_gives_the_same_output_and_its_workers_import_no_ros(rgbd_bag, output_bag, tmp_path):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        assert run_bag(rgbd_bag, tmp_path / "out", *ALL_OUTPUTS, "--scheduler", cluster.scheduler_address) == 0
        with cluster.get_client() as client:
            modules = client.submit(lambda: set(sys.modules)).result()
    assert read_raw_messages(tmp_path / "out") == read_raw_messages(output_bag)
    assert "ddcrp_proposals_ros.core.proposer" in modules
    assert not {"rclpy", "rosbags", "sensor_msgs", "ddcrp_proposals_ros.ros"} & modules


def test_compressed_images_in_ros1_bag_give_the_same_output(output_bag, tmp_path):
    messages = create_camera_messages(0)
    for index in range(FRAME_COUNT):
        stamp = START + index * PERIOD
        for topic, pixels in zip((f"{COLOR}/compressed", f"{DEPTH}/compressedDepth"), create_rgbd(index)):
            messages.append((topic, stamp + LATENCY, create_compressed_image(pixels, stamp)))
    assert run_bag(write_bag(tmp_path / "in.bag", messages, "ros1"), tmp_path / "out", *ALL_OUTPUTS) == 0
    assert read_raw_messages(tmp_path / "out") == read_raw_messages(output_bag)


def test_options_select_outputs_and_time_range_and_copy_inputs(tmp_path):
    messages = [
        *create_camera_messages(6),
        ("/tf_static", START + LATENCY, create_message("tf2_msgs/TFMessage", transforms=[])),
        ("/chatter", START + PERIOD, create_header(0)),
    ]
    options = "--topics", "objects,mask", "--start", 0.2, "--end", 0.4, "--copy-inputs"
    assert run_bag(write_bag(tmp_path / "in", messages), tmp_path / "out", *options) == 0
    topics = read_decoded_messages(tmp_path / "out")
    expected_counts = {"objects": 2, "mask": 2, COLOR: 2, INFO: 1, "/tf_static": 1}
    assert {topic: len(messages) for topic, messages in topics.items()} == expected_counts
    assert topics[COLOR][0].data == create_rgbd(2)[0].tobytes()
    with AnyReader([tmp_path / "out"]) as reader:
        [qos] = reader.topics["/tf_static"].connections[0].ext.offered_qos_profiles
    assert qos.durability.name == "TRANSIENT_LOCAL"


def test_parameter_file_applies_without_dropping_frames(rgbd_bag, tmp_path):
    parameters = {"use_depth": True, "max_proposals": 3, "max_rate": 1.0, "continuous": False}
    (tmp_path / "robot.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
    assert run_bag(rgbd_bag, tmp_path / "out", "--params-file", tmp_path / "robot.yaml") == 0
    topics = read_decoded_messages(tmp_path / "out")
    assert [len(message.detections) for message in topics["detections"]] == [3] * FRAME_COUNT
    assert len(topics["objects_3d"]) == FRAME_COUNT


@pytest.mark.parametrize("storage", ["ros1", "mcap"])
def test_invalid_frames_are_reported_skipped_and_counted(tmp_path, capsys, storage):
    short_image = create_image(create_rgbd(0)[0], START)
    short_image.data = short_image.data[:100]
    corrupt_data = b"\0\1\0\0garbage" + b"\xff" * 30
    messages = [*create_camera_messages(2), (COLOR, START, short_image), (COLOR, START + PERIOD, corrupt_data)]
    assert run_bag(write_bag(tmp_path / "in", messages, storage), tmp_path / "out") == 0
    stderr = capsys.readouterr().err
    assert "1700000000.000000000: data is too short" in stderr
    assert f"1700000000.100000000: a message on {COLOR} is not a valid" in stderr
    assert "2 frames done, 2 skipped" in stderr
    assert len(read_decoded_messages(tmp_path / "out")["detections"]) == 2


def test_truncated_bag_is_processed_with_a_warning(tmp_path, capsys):
    assert run_bag(truncate_bag(write_bag(tmp_path / "in", create_camera_messages(4)), 0.6), tmp_path / "out") == 0
    assert "in.mcap: it is truncated" in capsys.readouterr().err
    assert len(read_decoded_messages(tmp_path / "out")["detections"]) == 2


def test_output_is_replaced_only_with_overwrite_and_input_never(tmp_path, capsys):
    bag, output = write_bag(tmp_path / "in", create_camera_messages(1)), tmp_path / "out"
    original = read_raw_messages(bag)
    assert run_bag(bag, output) == 0
    assert run_bag(bag, output, "--topics", "mask") == 1
    assert "--overwrite" in capsys.readouterr().err
    assert "detections" in read_decoded_messages(output)
    assert run_bag(bag, output, "--topics", "mask", "--overwrite") == 0
    assert list(read_decoded_messages(output)) == ["mask"]
    assert run_bag(bag, bag, "--overwrite") == run_bag(bag / "in.mcap", bag, "--overwrite") == 1
    assert read_raw_messages(bag) == original


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_overwrite_does_not_replace_a_camera_recording(rgbd_bag, tmp_path, storage):
    recording = write_bag(tmp_path / "recording", create_camera_messages(1), storage)
    original = {file: file.read_bytes() for file in recording.iterdir()}
    assert run_bag(rgbd_bag, recording, "--overwrite") == 1
    assert {file: file.read_bytes() for file in recording.iterdir()} == original


def test_metric_filter_passes_nothing_in_a_frame_without_depth(tmp_path, capsys):
    messages = create_camera_messages(2, include_depth=True)[:-1]
    assert run_bag(write_bag(tmp_path / "in", messages), tmp_path / "out", "--use-depth", "--max-depth", 9) == 0
    assert [bool(message.detections) for message in read_decoded_messages(tmp_path / "out")["detections"]] == [
        True,
        False,
    ]
    assert "max_depth" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--topics", "boxes"], "no output 'boxes'"),
        (["--topics", "points"], "needs --use-depth"),
        (["--depth-topic", DEPTH], "needs --use-depth"),
        (["--start", 2, "--end", 1], "must be after --start"),
        (["--topics", "scene", "--use-depth"], "needs --fixed-frame"),
        (["--fixed-frame", "odom", "--no-use-depth"], "need --use-depth"),
        (["--start", 99], "no frame between"),
    ],
)
def test_invalid_options_give_one_error_line_and_no_output(rgbd_bag, tmp_path, capsys, options, cause):
    assert run_bag(rgbd_bag, tmp_path / "out", *options) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_interrupt_leaves_no_output(tmp_path):
    bag = write_bag(tmp_path / "in", create_camera_messages(400))
    process = start_bag_process(bag, tmp_path / "out")
    while process.poll() is None and not any(file.stat().st_size for file in tmp_path.glob(".*/out/out.mcap")):
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert list(tmp_path.iterdir()) == [bag]


@pytest.mark.usefixtures("output_bag")  # which fills the kernel cache, so that the process writes nothing else
def test_full_disk_leaves_no_output(rgbd_bag, tmp_path):
    process = start_bag_process(
        rgbd_bag, tmp_path / "out", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    )
    assert process.communicate(timeout=120)[1].endswith(f"{tmp_path / 'out'}: File too large\n")
    assert process.returncode == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not SHARED_BAGS.is_dir(), reason="needs ../shared/data")
def test_real_bags_need_no_options_and_unregistered_depth_is_rejected(tmp_path, capsys):
    for name in ("aruco_marker.bag", "single_depth_color_640x480.bag"):
        assert run_bag(SHARED_BAGS / name, tmp_path / name) == 0
        assert read_decoded_messages(tmp_path / name)["detections"][0].detections
    assert run_bag(SHARED_BAGS / "single_depth_color_640x480.bag", tmp_path / "out", "--use-depth") == 1
    assert "not registered" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
