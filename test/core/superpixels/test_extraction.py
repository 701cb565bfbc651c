from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data, measure

from ddcrp_proposals_ros.core.config import Config
from ddcrp_proposals_ros.core.frame import Frame
from ddcrp_proposals_ros.core.superpixels.extraction import Superpixels, extract_superpixels
from ddcrp_proposals_ros.offline.datasets import read_dataset

DATASET_DIRECTORY = Path(__file__).parents[4] / "shared/data/objects"


def extract(rgb, ignore=None, **parameters):
    return extract_superpixels(Frame.from_arrays(rgb, ignore=ignore), Config.from_settings(**parameters))


def list_adjacent_pairs(labels):
    pairs = [np.stack([a.ravel(), b.ravel()], 1) for a, b in ((labels[1:], labels[:-1]), (labels.T[1:], labels.T[:-1]))]
    pairs = np.sort(np.concatenate(pairs), axis=1)
    return pairs[pairs[:, 0] != pairs[:, 1]]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 3000), st.sampled_from([0.1, 7.0, 45.0]))
def test_labels_are_connected_and_consecutive_on_noise(height, width, count, compactness):
    rgb = np.random.default_rng(count).integers(0, 256, (height, width, 3), np.uint8)
    superpixels = extract(rgb, superpixels=count, compactness=compactness)
    assert measure.label(superpixels.labels + 1, connectivity=1).max() == len(superpixels)
    assert np.array_equal(np.unique(superpixels.labels), np.arange(len(superpixels)))


@pytest.mark.parametrize("slic", ["numba", "skimage"])
def test_moments_boxes_and_boundaries_match_pixels(slic):
    superpixels = extract(data.coffee()[::3, ::3], preset="paper", superpixels=150, slic=slic)
    labels = superpixels.labels
    assert 100 < len(superpixels) < 200
    for label in range(len(superpixels)):
        y, x = np.nonzero(labels == label)
        assert superpixels.moments[label].tolist() == [len(x), x.sum(), y.sum(), x @ x, x @ y, y @ y]
        assert superpixels.boxes[label].tolist() == [x.min(), y.min(), x.max() + 1, y.max() + 1]
    edges, pixel_pairs = superpixels.find_boundaries()
    expected, lengths = np.unique(list_adjacent_pairs(labels), axis=0, return_counts=True)
    assert dict(zip(map(tuple, edges), np.bincount(pixel_pairs[:, 2]))) == dict(zip(map(tuple, expected), lengths))
    assert np.array_equal(labels.ravel()[pixel_pairs[:, :2]], edges[pixel_pairs[:, 2]])


def test_ignored_pixels_form_one_superpixel_without_edges():
    rgb = data.coffee()[::3, ::3]
    ignore = np.random.default_rng(0).random(rgb.shape[:2]) < 0.3
    superpixels = extract(rgb, ignore, superpixels=150)
    assert np.array_equal(superpixels.labels == superpixels.ignored_label, ignore)
    assert superpixels.ignored_label not in superpixels.find_boundaries().edges


@pytest.mark.skipif(not DATASET_DIRECTORY.is_dir(), reason="needs the labelled frames in ../shared/data")
def test_achievable_segmentation_accuracy_matches_scikit_image():
    def compute_accuracy(frame, slic):
        counts = np.zeros((2000, frame.read_labels().max() + 1))
        np.add.at(counts, (extract(frame.rgb(), preset="paper", slic=slic).labels, frame.read_labels()), 1)
        return counts.max(axis=1).sum() / counts.sum()

    assert all(
        compute_accuracy(frame, "numba") > compute_accuracy(frame, "skimage") - 0.01
        for frame in read_dataset(DATASET_DIRECTORY)[::40]
    )


def test_snap_preserves_corner_that_blur_rounds():
    rgb = np.full((90, 120, 3), 40, np.uint8)
    rgb[31:64, 43:82] = 220

    def count_mixed_superpixels(snap):
        labels, inside = extract(rgb, superpixels=100, blur=3.0, snap=snap).labels, rgb[..., 0] > 100
        return len(set(labels[inside]) & set(labels[~inside]))

    assert count_mixed_superpixels(True) < count_mixed_superpixels(False)


def test_disconnected_labels_with_gaps_are_renumbered_and_keep_all_edges():
    labels = 2 * np.random.default_rng(0).integers(40, size=(60, 60), dtype=np.uint16)
    superpixels = Superpixels.from_labels(labels, np.zeros((3, *labels.shape), np.uint8))
    assert np.array_equal(superpixels.labels, labels // 2)
    expected = np.unique(list_adjacent_pairs(superpixels.labels), axis=0)
    assert len(expected) > 16 * len(superpixels)
    assert np.array_equal(np.unique(superpixels.find_boundaries().edges, axis=0), expected)
