import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.offline.evaluation.box_metrics import (
    compute_box_errors,
    create_spaced_solids_scene,
    find_measurable_labels,
)
from ddcrp_proposals_ros.offline.evaluation.tracking_metrics import match_labels_to_objects
from ddcrp_proposals_ros.offline.scenes import CYLINDER, on_table, render, standing

PRESETS = ["default", "paper", "accurate"]
IMAGE = data.coffee()[::2, ::2]


@pytest.fixture(scope="module")
def scene():
    solids = [
        standing((0.16, 0.06, 0.2), (-0.2, 0.12), (200, 40, 30), yaw=0.4),
        standing((0.07, 0.07, 0.1), (0.02, -0.12), (30, 90, 200), radii=CYLINDER),
        standing((0.08, 0.05, 0.05), (0.2, 0.02), (40, 160, 60), yaw=-0.5),
    ]
    return render(on_table(solids), 0)


def propose(scene, depth=True, ignore=None, **parameters):
    return Proposer(**parameters).propose(scene.rgb, scene.depth if depth else None, scene.intrinsics, ignore)


def are_equal(first, second):
    names = ("boxes", "scores", "likelihoods", "membership", "superpixels", "objects")
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in names)


def match_objects(proposals, scene):
    """Return the sorted ground truth labels of `objects`, with 0 for an unmatched one."""
    ious = [
        [0.7] + [(mask & (scene.labels == k)).sum() / (mask | (scene.labels == k)).sum() for k in (1, 2, 3)]
        for mask in map(proposals.mask, proposals.objects)
    ]
    return sorted(map(np.argmax, ious))


def assert_invariants(proposals, shape):
    assert proposals.superpixels.shape == proposals.labels.shape == shape
    assert proposals.boxes.shape == (len(proposals), 4)
    assert proposals.membership.shape == (len(proposals), proposals.superpixels.max() + 1)
    assert (np.diff(proposals.scores) <= 0).all()
    assert ((proposals.scores >= 0) & (proposals.scores <= 1)).all()
    assert len(np.unique(proposals.membership, axis=0)) == len(proposals)
    table_count, labels = sum(len(set(sample)) for sample in proposals.samples), np.zeros(shape, int)
    for index in {*range(min(len(proposals), 12)), *proposals.objects}:
        mask, members = proposals.mask(index), proposals.membership[index]
        assert np.array_equal(mask, members[proposals.superpixels])
        y, x = np.nonzero(mask)
        assert proposals.boxes[index].tolist() == [x.min(), y.min(), x.max() + 1, y.max() + 1]
        assert proposals.areas[index] == len(x)
        is_in_sample = ((proposals.samples == proposals.samples[:, [members.argmax()]]) == members).all(axis=1)
        assert proposals.support[index] == pytest.approx(is_in_sample.mean())
        assert proposals.likelihoods[index] == pytest.approx(is_in_sample.sum() / table_count)
        labels += mask * (index + 1) * (index in proposals.objects)
    assert np.array_equal(proposals.labels, labels)
    assert proposals.membership[proposals.objects].sum(axis=0).max(initial=0) <= 1


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("working_pixels", [640 * 480, 23_456])
def test_result_invariants_hold_in_input_pixels(preset, working_pixels):
    proposals = Proposer(preset, working_pixels=working_pixels).propose(IMAGE)
    assert 20 < len(proposals) <= 200
    assert min(proposals.timings.values()) > 0
    assert_invariants(proposals, IMAGE.shape[:2])
    assert are_equal(pickle.loads(pickle.dumps(proposals)), proposals)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.sampled_from(PRESETS), st.integers(1, 50), st.integers(1, 50), st.sampled_from([1, 3, 256]),
    st.sampled_from([None, 0.0, 0.5, 1.0]), st.sampled_from([0.0, 0.3, 1.0]),
)  # fmt: skip
def test_result_invariants_hold_for_any_small_frame(preset, height, width, levels, valid_fraction, ignored_fraction):
    rng = np.random.default_rng(height * width)
    rgb = (rng.integers(0, levels, (height, width, 3)) * (255 // max(levels - 1, 1))).astype(np.uint8)
    holes = rng.choice([0, np.nan, np.inf, -1, 1e30, 1e-30], (height, width))
    depth = (
        None
        if valid_fraction is None
        else np.where(rng.random(holes.shape) < valid_fraction, rng.uniform(0.5, 2), holes)
    )
    ignore = rng.random(holes.shape) < ignored_fraction
    proposals = Proposer(preset).propose(rgb, depth, (50, 50, width / 2, height / 2), ignore)
    assert_invariants(proposals, (height, width))
    assert not proposals.membership[:, proposals.superpixels[ignore]].any()
    assert 0 <= proposals.same_object((0, 0), (width - 1, height - 1)) <= 1


@pytest.mark.parametrize("preset", PRESETS)
def test_result_depends_only_on_frame_and_seed(preset, scene):
    expected, reused = propose(scene, preset=preset, threads=1), Proposer(preset, threads=3)
    reused.propose(IMAGE)
    assert are_equal(reused.propose(scene.rgb, scene.depth, scene.intrinsics), expected)
    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(lambda _: are_equal(propose(scene, preset=preset), expected), range(4)))
    assert not are_equal(propose(scene, preset=preset, seed=1), expected)


@pytest.mark.parametrize("preset", ["default", "accurate"])
@pytest.mark.parametrize("depth", [False, True])
def test_objects_exclude_the_table(scene, preset, depth):
    min_score = 0.0 if depth else 0.6  # in colour alone, the cylinder's hard shadow scores up to 0.5
    assert match_objects(propose(scene, depth, preset=preset, min_score=min_score), scene) == [1, 2, 3]


@pytest.mark.parametrize("depth", [False, True])
def test_format_1_model_detects_objects(scene, depth):
    proposals = propose(scene, depth, model_file=Path(__file__).parents[1] / "data/default_format_1.npz")
    assert match_objects(proposals, scene) == [1, 2, 3]


def test_object_without_depth_is_detected_by_colour(scene):
    proposals = Proposer().propose(scene.rgb, scene.depth * (scene.labels != 2), scene.intrinsics)
    assert match_objects(proposals, scene) == [1, 2, 3]


def test_depth_bias_applies_only_with_depth(scene):
    def count_tables(depth, depth_bias):
        return len(np.unique(propose(scene, depth, depth_bias=depth_bias, first_bias=0).samples[0]))

    assert count_tables(True, -4) > count_tables(True, 0)
    assert count_tables(False, -4) == count_tables(False, 0)


def test_object_without_colour_contrast_is_detected_by_depth(scene):
    grey = np.random.default_rng(0).integers(120, 136, scene.rgb.shape, np.uint8)
    x, y = np.argwhere(scene.labels == 1).mean(axis=0)[::-1].astype(int)
    proposals = Proposer().propose(grey, scene.depth, scene.intrinsics)
    mask, expected = proposals.labels == proposals.labels[y, x], scene.labels == 1
    assert (mask & expected).sum() / (mask | expected).sum() > 0.5


def test_equivalent_array_formats_give_identical_results(scene):
    proposer, expected = Proposer(), propose(scene)
    metres = np.where(scene.depth > 0, scene.depth / np.float32(1000), np.float32(np.inf))
    doubled = cv2.resize(scene.depth, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    rgb = np.asfortranarray(scene.rgb)
    rgb.flags.writeable = False
    for depth in (metres, metres.astype(float), scene.depth.astype(">u2"), scene.depth[..., None], doubled):
        assert are_equal(proposer.propose(rgb, depth, list(scene.intrinsics)), expected)
    assert are_equal(proposer.propose(rgb, 0 * scene.depth, scene.intrinsics), propose(scene, depth=False))


@pytest.mark.parametrize("value", [0, 128, 255])
def test_blank_frame_has_no_objects(value):
    assert not len(Proposer().propose(np.full((480, 640, 3), value, np.uint8)).objects)


def test_filters_only_remove_proposals(scene):
    unfiltered = propose(scene)
    assert np.array_equal(propose(scene, min_score=0.3).scores, unfiltered.scores[unfiltered.scores >= 0.3])
    assert np.array_equal(propose(scene, max_proposals=2).boxes, unfiltered.boxes[:2])
    assert match_objects(propose(scene, max_size=0.15), scene) == [2, 3]
    assert match_objects(propose(scene, min_size=0.15), scene) == [1]
    nearest, second = sorted(unfiltered.box_3d(index).center[2] for index in unfiltered.objects)[:2]
    assert match_objects(propose(scene, max_depth=(nearest + second) / 2), scene) == [2]
    assert match_objects(propose(scene, min_depth=(nearest + second) / 2), scene) == [1, 3]
    right = propose(scene, region_left=0.4)
    assert match_objects(right, scene) == [2, 3]
    assert right.boxes[:, 0].min() >= 0.4 * 640
    assert match_objects(propose(scene, ignore=scene.labels == 1), scene) == [2, 3]


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize(("size", "ignored_fraction"), [((640, 480), 0.01), ((1280, 720), 0.0005)])
def test_proposals_exclude_ignored_pixels(preset, size, ignored_fraction):
    ignore = np.random.default_rng(0).random(size[::-1]) < ignored_fraction
    proposals = Proposer(preset).propose(cv2.resize(IMAGE, size), ignore=ignore)
    assert len(proposals) > 20
    assert not proposals.membership[:, proposals.superpixels[ignore]].any()


def test_threads_limits_opencv_pool():
    cv2.setNumThreads(4)
    Proposer(threads=1)
    assert cv2.getNumThreads() == 1


def test_propose_works_after_main_thread_exits():
    script = """if True:
        import threading, numpy as np
        from ddcrp_proposals_ros import Proposer

        proposer = Proposer()
        proposer.warm_up()
        def propose_after_exit():
            threading.main_thread().join()
            print(proposer.propose(np.zeros((9, 9, 3), np.uint8)))

        threading.Thread(target=propose_after_exit).start()
    """
    assert "Proposals" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_same_object_separates_objects(scene):
    proposals = propose(scene)
    box, can = (np.argwhere(scene.labels == k).mean(axis=0)[::-1] for k in (1, 2))
    assert proposals.same_object(box - (10, 20), box + np.array([10, 20])) > 0.8
    assert (proposals.same_object([box, (5, 470), (5, 470)], [can, can, (60, 470)]) < 0.2).all()
    assert proposals.same_object(box, can) == proposals.same_object(can, box)
    probability = proposals.pixel_probability(0)
    assert probability[proposals.mask(0)].mean() > 0.8 > 0.02 > probability[~proposals.mask(0)].mean()
    assert proposals.heat_map() == pytest.approx(
        sum(p * proposals.mask(i) for i, p in enumerate(proposals.likelihoods)), abs=1e-6
    )
    with pytest.raises(ValueError, match="outside the 640x480 image"):
        proposals.same_object((640, 0), (0, 0))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((IMAGE / 255,), "H x W x 3 uint8 or uint16, not float64"),
        ((IMAGE[..., 0],), "H x W x 3"),
        ((IMAGE[:0],), "from 1 to"),
        ((np.broadcast_to(np.uint8(0), (9000, 9000, 3)),), "not 9000x9000"),
        ((IMAGE, np.ones(IMAGE.shape[:2])), "depth needs intrinsics"),
        ((IMAGE, np.ones(IMAGE.shape[:2]), (0, 0, 0, 0)), "positive focal"),
        ((IMAGE, np.ones(IMAGE.shape[:2], np.uint8), (300, 300, 150, 100)), "millimetres or float metres"),
        ((IMAGE, np.ones((50, 50)), (9, 9, 9, 9)), "aspect ratio"),
    ],
)
def test_invalid_frame_raises_with_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        Proposer().propose(*arguments)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"super_pixel": 5}, "nearest is 'superpixels'"),
        ({"a": 0.1}, "not used by preset 'default'"),
        ({"preset": "fast"}, "one of default, paper, accurate"),
        ({"min_score": 2}, "from 0.0 to 1.0"),
        ({"seed": 1.5}, "an integer"),
        ({"preset": "accurate", "backbone": ""}, "not empty"),
        ({"min_area": 0.6}, "less than max_area"),
        ({"chains": 1000, "branches": 100}, "samples of"),
    ],
)
def test_invalid_parameter_raises_with_cause(parameters, cause):
    with pytest.raises(ValueError, match=cause):
        Proposer(**parameters)


def test_second_process_uses_cache_and_gives_identical_results(tmp_path):
    script = """if True:
        import numpy as np
        from numba.core import event
        from skimage import data
        from ddcrp_proposals_ros import Proposer

        with event.install_recorder("numba:compile") as compiled:
            for settings in ({"superpixels": 10_000}, {}, {"preset": "paper"}):
                proposer = Proposer(**settings)
                proposer.warm_up()
                with event.install_recorder("numba:compiler_lock") as loaded:
                    proposals = proposer.propose(data.coffee(), 1 + data.coffee()[..., 0] / 999, (500, 500, 300, 200))
                    print(proposals.scores.tolist(), proposals.box_3d(0).center.tolist())
                    print(proposals.same_object((1, 1), (9, 9)))
                    proposer.propose(data.coffee())
                assert not loaded.buffer, "warm_up missed a kernel"
        print(len(compiled.buffer))
    """
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).splitlines()
        for _ in range(2)
    )
    assert int(first.pop()) > int(second.pop()) == 0
    assert first == second


def test_shipped_presets_need_no_pytorch():
    script = "import sys; sys.modules['torch'] = None; import ddcrp_proposals_ros as d; print(d.Proposer('accurate'))"
    assert "Proposer" in subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.mark.parametrize("seed", range(3))
def test_object_boxes_fit_known_solids(seed):
    scene = create_spaced_solids_scene(seed)
    rendering = render(scene, seed)
    proposals = Proposer().propose(rendering.rgb, rendering.depth, rendering.intrinsics)
    matches, labels = match_labels_to_objects(proposals, rendering.labels), find_measurable_labels(rendering)
    assert labels
    for label in labels:
        box = proposals.box_3d(proposals.objects[matches[label]])
        centre_error, side_error = compute_box_errors(box, scene.objects[label - 1][0], scene.camera)
        assert centre_error < 0.015
        assert side_error < 0.02
