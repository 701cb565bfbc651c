"""Print the seconds from starting `proposals_node` to receiving its first detections.

startup.py runs this with each checkout's interpreter, so it uses only the node's public ROS interface.
"""

import array
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import rclpy
from rclpy.node import Node
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

CAMERA_PERIOD = 0.1  # seconds; a faster camera would take CPU time from the node that is starting
TIMEOUT = 600  # seconds
# With localhost discovery, a starting Fast DDS 3.2 participant often drops the reply to its first announcement. It
# would then wait up to 3 s for the camera's next one, whatever the node does, so this camera announces every 50 ms.
PROFILE = """<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
<participant profile_name="probe" is_default_profile="true"><rtps><builtin><discovery_config>
<leaseAnnouncement><sec>0</sec><nanosec>50000000</nanosec></leaseAnnouncement>
</discovery_config></builtin></rtps></participant></profiles>"""


def create_camera_node() -> Node:
    with tempfile.NamedTemporaryFile("w", suffix=".xml") as file:
        print(PROFILE, file=file, flush=True)
        os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = file.name  # the name that every distribution reads
        node = rclpy.create_node("startup_probe")
        del os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"]
    return node


def main() -> None:
    bgr = cv2.imread(sys.argv[1])
    height, width = bgr.shape[:2]
    image = Image(height=height, width=width, encoding="bgr8", step=3 * width, data=array.array("B", bgr.tobytes()))
    rclpy.init(args=[])
    node = create_camera_node()
    publisher = node.create_publisher(Image, "image", 1)
    received_messages: list[Detection2DArray] = []
    node.create_subscription(Detection2DArray, "ddcrp_proposals/detections", received_messages.append, 1)

    def publish_image() -> None:
        image.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(image)

    node.create_timer(CAMERA_PERIOD, publish_image)
    start_time = time.perf_counter()
    with subprocess.Popen([Path(sys.executable).with_name("proposals_node")], stdout=sys.stderr) as process:
        while not received_messages and process.poll() is None and time.perf_counter() - start_time < TIMEOUT:
            rclpy.spin_once(node, timeout_sec=CAMERA_PERIOD)
        duration = time.perf_counter() - start_time
        process.send_signal(signal.SIGINT)
    if not received_messages:
        sys.exit(f"proposals_node published no detections in {duration:.0f} s")
    print(duration)


if __name__ == "__main__":
    main()
