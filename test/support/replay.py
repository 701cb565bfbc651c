"""Recordings for the replay tests, and the comparison of live detections with those of `ddcrp bag`."""

import numpy as np

from ddcrp_proposals_ros.cli.main import main
from ddcrp_proposals_ros.offline.bags.reader import open_bag
from ddcrp_proposals_ros.offline.io.images import write_image
from ddcrp_proposals_ros.ros.decoding.timestamps import get_stamp

FRAME_COUNT = 3


def write_recording(directory, rgb):
    """Write shifted copies of `rgb` as a frame directory, and as a bag that also has their detections. Return both."""
    frame_directory, bag_path = directory / "Jo's kitchen", directory / "Jo's bag"
    frame_directory.mkdir()
    for index in range(FRAME_COUNT):
        write_image(frame_directory / f"{index}.png", np.roll(rgb, 5 * index, axis=1))
    assert main(["bag", str(frame_directory), str(bag_path), "--topics", "detections", "--copy-inputs"]) == 0
    return frame_directory, bag_path


def summarise_detections(messages):
    """Return the boxes and scores of each message, by stamp."""
    return {
        get_stamp(message): [
            (detection.bbox, [result.hypothesis.score for result in detection.results])
            for detection in message.detections
        ]
        for message in messages
    }


def read_bag_detections(bag_path):
    with open_bag(bag_path) as bag:
        (topic,) = [topic for topic in bag.message_counts if topic.name.endswith("/detections")]
        return summarise_detections(bag.read_messages(topic))


def get_live_detections(recorder):
    return summarise_detections(messages["detections"] for messages in recorder.frames.values())
