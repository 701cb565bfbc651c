"""Every bag format gives the same messages, and a damaged bag gives those that are intact."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import yaml
from mcap.writer import CompressionType, Writer
from support.recordings import (
    COLOR,
    PERIOD,
    START,
    TYPESTORE,
    create_camera_messages,
    create_image,
    create_rgbd,
    get_storage_file,
    truncate_bag,
    write_bag,
)

from ddcrp_proposals_ros.offline.bags import is_bag
from ddcrp_proposals_ros.offline.bags.reader import open_bag
from ddcrp_proposals_ros.offline.bags.records import IMAGE, Topic

FRAME_COUNT = 40  # 2.3 MB, which is several chunks
FORMATS = [
    ("ros1", None), ("ros1", "bz2"), ("ros1", "lz4"),
    ("sqlite3", None), ("sqlite3", "file"), ("sqlite3", "message"),
    ("mcap", None), ("mcap", "storage"), ("mcap", "file"), ("mcap", "message"),
]  # fmt: skip


def read_and_verify(path):
    """Return the frame count and the warnings, after asserting that the frames are the first ones, in order."""
    with open_bag(path) as bag:
        images = list(bag.read_messages(Topic(COLOR, IMAGE)))
        for index, message in enumerate(images):
            assert bytes(message.data) == create_rgbd(index)[0].tobytes()
        return len(images), " ".join(bag.warnings)


def create_bag(directory, storage, compression=None, frame_count=FRAME_COUNT):
    path = directory / ("in.bag" if storage == "ros1" else "in")
    return write_bag(path, create_camera_messages(frame_count), storage, compression)


def serialize_image(index):
    return bytes(TYPESTORE.serialize_cdr(create_image(create_rgbd(index)[0], index), IMAGE))


@pytest.mark.parametrize(("storage", "compression"), FORMATS)
def test_intact_bag_gives_all_frames_and_truncated_bag_gives_prefix(tmp_path, storage, compression):
    bag = create_bag(tmp_path, storage, compression)
    assert is_bag(bag)
    assert read_and_verify(bag) == (FRAME_COUNT, "")
    count, warnings = read_and_verify(truncate_bag(bag, 0.8))
    assert FRAME_COUNT // 3 < count < FRAME_COUNT  # bzip2 loses a 900 kB block
    assert "truncated" in warnings
    if storage != "ros1":
        assert f"{FRAME_COUNT - count} of the {FRAME_COUNT + 1} messages" in warnings


@pytest.mark.parametrize("storage", ["ros1", "mcap"])
def test_truncation_loses_only_the_partial_message(tmp_path, storage):
    bag = create_bag(tmp_path, storage, frame_count=10)
    assert read_and_verify(truncate_bag(bag, 0.58))[0] == 5


@pytest.mark.parametrize("compression", [None, "lz4"])
def test_unfinished_ros1_chunk_without_size_is_read(tmp_path, compression):
    data = create_bag(tmp_path, "ros1", compression, frame_count=5).read_bytes()
    chunk_offset = 13 + 4096  # the magic and the bag header
    size_offset = chunk_offset + 4 + int.from_bytes(data[chunk_offset : chunk_offset + 4], "little")
    end_offset = size_offset + 4 + int.from_bytes(data[size_offset : size_offset + 4], "little")
    (tmp_path / "in.bag.active").write_bytes(data[:size_offset] + bytes(4) + data[size_offset + 4 : end_offset])
    assert read_and_verify(tmp_path / "in.bag.active")[0] == 5


def test_sqlite_rows_are_recovered_without_interior_pages(tmp_path):
    pixels = np.zeros((32, 32, 3), np.uint8)  # one leaf page each, and more than one interior page can reference
    messages = [(COLOR, START + index, create_image(pixels, index)) for index in range(1000)]
    with open_bag(truncate_bag(write_bag(tmp_path / "in", messages, "sqlite3"), 0.3)) as bag:
        stamps = [message.header.stamp.nanosec for message in bag.read_messages(Topic(COLOR, IMAGE))]
    assert stamps == list(range(len(stamps)))
    assert len(stamps) > 280


@pytest.mark.parametrize("suffixes", [("", "-wal"), ("", "-wal", "-shm")])
@pytest.mark.parametrize("is_checkpointed", [False, True])
def test_write_ahead_log_is_read_and_input_is_unchanged(tmp_path, suffixes, is_checkpointed):
    source = get_storage_file(create_bag(tmp_path, "sqlite3", frame_count=5))
    crashed = tmp_path / "crashed"
    crashed.mkdir()
    with closing(sqlite3.connect(source)) as database:
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0;")
        [topic_id] = database.execute("SELECT id FROM topics WHERE name = ?", [COLOR]).fetchone()
        for index in range(5, 30):
            row = topic_id, START + index * PERIOD, serialize_image(index)
            database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", row)
            database.commit()
        if is_checkpointed:
            database.execute("PRAGMA wal_checkpoint")
        for suffix in suffixes:
            shutil.copy(f"{source}{suffix}", crashed)
    original = {file: file.read_bytes() for file in crashed.iterdir()}
    assert read_and_verify(crashed / "in.db3") == (30, "")
    assert read_and_verify(crashed)[0] == 30
    assert {file: file.read_bytes() for file in crashed.iterdir()} == original


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_metadata_is_optional(tmp_path, storage):
    bag = create_bag(tmp_path, storage, "message", frame_count=3)
    assert read_and_verify(get_storage_file(bag)) == (3, "")
    (bag / "metadata.yaml").unlink()
    count, warnings = read_and_verify(bag)
    assert count == 3
    assert "metadata.yaml: it is missing" in warnings


def test_humble_schema_without_message_definitions_is_read(tmp_path):
    bag = create_bag(tmp_path, "sqlite3", frame_count=3)
    with closing(sqlite3.connect(get_storage_file(bag))) as database:
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3;")
    assert read_and_verify(bag) == (3, "")


@pytest.mark.parametrize(
    "options", [{"use_chunking": False}, {"compression": CompressionType.LZ4, "chunk_size": 10**5}]
)
def test_mcap_of_another_writer_with_empty_definitions_is_read(tmp_path, options):
    with (tmp_path / "in.mcap").open("wb") as file:
        writer = Writer(file, **options)
        writer.start(profile="ros2")
        channel = writer.register_channel(COLOR, "cdr", writer.register_schema(IMAGE, "", b""))
        for index in range(10):
            writer.add_message(channel, index, serialize_image(index), index)
        writer.finish()
    assert read_and_verify(tmp_path / "in.mcap") == (10, "")
    assert read_and_verify(truncate_bag(tmp_path / "in.mcap", 0.58))[0] in (4, 5)


def test_corrupt_chunk_loses_only_its_own_messages(tmp_path):
    file = get_storage_file(create_bag(tmp_path, "mcap", "storage", frame_count=60))
    data = bytearray(file.read_bytes())
    second_chunk = data.index(b"\x28\xb5\x2f\xfd", data.index(b"\x28\xb5\x2f\xfd") + 1)
    data[second_chunk : second_chunk + 4] = bytes(4)
    file.write_bytes(data)
    with open_bag(file) as bag:
        times = [record.time for record in bag.read_records([Topic(COLOR, IMAGE)])]
        assert "damaged" in bag.warnings[0]
    assert times == sorted(set(times))
    assert 40 <= len(times) < 60
    assert times[-1] - times[0] == 59 * PERIOD


def test_split_bag_is_read_by_time_and_missing_or_unlisted_files_are_named(tmp_path):
    images = [entry for entry in create_camera_messages(6) if entry[0] == COLOR]
    bag = write_bag(tmp_path / "in", images[:2])
    shutil.copy(get_storage_file(write_bag(tmp_path / "second", images[2:4])), bag / "in_2.mcap")
    shutil.copy(get_storage_file(write_bag(tmp_path / "third", images[4:])), bag / "in_10.mcap")
    assert "in_2.mcap: it is not listed in metadata.yaml" in read_and_verify(bag)[1]
    metadata = yaml.safe_load((bag / "metadata.yaml").read_text())
    metadata["rosbag2_bagfile_information"]["relative_file_paths"] += ["in_10.mcap", "in_2.mcap", "in_11.mcap"]
    (bag / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    assert read_and_verify(bag) == (6, f"{bag / 'in_11.mcap'}: No such file or directory")


def test_librealsense_image_with_undeclared_field_is_read(tmp_path):
    second_image = bytes(TYPESTORE.cdr_to_ros1(serialize_image(1), IMAGE)) + bytes(4)
    bag = write_bag(tmp_path / "in.bag", [*create_camera_messages(1), (COLOR, START + PERIOD, second_image)], "ros1")
    assert read_and_verify(bag) == (2, "")


def test_path_with_uri_characters_is_read(tmp_path):
    bag = create_bag(tmp_path, "sqlite3", frame_count=2).rename(tmp_path / "run #2, 100%25 café?")
    assert read_and_verify(bag) == (2, "")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is too short"),
        (b"not a bag" * 9, "it is not a ROS 1"),
        (b"#ROSBAG V2.0\n" + bytes(99), "no intact message"),
    ],
)
def test_file_without_messages_is_rejected(tmp_path, content, cause):
    (tmp_path / "in.bag").write_bytes(content)
    with pytest.raises(ValueError, match=f"in.bag: .*{cause}"), open_bag(tmp_path / "in.bag"):
        pass
