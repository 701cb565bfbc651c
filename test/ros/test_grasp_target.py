"""The example planner's choice of target, on the messages that the node would publish."""

import runpy
from pathlib import Path

import numpy as np
from std_msgs.msg import Header
from support.geometry import DATA_DIRECTORY, requires_data

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.offline.io.sequences import list_frames
from ddcrp_proposals_ros.offline.scenes import on_table, render, standing
from ddcrp_proposals_ros.ros.client import _decode_proposals
from ddcrp_proposals_ros.ros.config import NodeConfig
from ddcrp_proposals_ros.ros.encoding.encoder import OutputEncoder

PLANNER = runpy.run_path(str(Path(__file__).parents[2] / "examples/grasp_planner.py"))
TOPICS = "detections", "superpixels", "membership", "objects_3d", "attributes"


def run_planner(frames):
    """Yield the target's mask, or None, for each (rgb, depth, intrinsics)."""
    proposer, encoder, selector = Proposer(), OutputEncoder(), PLANNER["TargetSelector"]()
    config, header = NodeConfig.from_settings(use_depth=True), Header()
    for rgb, depth, intrinsics in frames:
        header.stamp.nanosec += 10**7
        proposals = proposer.propose(rgb, depth, intrinsics)
        received = _decode_proposals(dict(encoder.encode(proposals, rgb, header, TOPICS, config)))
        box = selector.select_box(received, gripper_width=0.08, max_size=0.25)
        yield box and received.mask(received.ids.tolist().index(selector.target_id))


def get_majority_label(labels, mask):
    return None if mask is None else int(np.bincount(labels[mask]).argmax())


def test_target_is_graspable_and_kept_until_it_is_gone():
    ungraspable = [
        standing((0.12, 0.05, 0.1), (-0.46, 0), (200, 40, 30)),  # truncated
        standing((0.15, 0.13, 0.12), (-0.2, 0.1), (30, 90, 200)),  # wider than the gripper
        standing((0.1, 0.05, 0.08), (0.25, 0.1), (120, 40, 150)).transform(np.eye(3), (0, 0, 0.1)),  # unsupported
    ]
    first, second = (
        standing((0.06, 0.04, 0.06), (0, -0.15), (40, 160, 60)),
        standing((0.1, 0.05, 0.15), (0.03, 0.1), (230, 120, 20)),
    )
    neither, only_first, both = (render(on_table(ungraspable + solids)) for solids in ([], [first], [first, second]))
    only_second = render(on_table([*ungraspable, second]))
    missed_count = PLANNER["MAX_MISSED_FRAMES"]
    renderings = [neither, only_first, both, only_second, both, *[only_second] * (missed_count + 1)]
    masks = run_planner((rendering.rgb, rendering.exact_depth, rendering.intrinsics) for rendering in renderings)
    targets = [get_majority_label(both.labels, mask) for mask in masks]
    assert targets == [None, 4, 4, None, 4, *[None] * missed_count, 5]


@requires_data
def test_target_does_not_change_in_a_still_scene():
    frames = list_frames(DATA_DIRECTORY / "sequences/ycbv_0050", use_depth=True)
    masks = list(run_planner((frame.rgb(), frame.read_depth(), frame.intrinsics) for frame in frames))
    grasped = [mask for mask in masks if mask is not None]
    assert len(grasped) >= 18
    assert min((mask & grasped[0]).sum() / (mask | grasped[0]).sum() for mask in grasped) > 0.5
