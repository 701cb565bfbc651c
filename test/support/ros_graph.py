"""Test harness over real DDS: the node's process, a camera and subscribers. benchmarks/node.py also uses it."""

import os
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TransformStamped
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import GetParameters, SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from ddcrp_proposals_ros.ros.decoding.timestamps import get_stamp
from ddcrp_proposals_ros.ros.encoding.encoder import FRAME_TYPES
from ddcrp_proposals_ros.ros.encoding.images import create_image_message
from ddcrp_proposals_ros.ros.runtime.outputs import TOPIC_TYPES
from ddcrp_proposals_ros.ros.shared_memory import enlarge_shared_memory

RELIABLE = QoSProfile(depth=5)
BEST_EFFORT = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

OPTICAL_FRAME = "camera_optical"
TIMEOUT = 90  # seconds; reached only by a failing test
STARTUP_TIMEOUT = 900  # seconds; includes kernel compilation on a loaded machine


def find_node_executable():
    """Return the path of `proposals_node`, as installed by pip or colcon."""
    prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    directories = [
        Path(sysconfig.get_path("scripts")),
        *(Path(prefix, "lib/ddcrp_proposals_ros") for prefix in prefixes),
    ]
    return next(path for directory in directories if (path := directory / "proposals_node").exists())


def create_header(stamp=None, frame_id=OPTICAL_FRAME):
    """`stamp` is in nanoseconds and defaults to the current time."""
    return Header(stamp=Time(nanoseconds=time.time_ns() if stamp is None else stamp).to_msg(), frame_id=frame_id)


def create_camera_info(intrinsics, shape, **fields):
    fx, fy, cx, cy = map(float, intrinsics)
    k, p = [fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0], [fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0]
    return CameraInfo(header=create_header(), height=shape[0], width=shape[1], k=k, p=p, **fields)


class PeerNode:
    """A node in the test process. Its executor spins only inside the wait methods."""

    def __init__(self):
        self.context = rclpy.Context()
        rclpy.init(args=[], context=self.context)
        with enlarge_shared_memory():
            self.node = rclpy.create_node("peer", context=self.context, start_parameter_services=False)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.executor.shutdown()
        self.node.destroy_node()
        rclpy.shutdown(context=self.context)

    def spin_until(self, condition, timeout):
        """Return the last value of `condition`, which is false after a timeout."""
        deadline = time.monotonic() + timeout
        while not (result := condition()) and (remaining := deadline - time.monotonic()) > 0:
            self.executor.spin_once(min(remaining, 0.02))
        return result

    def wait_until(self, condition, action=lambda: None, period=0.1, timeout=TIMEOUT):
        """Return the first true value of `condition`, calling `action` at once and then every `period` seconds."""
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            action()
            if result := self.spin_until(condition, period):
                return result
        raise TimeoutError(f"condition not met within {timeout} s")

    def spin_for(self, duration):
        self.spin_until(lambda: False, duration)


class RosProcess:
    """A Python ROS executable in a namespace, with its output captured."""

    def __init__(self, peer, executable, namespace, *arguments, environment=None, **parameters):
        self.peer, self.namespace = peer, f"/{namespace}"
        self._log_file = tempfile.NamedTemporaryFile()  # noqa: SIM115
        options = [token for name, value in parameters.items() for token in ("-p", f"{name}:={value}")]
        self.process = subprocess.Popen(
            [sys.executable, executable, "--ros-args", "-r", f"__ns:={self.namespace}", *options, *arguments],
            stdout=self._log_file,
            stderr=subprocess.STDOUT,
            env=os.environ | (environment or {}),
        )

    def __enter__(self):
        return self

    def __exit__(self, exception_type, *_):
        try:
            self.stop()
        finally:
            self.process.kill()
            if exception_type:
                print(self.log)
            self._log_file.close()

    @property
    def log(self):
        return Path(self._log_file.name).read_text()

    def stop(self, signal_number=signal.SIGINT):
        """Return the exit status."""
        self.process.send_signal(signal_number)
        return self.process.wait(TIMEOUT)

    def wait_for_log(self, text):
        self.peer.wait_until(lambda: text in self.log or self.process.poll() is not None, timeout=STARTUP_TIMEOUT)
        assert text in self.log


class NodeProcess(RosProcess):
    """The installed node, remapped to the topics of a `CameraPublisher` in its namespace."""

    def __init__(self, peer, namespace, *arguments, **options):
        remappings = "-r", "image:=color/image_raw", "-r", "depth:=aligned/image_raw"
        super().__init__(peer, find_node_executable(), namespace, *remappings, *arguments, **options)
        self.name = f"{self.namespace}/ddcrp_proposals"
        self.status = None  # the latest status on /diagnostics
        self._clients, self._modified_parameters = {}, set()
        self._diagnostics = peer.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    def __exit__(self, *exception_info):
        self.peer.node.destroy_subscription(self._diagnostics)
        for client in self._clients.values():
            self.peer.node.destroy_client(client)
        super().__exit__(*exception_info)

    def wait_until_active(self):
        self.wait_for_log("active with preset")

    def wait_for_status(self, text, action=lambda: None):
        """Return the next diagnostic status whose message contains `text`."""
        self.status = None
        return self.peer.wait_until(lambda: self.status and text in self.status.message and self.status, action)

    def read_diagnostics(self, action=lambda: None):
        """Return the key-value pairs of the next diagnostic status."""
        return {pair.key: pair.value for pair in self.wait_for_status("", action).values}

    def call_async(self, service, service_type, **fields):
        if service not in self._clients:
            self._clients[service] = self.peer.node.create_client(service_type, f"{self.name}/{service}")
        self.peer.wait_until(self._clients[service].service_is_ready, timeout=STARTUP_TIMEOUT)
        return self._clients[service].call_async(service_type.Request(**fields))

    def call(self, service, service_type, **fields):
        return self.peer.wait_until(self.call_async(service, service_type, **fields).result, timeout=STARTUP_TIMEOUT)

    def set_parameters(self, **values):
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        result = self.call("set_parameters_atomically", SetParametersAtomically, parameters=parameters).result
        if result.successful:
            self._modified_parameters |= set(values) - {"use_sim_time"}
        return result

    def get_parameter(self, name):
        values = self.call("get_parameters", GetParameters, names=[name]).values
        return parameter_value_to_python(values[0]) if values else None

    def get_state(self):
        return self.call("get_state", GetState).current_state.label

    def change_state(self, label="", transition_id=0):
        transition = ChangeState.Request().transition
        transition.label, transition.id = label, transition_id
        return self.call("change_state", ChangeState, transition=transition).success

    def restart(self, **values):
        """Reconfigure and activate with these parameters and defaults for the others; faster than a new process."""
        if self.get_state() == "active":
            assert self.change_state("deactivate")
        if self.get_state() == "inactive":
            assert self.change_state("cleanup")
        result = self.set_parameters(**dict.fromkeys(self._modified_parameters) | values)
        assert result.successful, result.reason
        self._modified_parameters &= set(values)
        assert self.change_state("configure")
        assert self.change_state("activate")

    def _on_diagnostics(self, message):
        if message.status[0].name.startswith(self.name.lstrip("/")):
            self.status = message.status[0]


class CameraPublisher:
    """Publishes in the node's namespace, creating each publisher on first use. Methods return the stamp."""

    def __init__(self, node, qos=RELIABLE):
        self.peer, self._namespace, self._qos = node.peer, node.namespace, qos
        self._publishers = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        while self._publishers:
            self.peer.node.destroy_publisher(self._publishers.popitem()[1])

    def get_publisher(self, topic, message_type=Image, qos=None):
        if topic not in self._publishers:
            name = topic if topic.startswith("/") else f"{self._namespace}/{topic}"
            self._publishers[topic] = self.peer.node.create_publisher(message_type, name, qos or self._qos)
        return self._publishers[topic]

    def publish(self, topic, message, qos=None):
        self.get_publisher(topic, type(message), qos).publish(message)
        return get_stamp(message)

    def publish_restamped(self, topic, message):
        message.header = create_header()
        return self.publish(topic, message)

    def publish_color(self, rgb, stamp=None):
        return self.publish("color/image_raw", create_image_message(rgb, "rgb8", create_header(stamp)))

    def publish_depth(self, depth, stamp=None, frame_id=OPTICAL_FRAME):
        encoding = "32FC1" if depth.dtype.kind == "f" else "16UC1"
        return self.publish("aligned/image_raw", create_image_message(depth, encoding, create_header(stamp, frame_id)))

    def publish_info(self, rendering, qos=None):
        return self.publish("color/camera_info", create_camera_info(rendering.intrinsics, rendering.rgb.shape), qos)

    def publish_rgbd(self, rendering, stamp=None):
        self.publish_info(rendering)
        return self.publish_color(rendering.rgb, self.publish_depth(rendering.depth, stamp))

    def publish_transform(self, parent, child, pose, stamp=None, is_static=False):
        """Publish the 4 x 4 `pose` of frame `child` in frame `parent`."""
        message = TransformStamped(header=create_header(stamp, parent), child_frame_id=child)
        translation, rotation = message.transform.translation, message.transform.rotation
        translation.x, translation.y, translation.z = pose[:3, 3].tolist()
        rotation.x, rotation.y, rotation.z, rotation.w = Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()
        topic, qos = ("/tf_static", LATCHED) if is_static else ("/tf", RELIABLE)
        self.get_publisher(topic, TFMessage, qos).publish(TFMessage(transforms=[message]))
        return get_stamp(message)


class OutputRecorder:
    """Stores the messages of the given output topics in `frames[stamp][topic]`."""

    def __init__(self, node, *topics, qos=RELIABLE):
        self.peer, self.topics = node.peer, topics or tuple(FRAME_TYPES)
        self.frames = defaultdict(dict)
        self._subscriptions = [
            self.peer.node.create_subscription(
                TOPIC_TYPES[topic], f"{node.name}/{topic}", self._create_callback(topic), qos
            )
            for topic in self.topics
        ]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        while self._subscriptions:
            self.peer.node.destroy_subscription(self._subscriptions.pop())

    def wait_for_frame(self, publish, *arguments, topics=()):
        """Repeat `publish`, which returns a stamp, until `topics` (default: all) have arrived for one such stamp."""
        stamps, expected_topics = [], set(topics or self.topics)
        self.frames.clear()

        def find_complete_frame():
            return next((self.frames[stamp] for stamp in stamps if expected_topics <= self.frames[stamp].keys()), None)

        return self.peer.wait_until(find_complete_frame, lambda: stamps.append(publish(*arguments)), period=0.3)

    def _create_callback(self, topic):
        def store_message(message):
            stamped_message = message.markers[0] if topic == "markers" else message
            self.frames[get_stamp(stamped_message)][topic] = message

        return store_message
