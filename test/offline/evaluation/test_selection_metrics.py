from types import SimpleNamespace

import numpy as np
import pytest

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.offline.datasets import GroundTruth
from ddcrp_proposals_ros.offline.evaluation import score_frame, summarise_frames
from ddcrp_proposals_ros.offline.evaluation.report import format_report
from ddcrp_proposals_ros.offline.evaluation.selection_metrics import find_innermost_pixel, score_selections
from ddcrp_proposals_ros.offline.scenes import generate_sequence


def test_innermost_pixel_is_in_thickest_part():
    mask = np.zeros((20, 40), bool)
    mask[:3], mask[5:16, 20:31] = True, True
    assert find_innermost_pixel(mask) == (25, 10)


def test_selection_iou_excludes_ignored_pixels_and_scores_no_selection_zero():
    labels, ignore, mask = np.zeros((3, 40, 60), np.uint8)
    labels[10:31, 10:31], ignore[:, 40:], mask[10:31, 17:] = 1, 1, 1
    prompts = []
    proposals = SimpleNamespace(
        select_by_point=prompts.append, select_by_box=lambda box: prompts.append(box) or SimpleNamespace(mask=mask > 0)
    )
    assert score_selections(proposals, GroundTruth.from_labels(labels, ignore)).tolist() == [
        [0, pytest.approx(14 / 30)]
    ]
    assert prompts == [(20, 20), [10, 10, 31, 31]]


def test_report_includes_selection_metrics():
    (rendering,) = generate_sequence(1, size=(320, 240))
    score = score_frame(Proposer().propose(rendering.rgb), GroundTruth.from_labels(rendering.labels))
    summary = summarise_frames([score])
    assert min(summary["point_iou"], summary["box_iou"], summary["object_recall"]) > 0.5
    assert all(heading in format_report({"scenes": summary}, {}) for heading in ("point IoU", "box IoU", "ECE@20"))
