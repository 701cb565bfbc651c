"""Selection by a point or a box, and the attributes of proposals."""

import numpy as np
import pytest

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.core.filters import describe_exclusion
from ddcrp_proposals_ros.offline.scenes import on_table, render, standing

TRUNCATED_LABEL, OCCLUDED_LABEL, FLOATING_LABEL = 1, 2, 4


@pytest.fixture(scope="module")
def rendering():
    solids = [
        standing((0.16, 0.08, 0.1), (-0.45, 0), (200, 40, 30)),
        standing((0.12, 0.06, 0.2), (-0.1, 0.08), (30, 90, 200)),
        standing((0.16, 0.05, 0.13), (-0.1, -0.03), (40, 160, 60)),
        standing((0.1, 0.07, 0.08), (0.2, 0), (120, 40, 150)).transform(np.eye(3), (0, 0, 0.1)),
    ]
    return render(on_table(solids), 0)


@pytest.fixture(scope="module")
def proposals(rendering):
    return Proposer().propose(rendering.rgb, rendering.exact_depth, rendering.intrinsics)


def compute_iou(first, second):
    return (first & second).sum() / (first | second).sum()


def compute_prompts(mask):
    rows, columns = np.nonzero(mask)
    return (np.median(columns), np.median(rows)), (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)


@pytest.mark.parametrize("settings", [{}, {"working_pixels": 320 * 240}, {"preset": "paper"}])
def test_prompts_select_objects_that_are_not_returned(rendering, settings):
    proposals = Proposer(max_proposals=1, **settings).propose(
        rendering.rgb, rendering.exact_depth, rendering.intrinsics
    )
    for label in range(1, 5):
        expected = rendering.labels == label
        point, box = compute_prompts(expected)
        by_point, by_box = proposals.select_by_point(point), proposals.select_by_box(box)
        min_point_iou, min_box_iou = (0, 0.7) if "preset" in settings else (0.75, 0.75)  # "paper" segments faces
        assert compute_iou(by_box.mask, expected) > min_box_iou
        assert compute_iou(by_point.mask, expected) > min_point_iou
        assert by_box.box.tolist() == list(compute_prompts(by_box.mask)[1])
        assert 0 < by_point.score <= 1 and 0 < by_box.score <= 1
    assert by_box.box_3d.size == pytest.approx((0.1, 0.07, 0.08), abs=0.02)
    assert proposals.project(by_box.box_3d.center) == pytest.approx(point, abs=8)


def test_box_without_a_visible_object_is_shaped_by_the_box():
    selection = Proposer().propose(np.full((240, 320, 3), 128, np.uint8)).select_by_box((100, 80, 140, 110))
    assert selection.mask[95, 120] and not selection.mask[80, 100]
    assert selection.mask[80:110, 100:140].sum() == selection.mask.sum() > 0.5 * 40 * 30


def test_point_on_table_selects_nothing(proposals):
    assert proposals.select_by_point((400, 440)) is None


def test_prompts_on_ignored_pixels_select_nothing(rendering):
    point, box = compute_prompts(rendering.labels == FLOATING_LABEL)
    ignore = np.zeros(rendering.labels.shape, bool)
    ignore[box[1] : box[3], box[0] : box[2]] = True
    proposals = Proposer().propose(rendering.rgb, ignore=ignore)
    assert proposals.select_by_point(point) is None
    assert proposals.select_by_box(box) is None


def test_box_is_clipped_to_the_image(proposals, rendering):
    _, (_, top, right, bottom) = compute_prompts(rendering.labels == TRUNCATED_LABEL)
    clipped, unclipped = (proposals.select_by_box((left, top, right, bottom)) for left in (0, -50))
    assert np.array_equal(clipped.mask, unclipped.mask)


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ((640, 10), "outside the 640x480 image"),
        ((np.nan, 10), "outside the 640x480 image"),
        ((10, 10, 10, 50), "empty"),
        ((50, 50, 10, 10), "empty"),
        ((700, 10, 750, 50), "outside the 640x480 image"),
        ((0, 0, np.inf, 50), "finite"),
    ],
)
def test_invalid_prompt_raises_with_cause(proposals, prompt, cause):
    with pytest.raises(ValueError, match=cause):
        (proposals.select_by_point if len(prompt) == 2 else proposals.select_by_box)(prompt)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"max_size": 0.05}, "max_size 0.05"), ({"min_depth": 2}, "min_depth 2"), ({"region_right": 0.5}, "region_right")],
)
def test_exclusion_names_the_filter(proposals, rendering, settings, cause):
    selection = proposals.select_by_box(compute_prompts(rendering.labels == FLOATING_LABEL)[1])
    assert describe_exclusion(selection, proposals, Proposer(max_depth=2).config) is None
    assert cause in describe_exclusion(selection, proposals, Proposer(**settings).config)


def test_attributes_match_the_scene(proposals, rendering):
    masks = [proposals.mask(index) for index in range(len(proposals))]
    labels = np.arange(1, 5)
    indices = [np.argmax([compute_iou(mask, rendering.labels == label) for mask in masks]) for label in labels]
    attributes = proposals.compute_attributes(indices)
    assert np.array_equal(attributes.truncated > 0.5, labels == TRUNCATED_LABEL)
    assert np.array_equal(attributes.occluded > 0.15, labels == OCCLUDED_LABEL)
    assert np.array_equal(attributes.supported < 0.5, labels == FLOATING_LABEL)
    for name, values in attributes._asdict().items():
        assert getattr(proposals, name)[indices] == pytest.approx(values, abs=1e-5)
        assert ((values >= 0) & (values <= 1)).all()
    assert [len(values) for values in proposals.compute_attributes([])] == [0] * 4


def test_depth_attributes_are_nan_without_depth(rendering):
    proposals = Proposer().propose(rendering.rgb)
    assert np.isnan([proposals.occluded, proposals.supported]).all()
    assert np.isfinite([proposals.truncated, proposals.split]).all()
    assert proposals.select_by_box(proposals.boxes[0]).box_3d is None


@pytest.mark.parametrize("settings", [{"max_depth": 2}, {"min_size": 0.01}])
def test_metric_filter_passes_nothing_without_depth(rendering, settings):
    proposer, (name,) = Proposer(**settings), settings
    for arguments, cause in [((), "has none"), ((rendering.depth, (525, 525, 900, 700)), "principal point")]:
        proposals = proposer.propose(rendering.rgb, *arguments)
        assert len(proposals) == 0
        assert name in proposals.depth_error and cause in proposals.depth_error
