"""Start the node, publish images to it over DDS, print the detections and save the overlays.

Without an input, also build a scene map from a generated RGB-D sequence.
"""

import argparse
import glob
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path

import rclpy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from ddcrp_proposals_ros.cli.main import main as run_ddcrp
from ddcrp_proposals_ros.cli.progress import print_warning
from ddcrp_proposals_ros.offline.io.images import write_image
from ddcrp_proposals_ros.offline.io.output_formats import OutputFormat
from ddcrp_proposals_ros.offline.io.outputs import stage_directory
from ddcrp_proposals_ros.offline.io.sequences import get_output_names, list_frames
from ddcrp_proposals_ros.offline.io.tables import format_table
from ddcrp_proposals_ros.ros.decoding.images import decode_rgb
from ddcrp_proposals_ros.ros.encoding.images import create_image_message
from ddcrp_proposals_ros.ros.isolation import isolate_dds
from ddcrp_proposals_ros.ros.shared_memory import enlarge_shared_memory

NAMESPACE = f"/demo_{os.getpid()}"
OUTPUT_TYPES = {"detections": Detection2DArray, "debug_image": Image}
DEFAULT_OUTPUT_DIRECTORY = Path("out/demo")
MAX_PRINTED_DETECTIONS = 10
RETRY_INTERVAL = 3  # seconds; a frame or its result can be lost while DDS discovery is incomplete
MAX_ATTEMPTS = 10
SEQUENCE_LENGTH = 12  # frames


class CameraNode:
    """Publishes one frame at a time to the node in `process`, and waits for its outputs."""

    def __init__(self, process):
        self.process = process
        with enlarge_shared_memory():
            self.node = rclpy.create_node("camera", namespace=NAMESPACE)
        self.publisher = self.node.create_publisher(Image, "image", 1)
        self.latest_messages = {}
        for topic, message_type in OUTPUT_TYPES.items():
            self.node.create_subscription(message_type, f"ddcrp_proposals/{topic}", self.store_message, 5)

    def store_message(self, message):
        self.latest_messages[type(message)] = message

    def process_frame(self, rgb):
        """Return the node's detections and debug image for an H x W x 3 uint8 image."""
        while not self.publisher.get_subscription_count():
            self.spin_once()
        header = Header(stamp=self.node.get_clock().now().to_msg(), frame_id="camera")
        for _ in range(MAX_ATTEMPTS):
            self.publisher.publish(create_image_message(rgb, "rgb8", header))
            deadline = time.monotonic() + RETRY_INTERVAL
            while time.monotonic() < deadline:
                self.spin_once()
                messages = [self.latest_messages.get(message_type) for message_type in OUTPUT_TYPES.values()]
                if all(message and message.header == header for message in messages):
                    return messages
        raise TimeoutError(f"the node published no result within {MAX_ATTEMPTS * RETRY_INTERVAL} s")

    def spin_once(self):
        if self.process.poll() is not None:
            raise ChildProcessError(f"the node exited with status {self.process.returncode}")
        rclpy.spin_once(self.node, timeout_sec=0.1)


def format_detections(detections):
    rows = []
    for rank, detection in enumerate(detections[:MAX_PRINTED_DETECTIONS], 1):
        box, centre = detection.bbox, detection.bbox.center.position
        corner_and_size = centre.x - box.size_x / 2, centre.y - box.size_y / 2, box.size_x, box.size_y
        score, likelihood = (result.hypothesis.score for result in detection.results)
        rows.append([rank, score, f"{likelihood:.4f}", *map(round, corner_and_size), detection.id or None])
    return format_table(["rank", "score", "P(o)", "x", "y", "width", "height", "object id"], rows)


def run_node_demo(source, output_directory):
    """Send each image of `source` through the node. Return the number of saved overlays."""
    frames = list_frames(source, warn=print_warning)
    overlay_names = [f"{name}.png" for name in get_output_names(frames)]
    # Only the default directory belongs to the demo. In any other, an existing file is not replaced.
    replaceable_names = overlay_names if output_directory == DEFAULT_OUTPUT_DIRECTORY else []
    output_format = OutputFormat(tuple(map(glob.escape, replaceable_names)))
    saved_count = 0
    with ExitStack() as stack:
        inputs = [frame.path for frame in frames]
        directory = stack.enter_context(stage_directory(output_directory, True, inputs, output_format))
        directory.mkdir()
        isolate_dds()
        command = [Path(sys.executable).with_name("proposals_node"), "--ros-args", "-r", f"__ns:={NAMESPACE}"]
        process = stack.enter_context(subprocess.Popen(command))
        stack.callback(process.terminate)
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.shutdown)
        camera = CameraNode(process)
        for frame, overlay_name in zip(frames, overlay_names):
            try:
                rgb = frame.rgb()
            except ValueError as error:
                print_warning(f"demo: skipped {error}")
                continue
            detection_array, overlay = camera.process_frame(rgb)
            print(f"\n{frame.path.name}: {len(detection_array.detections)} detections, best first")
            print(format_detections(detection_array.detections), flush=True)
            write_image(directory / overlay_name, decode_rgb(overlay))
            saved_count += 1
        if not saved_count:
            raise ValueError(f"{source}: no image could be read")
    return saved_count


def run_map_demo(output_directory):
    """Run `ddcrp scene` on a generated sequence. Exit if it fails."""
    from ddcrp_proposals_ros.offline.scenes import generate_sequence, write_sequence

    print(f"\nScene map of a generated table top, from {SEQUENCE_LENGTH} posed RGB-D frames:", flush=True)
    with tempfile.TemporaryDirectory() as sequence_directory:
        write_sequence(Path(sequence_directory), generate_sequence(SEQUENCE_LENGTH))
        if exit_status := run_ddcrp(["scene", sequence_directory, f"--out={output_directory}", "--overwrite"]):
            sys.exit(exit_status)
    print(f"\nSaved the map in {output_directory.absolute()}; see contact_sheet.png and scene.json")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", nargs="?", type=Path, help="an image, or a directory of images [a sample photo]")
    parser.add_argument("--out", type=Path, default=DEFAULT_OUTPUT_DIRECTORY, help="the output directory [%(default)s]")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the node is stopped too
    try:
        source = args.input.expanduser() if args.input else Path(str(files("skimage.data") / "coffee.png"))
        saved_count = run_node_demo(source, args.out)
        print(f"\nSaved {saved_count} overlay{'s' * (saved_count > 1)} in {args.out.absolute()}")
        if not args.input:
            run_map_demo(args.out / "scene")
    except (OSError, ValueError) as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
