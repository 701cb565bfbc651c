"""Local plane fits on a fixed grid of patches.

A plane q . p = 1 is linear in the ray: 1/z = qx x/z + qy y/z + qz. Depth noise lies along the ray and is about uniform
in 1/z, so this regression is unbiased, whereas a principal component fit tilts noisy patches away from the camera.
"""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array

TOLERANCE_CONSTANT, TOLERANCE_QUADRATIC = 0.005, 0.003  # m and 1/m
PATCH_SIDE = 4  # grid points
_MIN_VALID_POINTS = 8
_MAX_PLANE_TOLERANCE = 0.04  # metres


class SurfacePatches(NamedTuple):
    """The P patches that are planar within the depth tolerance."""

    rays: Array  # P x 3 float32: (x/z, y/z, 1) of the centroid
    inverse_depths: Array  # P
    normals: Array  # P x 3, of unit length and facing the camera
    scaled_centroids: Array  # P x 4: (x, y, z, 1) divided by the plane tolerance


def compute_depth_tolerance(z: Any) -> Any:
    """Return the expected error bound of a depth camera at depth `z`, in metres."""
    return TOLERANCE_CONSTANT + TOLERANCE_QUADRATIC * z * z


def compute_plane_tolerance(z: Array) -> Array:
    """Return the depth tolerance for points on a plane. It is capped, or a distant floor would fit the table too."""
    return np.minimum(compute_depth_tolerance(z), _MAX_PLANE_TOLERANCE)


def fit_surface_patches(grid_cloud: Array) -> SurfacePatches:
    """Fit a plane to each `PATCH_SIDE` x `PATCH_SIDE` block of an organised point cloud."""
    rows, columns = grid_cloud.shape[0] // PATCH_SIDE, grid_cloud.shape[1] // PATCH_SIDE
    blocks = grid_cloud[: rows * PATCH_SIDE, : columns * PATCH_SIDE].reshape(rows, PATCH_SIDE, columns, PATCH_SIDE, 3)
    values = blocks.transpose(4, 1, 3, 0, 2).copy().reshape(3, PATCH_SIDE**2, rows * columns)
    values[2] = 1 / values[2]
    values[:2] *= values[2]
    is_invalid = np.isnan(values[2])
    counts = (PATCH_SIDE**2 - is_invalid.sum(axis=0)).astype(np.float32)
    with np.errstate(divide="ignore", invalid="ignore"):
        np.copyto(values, 0, where=is_invalid)
        mean_x, mean_y, mean_w = means = values.sum(axis=1) / counts
        values -= means[:, None]
        np.copyto(values, 0, where=is_invalid)
        (xx, xy, xw), (_, yy, yw), (_, _, ww) = np.einsum("inp,jnp->ijp", values, values)
        determinant = xx * yy - xy * xy
        qx, qy = (yy * xw - xy * yw) / determinant, (xx * yw - xy * xw) / determinant
        qz = mean_w - qx * mean_x - qy * mean_y
        norm = np.sqrt(qx * qx + qy * qy + qz * qz)
        # The residual along the ray, not along the normal: a fit across a depth jump is nearly parallel to the ray.
        roughness = np.sqrt(np.abs(ww - qx * xw - qy * yw) / counts) / (mean_w * mean_w)
        is_planar = (counts >= _MIN_VALID_POINTS) & (roughness < compute_depth_tolerance(1 / mean_w)) & (norm < np.inf)
        normals = np.column_stack([qx, qy, qz]) / -norm[:, None]
    homogeneous = np.column_stack([mean_x, mean_y, np.ones_like(mean_x), mean_w]).compress(is_planar, axis=0)
    depths = 1 / homogeneous[:, 3:]
    scaled_centroids = homogeneous * (depths / compute_plane_tolerance(depths))
    return SurfacePatches(homogeneous[:, :3], homogeneous[:, 3], normals.compress(is_planar, axis=0), scaled_centroids)
