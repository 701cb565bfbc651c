import numpy as np
import pytest
from scipy.spatial import ConvexHull
from skimage import draw, measure

from ddcrp_proposals_ros.core.config import Config
from ddcrp_proposals_ros.core.paper.gestalt import MEASURE_NAMES, build_contours, compute_gestalt_measures
from ddcrp_proposals_ros.core.sampler.segments import collect_segments
from ddcrp_proposals_ros.core.superpixels.extraction import Superpixels

SHAPE = (150, 200)


def draw_mask(*shapes, hole=None):
    mask = np.zeros(SHAPE, bool)
    for shape in shapes:
        mask[shape] = True
    if hole:
        mask[hole] = False
    return mask


MASKS = {
    "disc": draw_mask(draw.disk((70, 90), 50)),
    "tilted ellipse": draw_mask(draw.ellipse(75, 100, 25, 70, rotation=0.5)),
    "rectangle in the corner": draw_mask(np.s_[:40, :120]),
    "L": draw_mask(np.s_[20:130, 30:55], np.s_[105:130, 30:110]),
    "T": draw_mask(np.s_[20:40, 70:130], np.s_[20:140, 90:110]),
    "ring": draw_mask(draw.disk((70, 90), 60), hole=draw.disk((60, 80), 25)),
}


def measure_mask(mask):
    """Measure a mask that consists of many superpixels."""
    y, x = np.indices(SHAPE)
    labels = (measure.label(1 + mask + 2 * (y // 17 * 20 + x // 13), connectivity=1) - 1).astype(np.uint16)
    superpixels = Superpixels.from_labels(labels, np.zeros((3, *labels.shape), np.uint8))
    sample = np.zeros((1, len(superpixels)), np.uint16)
    sample[0, labels[mask]] = 1
    segments = collect_segments(sample, superpixels.areas, Config.from_settings(preset="paper", max_area=1.0))
    rows = compute_gestalt_measures(segments[segments.areas == mask.sum()], superpixels, build_contours(superpixels))
    return dict(zip(MEASURE_NAMES, rows[0]))


@pytest.mark.parametrize("name", MASKS)
def test_measures_match_scikit_image_and_scipy(name):
    mask, measures = MASKS[name], measure_mask(MASKS[name])
    region = measure.regionprops(mask.astype(int))[0]
    contours = [contour - 1 for contour in measure.find_contours(np.pad(mask, 1).astype(float), 0.5)]
    perimeter = sum(np.linalg.norm(np.diff(contour, axis=0), axis=1).sum() for contour in contours)
    points = np.concatenate([contour[:-1] for contour in contours])
    assert measures["eccentricity"] == pytest.approx(region.eccentricity, abs=1e-4)
    assert measures["solidity"] == pytest.approx(ConvexHull(points).volume / region.area)
    assert measures["solidity"] == pytest.approx(1 / region.solidity, rel=0.02)
    assert measures["convexity"] == pytest.approx(perimeter / ConvexHull(points).area)
    assert measures["compactness"] == pytest.approx(region.area / perimeter**2)
    radius = np.linalg.norm(points - region.centroid, axis=1).mean()
    assert measures["mean radius"] == pytest.approx(radius / np.sqrt(mask.size))


@pytest.mark.parametrize("name", MASKS)
def test_symmetry_equals_overlap_with_reflected_mask(name):
    points = np.argwhere(MASKS[name])
    center, (variances, axes) = points.mean(axis=0), np.linalg.eigh(np.cov(points.T))
    pixels, overlaps = set(map(tuple, points)), []
    for axis in axes.T:
        mirrored = center + 2 * np.outer((points - center) @ axis, axis) - (points - center)
        overlaps.append(np.mean([tuple(point) in pixels for point in np.rint(mirrored).astype(int)]))
    measures = measure_mask(MASKS[name])
    assert measures["mean symmetry"] == pytest.approx(np.average(overlaps, weights=variances), abs=0.04)
    assert measures["max symmetry"] == pytest.approx(max(overlaps), abs=0.04)
