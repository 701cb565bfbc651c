"""The tracker on constructed proposals, and on the default model's proposals for real frames."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support.geometry import DATA_DIRECTORY, requires_data

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.core.frame import Frame
from ddcrp_proposals_ros.core.geometry.boxes import Box3D
from ddcrp_proposals_ros.core.tracking import Tracker
from ddcrp_proposals_ros.core.tracking.ids import MAX_ID, IdAllocator
from ddcrp_proposals_ros.core.tracking.templates import compute_ious, create_templates
from ddcrp_proposals_ros.offline.datasets import MaskSet, read_dataset
from ddcrp_proposals_ros.offline.evaluation.tracking_metrics import (
    generate_pan_shifts,
    propose_shifted_frames,
    shift_image,
    track_labels,
)

BACKGROUND = cv2.resize(np.random.default_rng(0).integers(60, 160, (24, 32, 3), np.uint8), (640, 480))
LEFT, MIDDLE, RIGHT = np.s_[200:260, 200:240], np.s_[200:260, 250:290], np.s_[200:260, 300:340]
TOP, BOTTOM = np.s_[200:226, 200:240], np.s_[226:260, 200:240]  # the parts of LEFT
MERGED = np.s_[200:260, 200:290]
ALL = [LEFT, MIDDLE, RIGHT]


def create_proposals(objects, others=(), drawn=ALL, shift=(0, 0), stride=1, colour=(230, 40, 40), image=BACKGROUND):
    """Return proposals with the masks `objects` and `others`, for `image` with identical rectangles `drawn` on it."""

    def transform_image(array):
        return shift_image(array, shift)[::stride, ::stride]

    rgb, masks = image.copy(), np.zeros((len(objects) + len(others), 480, 640), np.uint8)
    for rectangle in drawn:
        rgb[rectangle] = colour
    for mask, rectangle in zip(masks, [*objects, *others]):
        mask[rectangle] = 1
    frame = Frame.from_arrays(transform_image(rgb))
    regions = MaskSet.from_masks(map(transform_image, masks), frame.shape)
    return SimpleNamespace(
        frame=frame,
        working_superpixels=regions.region_labels.astype(np.uint16),
        membership=regions.membership,
        areas=regions.compute_areas(),
        objects=np.arange(len(objects)),
    )


def track_frames(*frames, tracker=None):
    tracker = tracker or Tracker()
    return [tracker.update(frame).tolist() for frame in frames]


def test_template_ious_approximate_mask_ious():
    proposals = create_proposals([LEFT, TOP, MERGED, RIGHT])
    masks = proposals.membership[:, proposals.working_superpixels]
    expected = np.array([[(first & second).sum() / (first | second).sum() for second in masks] for first in masks])
    assert compute_ious(create_templates(proposals, proposals.objects), proposals) == pytest.approx(expected, abs=0.07)


def test_ids_are_independent_of_rank():
    assert track_frames(create_proposals(ALL), create_proposals(ALL[::-1])) == [[1, 2, 3], [3, 2, 1]]


@pytest.mark.parametrize("image", [BACKGROUND, np.full_like(BACKGROUND, 128)], ids=["textured", "plain"])
def test_identical_objects_keep_ids_in_fast_pan(image):
    frames = [create_proposals(ALL, shift=shift, image=image) for shift in generate_pan_shifts(0, frame_count=10)]
    assert track_frames(*frames) == [[1, 2, 3]] * 10


def test_shift_by_object_spacing_does_not_swap_ids():
    assert track_frames(create_proposals(ALL), create_proposals(ALL, shift=(100, 0)))[-1] == [1, 2, 3]


def test_independently_moving_object_keeps_id():
    rectangles = [np.s_[100:130, left : left + 30] for left in range(100, 400, 40)]
    frames = [create_proposals([LEFT, rectangle], drawn=[LEFT, rectangle]) for rectangle in rectangles]
    assert track_frames(*frames) == [[1, 2]] * len(frames)


def test_ids_persist_through_misses_with_camera_motion():
    misses = [create_proposals([], shift=(25 * step, 0)) for step in range(1, 5)]
    assert track_frames(create_proposals(ALL), *misses, create_proposals(ALL, shift=(125, 0)))[-1] == [1, 2, 3]


def test_ids_persist_through_black_frames():
    black = create_proposals([], drawn=[], image=np.zeros_like(BACKGROUND))
    assert track_frames(create_proposals(ALL), black, black, create_proposals(ALL, shift=(50, 10)))[-1] == [1, 2, 3]


def test_object_keeps_id_after_leaving_image():
    shifts = [0, -80, -160, -240, -250, -240, -160]
    frames = [create_proposals([RIGHT] if shift < -200 else [RIGHT, LEFT], shift=(shift, 0)) for shift in shifts]
    assert track_frames(*frames)[-1] == [1, 2]


@pytest.mark.parametrize(("miss_count", "expected_id"), [(3, 1), (4, 2)])
def test_track_is_deleted_after_max_missed_frames(miss_count, expected_id):
    tracker = Tracker(max_missed_frames=3)
    track_frames(create_proposals([LEFT]), *[create_proposals([])] * miss_count, tracker=tracker)
    assert tracker.is_alive(1) == (expected_id == 1)
    assert track_frames(create_proposals([LEFT]), tracker=tracker) == [[expected_id]]


def test_low_scoring_proposal_delays_track_deletion():
    frames = create_proposals([LEFT]), *[create_proposals([], others=[LEFT])] * 8, create_proposals([LEFT])
    assert track_frames(*frames, tracker=Tracker(max_missed_frames=3))[-1] == [1]


def test_object_keeps_id_when_alternating_with_its_parts():
    whole, parts = create_proposals([LEFT], others=[TOP, BOTTOM]), create_proposals([TOP, BOTTOM], others=[LEFT])
    assert track_frames(whole, parts, parts, parts, whole, parts, whole)[::2] == [[1], [2, 1], [1], [1]]


def test_neighbours_recover_ids_after_merge():
    separate, merged = create_proposals([LEFT, MIDDLE]), create_proposals([MERGED])
    assert track_frames(separate, merged, merged, merged, separate)[-1] == [1, 2]


def test_replacement_object_gets_new_id():
    assert track_frames(create_proposals([LEFT]), create_proposals([LEFT], colour=(30, 60, 220))) == [[1], [2]]


def test_ids_persist_through_resolution_change():
    frames = create_proposals(ALL), create_proposals(ALL[::-1], stride=4), create_proposals(ALL)
    assert track_frames(*frames) == [[1, 2, 3], [3, 2, 1], [1, 2, 3]]


def test_single_pixel_mask_is_tracked():
    assert track_frames(*[create_proposals([np.s_[101, 101], LEFT])] * 2) == [[1, 2]] * 2


def test_reset_deletes_tracks_without_reusing_ids():
    tracker = Tracker()
    tracker.update(create_proposals([LEFT]))
    tracker.reset()
    assert not tracker.is_alive(1)
    assert track_frames(create_proposals([LEFT]), tracker=tracker) == [[2]]


def test_id_allocation_wraps_and_skips_used_ids():
    allocator = IdAllocator()
    allocator.last_id = MAX_ID - 1
    assert [allocator.allocate_id({1}) for _ in range(2)] == [MAX_ID, 2]


def test_align_box_preserves_axis_signs_per_track():
    tracker = Tracker()
    tracker.update(create_proposals([LEFT, RIGHT]))
    box = Box3D(np.zeros(3), np.eye(3), np.array([0.2, 0.1, 0.1]))
    flipped = Box3D(box.center, np.diag([-1.0, -1, 1]), box.size)
    assert tracker.align_box(1, box) is box
    assert np.array_equal(tracker.align_box(1, flipped).rotation, box.rotation)
    assert tracker.align_box(2, flipped) is flipped


@requires_data
@pytest.mark.parametrize("use_depth", [False, True])
def test_ids_are_constant_in_real_sequence(use_depth):
    proposer = Proposer()
    id_histories = track_labels(
        (
            proposer.propose(frame.rgb(), frame.read_depth() if use_depth else None, frame.intrinsics),
            frame.read_labels(),
        )
        for frame in read_dataset(DATA_DIRECTORY / "sequences/ycbv_0050")
    )
    assert {len(set(ids)) for ids in id_histories.values()} == {1}


@requires_data
def test_ids_persist_through_fast_pan_of_real_frames():
    proposer, id_histories = Proposer(), []
    for scene in "hots/mix_1", "osd/test_mixed":
        frame = read_dataset(DATA_DIRECTORY / "objects" / scene)[0]
        id_histories += track_labels(propose_shifted_frames(proposer, frame, generate_pan_shifts(0), True)).values()
    assert len(id_histories) >= 10
    assert sum(len(set(ids)) == 1 for ids in id_histories) >= 0.9 * len(id_histories)
