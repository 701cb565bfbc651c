import numpy as np
import pytest
from skimage import data
from sklearn.svm import SVR

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.core.frame import Frame
from ddcrp_proposals_ros.core.geometry.frame_geometry import FrameGeometry
from ddcrp_proposals_ros.core.paper.appearance import compute_appearance, compute_distances
from ddcrp_proposals_ros.core.paper.gestalt import compute_gestalt_measures
from ddcrp_proposals_ros.core.paper.regression import SupportVectorRegressor
from ddcrp_proposals_ros.core.sampler.segments import collect_segments

PHOTO = data.coffee()[::2, ::2]


def test_distance_is_weighted_total_variation_of_three_histograms():
    rgb = PHOTO[:20, 60:120].copy()
    labels = np.tile(np.arange(60) // 30, (20, 1)).astype(np.uint16)
    colours, histograms = compute_appearance(rgb, labels, np.array([600, 600]), 16)
    red, green, blue = rgb.astype(float).transpose(2, 0, 1)
    channels = ((red + green + blue) / 3, (0, 255)), (red - green, (-255, 255)), (blue - (red + green) / 2, (-255, 255))
    expected = [
        0.5 * np.abs(np.subtract(*(np.histogram(values[labels == side], 16, span)[0] for side in (0, 1)))).sum() / 600
        for values, span in channels
    ]
    weights = (0.5, 0.3, 0.2)
    assert compute_distances(histograms, np.array([[0, 1]]), weights)[0] == pytest.approx(np.dot(weights, expected))
    assert colours[1] == pytest.approx(rgb[:, 30:].mean(axis=(0, 1)))


def test_regressor_matches_scikit_learn():
    rng = np.random.default_rng(0)
    measures, center, scale = rng.normal(size=(80, 7)), np.full(7, 0.3), np.full(7, 3.0)
    fitted = SVR(gamma=1.0).fit((measures - center) / scale, rng.uniform(0.3, 0.7, 80))
    arrays = SupportVectorRegressor(
        center, scale, fitted.support_vectors_, fitted.dual_coef_[0], fitted.intercept_
    )._asdict()
    assert SupportVectorRegressor.from_arrays(arrays).predict(measures) == pytest.approx(
        fitted.predict((measures - center) / scale), abs=1e-4
    )


def test_weighted_scores_equal_plain_scores_times_likelihood():
    plain, weighted = (
        Proposer("paper", ranking=ranking, suppress=False, max_proposals=5000).propose(PHOTO)
        for ranking in ("plain", "weighted")
    )
    assert np.sort(plain.scores * plain.likelihoods)[::-1] == pytest.approx(weighted.scores)
    assert plain.samples.shape == (50, plain.membership.shape[1])
    assert plain.areas.min() >= 0.001 * PHOTO[..., 0].size
    assert plain.areas.max() <= 0.1 * PHOTO[..., 0].size
    assert plain.likelihoods.sum() < 1  # not renormalised after the size filter


def test_suppression_is_greedy_by_mask_iou():
    unsuppressed, kept = (
        Proposer("paper", suppress=suppress, max_proposals=5000).propose(PHOTO) for suppress in (False, True)
    )
    intersections = (unsuppressed.membership * unsuppressed.superpixel_areas.astype(float)) @ unsuppressed.membership.T
    iou, expected = intersections / (unsuppressed.areas[:, None] + unsuppressed.areas - intersections), []
    for index in range(len(unsuppressed)):
        if not (iou[index, expected] > 0.5).any():
            expected.append(index)
    assert len(expected) < len(unsuppressed)
    assert np.array_equal(unsuppressed.membership[expected], kept.membership)


@pytest.mark.parametrize("settings", [{}, {"samples": 1}, {"chains": 3, "samples": 4}], ids=str)
def test_scores_equal_regression_on_directly_computed_measures(settings):
    model, frame = Proposer("paper", ranking="plain", **settings).model, Frame.from_arrays(PHOTO)
    superpixels, _ = model.process_pixels(FrameGeometry(frame))
    samples = model.sample_partitions(model.build_graph(frame, superpixels))
    candidates = collect_segments(samples.partitions, superpixels.areas, model.config)
    expected = model.regressor.predict(compute_gestalt_measures(candidates, superpixels, samples.contours))
    assert model.score_candidates(samples, candidates).scores == pytest.approx(expected)
