"""Small bags, written as recorders write them, and read back with the independent `mcap` library."""

import struct
import zlib
from collections import defaultdict
from functools import cache

import cv2
import numpy as np
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from ddcrp_proposals_ros.offline.scenes import generate_scene

TYPESTORE = get_typestore(Stores.ROS2_JAZZY)
START = 1_700_000_000 * 10**9
PERIOD = 10**8
LATENCY = 7 * 10**6  # from a message's stamp to its recording time
FRAME_ID = "camera_color_optical_frame"
COLOR, INFO = "/camera/color/image_raw", "/camera/color/camera_info"
DEPTH, DEPTH_INFO = "/camera/aligned_depth_to_color/image_raw", "/camera/aligned_depth_to_color/camera_info"


@cache
def get_rendering():
    return generate_scene(3, size=(160, 120))


def create_rgbd(index):
    """Return the colour and depth of a camera that pans by one pixel per frame."""
    rendering = get_rendering()
    noise = np.random.default_rng(index).integers(4, size=rendering.rgb.shape, dtype=np.uint8)
    return np.roll(rendering.rgb, index, axis=1) ^ noise, np.roll(rendering.depth, index, axis=1)


def create_message(type_name, **fields):
    return TYPESTORE.types[type_name.replace("/", "/msg/")](**fields)


def create_header(stamp, frame_id=FRAME_ID):
    time = create_message("builtin_interfaces/Time", sec=stamp // 10**9, nanosec=stamp % 10**9)
    return create_message("std_msgs/Header", stamp=time, frame_id=frame_id)


def create_image(pixels, stamp, encoding="rgb8", frame_id=FRAME_ID):
    return create_message(
        "sensor_msgs/Image", header=create_header(stamp, frame_id), height=pixels.shape[0], width=pixels.shape[1],
        encoding=encoding, is_bigendian=0, step=pixels[0].nbytes, data=pixels.ravel().view(np.uint8),
    )  # fmt: skip


def wrap_compressed_data(data, stamp, format_field):
    data = np.frombuffer(bytes(data), np.uint8)
    return create_message("sensor_msgs/CompressedImage", header=create_header(stamp), format=format_field, data=data)


def create_compressed_image(pixels, stamp):
    """The codec is lossless, so that results can be compared with those of raw images."""
    if pixels.ndim == 2:
        return wrap_compressed_data(bytes(12) + bytes(cv2.imencode(".png", pixels)[1]), stamp, "16UC1; compressedDepth")
    return wrap_compressed_data(cv2.imencode(".png", pixels[..., ::-1])[1], stamp, "rgb8; png compressed bgr8")


def encode_zstd_transport(pixels, encoding, compress=zlib.compress):
    """Return the `data` of a zstd_image_transport message."""
    header = struct.pack("<IIBII", *pixels.shape[:2], 0, pixels[0].nbytes, len(encoding))
    return header + encoding.encode() + compress(pixels.tobytes())


def create_camera_info(stamp, zoom=1.0, rendering=None):
    rendering = rendering or get_rendering()
    (fx, fy, cx, cy), (height, width) = rendering.intrinsics, rendering.depth.shape
    k = np.array([[fx * zoom, 0, cx], [0, fy * zoom, cy], [0, 0, 1]])
    roi = create_message("sensor_msgs/RegionOfInterest", x_offset=0, y_offset=0, height=0, width=0, do_rectify=False)
    return create_message(
        "sensor_msgs/CameraInfo", header=create_header(stamp), height=height, width=width, distortion_model="plumb_bob",
        d=np.zeros(5), k=k.ravel(), r=np.eye(3).ravel(), p=np.c_[k, np.zeros(3)].ravel(), binning_x=0, binning_y=0,
        roi=roi,
    )  # fmt: skip


def create_tf_message(parent, child, stamp, matrix):
    transform = create_message(
        "geometry_msgs/Transform",
        translation=create_message("geometry_msgs/Vector3", **dict(zip("xyz", matrix[:3, 3]))),
        rotation=create_message(
            "geometry_msgs/Quaternion", **dict(zip("xyzw", Rotation.from_matrix(matrix[:3, :3]).as_quat()))
        ),
    )
    stamped = create_message(
        "geometry_msgs/TransformStamped", header=create_header(stamp, parent), child_frame_id=child, transform=transform
    )
    return create_message("tf2_msgs/TFMessage", transforms=[stamped])


def create_camera_messages(frame_count, include_depth=False):
    """Return (topic, recording time, message) tuples. camera_info is recorded once, after the first image."""
    messages = [(INFO, START + LATENCY + 1, create_camera_info(START))]
    for index in range(frame_count):
        stamp = START + index * PERIOD
        rgb, depth = create_rgbd(index)
        messages.append((COLOR, stamp + LATENCY, create_image(rgb, stamp)))
        if include_depth:
            messages.append((DEPTH, stamp + 2 * LATENCY, create_image(depth, stamp + 1000, "16UC1")))
    return messages


def write_bag(path, messages, storage="mcap", compression=None):
    """A message that is `bytes` is written as it is, under the type of its topic's earlier messages."""
    is_ros1 = storage == "ros1"
    if is_ros1:
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression.upper()])
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for topic, time, message in sorted(messages, key=lambda entry: entry[1]):
            if not isinstance(message, bytes):
                type_name = message.__msgtype__
                if topic not in connections:
                    typestore = _get_ros1_typestore() if is_ros1 else TYPESTORE
                    connections[topic] = writer.add_connection(topic, type_name, typestore=typestore)
                message = TYPESTORE.serialize_cdr(message, type_name)
                message = TYPESTORE.cdr_to_ros1(message, type_name) if is_ros1 else message
            writer.write(connections[topic], time, message)
    return path


@cache
def _get_ros1_typestore():
    return get_typestore(Stores.ROS1_NOETIC)


def get_storage_file(bag):
    return bag if bag.is_file() else next(file for file in bag.iterdir() if file.name != "metadata.yaml")


def truncate_bag(bag, fraction):
    file = get_storage_file(bag)
    data = file.read_bytes()
    file.write_bytes(data[: int(len(data) * fraction)])
    return bag


def read_raw_messages(bag):
    """Return (topic, recording time, bytes) tuples, by time."""
    with get_storage_file(bag).open("rb") as file:
        return [
            (channel.topic, message.log_time, message.data) for _, channel, message in make_reader(file).iter_messages()
        ]


def read_decoded_messages(bag):
    """Return the messages by topic, without the node's namespace, decoded with the definitions in the bag."""
    messages = defaultdict(list)
    with get_storage_file(bag).open("rb") as file:
        for _, channel, _, message in make_reader(file, decoder_factories=[DecoderFactory()]).iter_decoded_messages():
            messages[channel.topic.removeprefix("/ddcrp_proposals/")].append(message)
    return dict(messages)
