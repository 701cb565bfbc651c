"""Frame scores and summaries against dense masks, worked examples and pycocotools."""

import numpy as np
import pytest
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ddcrp_proposals_ros.offline.datasets import GroundTruth, MaskSet
from ddcrp_proposals_ros.offline.evaluation import Candidates, score_frame, summarise_frames
from ddcrp_proposals_ros.offline.evaluation.summary import compute_calibration

SHAPE = (90, 120)
LEFT, RIGHT, EMPTY_CORNER = (0, 0, 20, 20), (40, 0, 80, 20), (100, 70, 120, 90)


def draw_masks(*boxes):
    masks = np.zeros((len(boxes), *SHAPE), bool)
    for mask, (x0, y0, x1, y1) in zip(masks, boxes):
        mask[y0:y1, x0:x1] = True
    return masks


def draw_labels(*boxes):
    return np.tensordot(np.arange(1, len(boxes) + 1), draw_masks(*boxes), 1)


def score_boxes(boxes, objects=(LEFT, RIGHT), ignore=None, scores=None, object_indices=None):
    candidates = Candidates.from_masks(draw_masks(*boxes))
    candidates = Candidates(
        candidates.boxes, candidates.masks, scores, None if object_indices is None else np.array(object_indices, int)
    )
    return score_frame(candidates, GroundTruth.from_labels(draw_labels(*objects), ignore))


def test_mask_ious_match_dense_masks():
    rng = np.random.default_rng(0)
    superpixels, membership = rng.integers(0, 40, SHAPE, np.uint16), rng.random((15, 40)) < 0.3
    labels = rng.choice([0, 3, 700], SHAPE)
    ignore = (rng.random(SHAPE) < 0.2) & (labels == 0)
    regions = MaskSet(superpixels, membership)
    score = score_frame(Candidates(regions.compute_boxes(), regions), GroundTruth.from_labels(labels, ignore))
    dense_masks = membership[:, superpixels] & ~ignore
    expected = [[(mask & (labels == k)).sum() / (mask | (labels == k)).sum() for k in (3, 700)] for mask in dense_masks]
    assert np.allclose(score.mask_ious, expected)


def test_average_recall_and_ious_equal_pycocotools():
    rng = np.random.default_rng(1)
    images, objects, detections, scores = [], [], [], []
    for image_id, count in enumerate((1, 3, 6, 4)):
        corners = [(40 * (k % 3) + 5, 45 * (k // 3) + 5) for k in range(count)]
        true_boxes = np.array([(x, y, x + 29, y + 31) for x, y in corners])
        boxes = (true_boxes[rng.integers(0, count, 130)] + rng.integers(-8, 9, (130, 4))).clip(0, (120, 90, 120, 90))
        scores.append(score_boxes(boxes, true_boxes))
        images.append({"id": image_id, "height": SHAPE[0], "width": SHAPE[1]})
        true_rles, rles = (
            rle.encode(np.asfortranarray(draw_masks(*b).transpose(1, 2, 0))) for b in (true_boxes, boxes)
        )
        entry = {"image_id": image_id, "category_id": 1, "iscrowd": 0, "area": 29 * 31}
        objects += [
            {**entry, "id": 10 * image_id + k + 1, "segmentation": encoded} for k, encoded in enumerate(true_rles)
        ]
        detections += [{**entry, "segmentation": encoded, "score": -rank} for rank, encoded in enumerate(rles)]
        assert np.allclose(scores[-1].mask_ious, rle.iou(rles, true_rles, [0] * count))
        assert np.allclose(scores[-1].box_ious, rle.iou(rle.toBbox(rles), rle.toBbox(true_rles), [0] * count))
    coco = COCO()
    coco.dataset = {"info": {}, "images": images, "annotations": objects, "categories": [{"id": 1}]}
    coco.createIndex()

    def compute_coco_recall(image_ids):
        evaluation = COCOeval(coco, coco.loadRes([dict(entry) for entry in detections]), "segm")
        evaluation.params.imgIds = image_ids
        evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
        return evaluation.stats[8]

    summary = summarise_frames(scores)
    assert 0.3 < summary["ar@100"] < 0.95
    assert summary["pooled_ar@100"] == pytest.approx(compute_coco_recall([0, 1, 2, 3]))
    assert summary["ar@100"] == pytest.approx(np.mean([compute_coco_recall([image_id]) for image_id in range(4)]))


def test_curves_and_areas_match_worked_example():
    summary = summarise_frames([score_boxes([LEFT, EMPTY_CORNER, RIGHT])])
    assert summary["curves"]["precision"][:4] == pytest.approx([1, 1 / 2, 2 / 3, 2 / 3])
    assert summary["curves"]["recall"][:4] == [0.5, 0.5, 1, 1]
    assert summary["recall_area"] == 199
    assert (summary["mask_recall@1"], summary["box_recall@10"]) == (0.5, 1)


def test_recall_is_averaged_over_nonempty_frames():
    frames = [score_boxes([LEFT], [LEFT]), score_boxes([LEFT], [LEFT, RIGHT]), score_boxes([LEFT], [])]
    assert summarise_frames(frames)["mask_recall@20"] == 0.75


def test_global_recall_counts_detection_in_any_frame():
    frames = [score_boxes([LEFT]), score_boxes([EMPTY_CORNER, RIGHT])]
    assert summarise_frames(frames, [frames])["curves"]["global_recall"][:2] == [0.5, 1]
    assert "global_recall_area" not in summarise_frames(frames)


def test_iou_threshold_is_inclusive():
    assert summarise_frames([score_boxes([(0, 0, 20, 10)], [LEFT])])["ar@100"] == pytest.approx(0.1)


def test_small_objects_and_ignored_regions_are_excluded():
    too_small, smallest_valid = (30, 40, 39, 51), (60, 40, 70, 50)
    score = score_boxes(
        [too_small, EMPTY_CORNER, smallest_valid], [too_small, smallest_valid], draw_masks(EMPTY_CORNER)[0], np.ones(3)
    )
    summary = summarise_frames([score])
    assert (summary["objects"], summary["curves"]["precision"][2], summary["ece"]) == (1, 1, 0)


def test_overlap_matches_masks_to_objects_one_to_one():
    summary = summarise_frames([score_boxes([(40, 0, 70, 20), (70, 0, 80, 20), LEFT], object_indices=[0, 1])])
    assert summary["overlap_precision"] == 600 / 800
    assert summary["overlap_recall"] == 600 / 1200
    assert summary["overlap_f"] == pytest.approx(0.6)


def test_calibration_error_weights_bins_by_count():
    result = compute_calibration(np.array([0.25, 0.25, 0.25, 0.25, 1.0]), np.array([1, 0, 0, 0, 0]))
    assert result["ece"] == pytest.approx(0.2)
    assert result["reliability"] == {"score": [0.25, 1], "hit_rate": [0.25, 0], "count": [4, 1]}


def test_top_20_calibration_excludes_lower_ranks():
    summary = summarise_frames([score_boxes([EMPTY_CORNER] * 100, scores=np.repeat([0.5, 0], [20, 80]))])
    assert (summary["ece"], summary["ece@20"]) == pytest.approx((0.1, 0.5))


def test_no_proposals_score_zero():
    summary = summarise_frames([score_boxes([], scores=np.zeros(0), object_indices=[])])
    assert [summary[key] for key in ("ar@100", "recall_area", "precision_area", "overlap_f")] == [0, 0, 0, 0]


def test_method_without_masks_gets_only_box_metrics():
    summary = summarise_frames(
        [score_frame(Candidates(np.array([RIGHT])), GroundTruth.from_labels(draw_labels(LEFT, RIGHT)))]
    )
    assert summary["box_recall@200"] == 0.5
    assert "ar@100" not in summary
