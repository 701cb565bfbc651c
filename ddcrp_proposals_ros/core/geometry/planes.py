"""Detection of the dominant planes: robust fits from many seed patches at once, in inverse depth."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .patches import SurfacePatches
from .sampling import sample_stratified_indices

_MAX_PLANES = 6
_MIN_INLIER_FRACTION, _MIN_INLIERS = 0.015, 6  # of the patches
_SEED_COUNT, _SUBSAMPLE_SIZE = 112, 336
# In depth tolerances, for successive fits. A seed's normal is a few degrees off, so the first is wide.
_SEARCH_TOLERANCES, _REFINEMENT_TOLERANCES, _INLIER_TOLERANCE = (6.0, 3.0, 1.5), (1.5, 1.0, 1.0), 2.0
_RIDGE = 1e-4
_MIN_NORMAL_COSINE = 0.8  # between the normals of a plane and of its inliers


class Plane(NamedTuple):
    """height = normal . p + offset, in metres, positive on the camera's side."""

    normal: Array
    offset: float
    points: Array  # K x 3 float32, the centroids of its inlier patches

    def compute_heights(self, points: Array) -> Array:
        """Return the signed distance of ... x 3 float points from the plane."""
        return points @ self.normal.astype(points.dtype) + points.dtype.type(self.offset)


def detect_planes(patches: SurfacePatches) -> list[Plane]:
    """Return up to `_MAX_PLANES` planes with disjoint inliers, largest first."""
    patch_count = len(patches.rays)
    min_inliers = max(_MIN_INLIERS, _MIN_INLIER_FRACTION * patch_count)
    if patch_count < min_inliers:
        return []
    subsample = _take_patches(patches, sample_stratified_indices(patch_count, _SUBSAMPLE_SIZE))
    seeds = _take_patches(subsample, sample_stratified_indices(len(subsample.rays), _SEED_COUNT))
    equations = seeds.normals * (seeds.inverse_depths / np.einsum("pi,pi->p", seeds.normals, seeds.rays))[:, None]
    equations = _refine_planes(equations, subsample, _SEARCH_TOLERANCES)
    equations = _refine_planes(_select_distinct_planes(equations, subsample), patches, _REFINEMENT_TOLERANCES)

    planes, is_unassigned = [], np.ones(patch_count, bool)
    for equation, weights in zip(equations.astype(float), _compute_weights(equations, patches, _INLIER_TOLERANCE)):
        is_inlier = is_unassigned & (weights > 0)
        if np.count_nonzero(is_inlier) >= min_inliers:
            is_unassigned &= ~is_inlier
            offset = 1 / float(np.linalg.norm(equation))
            points = patches.rays[is_inlier] / patches.inverse_depths[is_inlier, None]
            planes.append(Plane(-equation * offset, offset, points))
    return planes


def _take_patches(patches: SurfacePatches, indices: Array) -> SurfacePatches:
    return SurfacePatches(*(column.take(indices, axis=0) for column in patches))


def _compute_weights(equations: Array, patches: SurfacePatches, tolerance: float) -> Array:
    """Return H x P Tukey biweights for H planes q . p = 1. They reach 0 at `tolerance` depth tolerances."""
    coefficients = np.empty((len(equations), 4), np.float32)
    coefficients[:, 3] = 1 / np.sqrt(np.einsum("hi,hi->h", equations, equations))
    np.multiply(equations, -coefficients[:, 3:], out=coefficients[:, :3])
    weights = coefficients / tolerance @ patches.scaled_centroids.T
    weights *= weights
    np.subtract(1, weights, out=weights)
    weights *= (weights > 0) & (coefficients[:, :3] @ patches.normals.T > _MIN_NORMAL_COSINE)
    weights *= weights
    return weights


def _refine_planes(equations: Array, patches: SurfacePatches, tolerances: tuple[float, ...]) -> Array:
    """Run one iteration of reweighted least squares per tolerance, on all H x 3 `equations` at once."""
    rows = np.column_stack([patches.rays, patches.inverse_depths])
    moments = (rows[:, :3, None] * rows[:, None]).reshape(-1, 12)
    for tolerance in tolerances:
        sums = (_compute_weights(equations, patches, tolerance) @ moments).reshape(-1, 3, 4)
        # The ridge pulls towards the previous fit, which a plane with collinear inliers or none therefore keeps.
        solution = np.linalg.solve(sums[..., :3] + _RIDGE * np.eye(3), sums[..., 3:] + _RIDGE * equations[..., None])
        equations = solution[..., 0].astype(np.float32)
    return equations


def _select_distinct_planes(equations: Array, patches: SurfacePatches) -> Array:
    """Greedily select the planes with the most inlier weight that no earlier plane explains."""
    weights = _compute_weights(equations, patches, 1.0)
    is_outlier = _compute_weights(equations, patches, _INLIER_TOLERANCE) == 0
    is_unexplained, indices = np.ones(len(patches.rays), np.float32), []
    for _ in range(_MAX_PLANES):
        totals = weights @ is_unexplained
        if totals.max() < _MIN_INLIER_FRACTION / 2 * len(patches.rays):
            break
        indices.append(int(totals.argmax()))
        is_unexplained *= is_outlier[indices[-1]]
    return equations[indices]
