"""Per-superpixel embeddings, interpolated from a network's feature grid."""

import math

import numpy as np

from ....arrays import Array
from ....kernels import kernel
from .. import columns as col
from ..regions import RegionGraph


def project_features(patches: Array, projection: Array) -> Array:
    """Map rows x columns x C features to D channels. `projection` is (1 + C) x D, with the bias in row 0."""
    if patches.shape[2] + 1 != len(projection):
        raise ValueError(f"the backbone gives {patches.shape[2]} features, but the model takes {len(projection) - 1}")
    return np.einsum("yxc,dc->yxd", patches.astype(np.float32), projection[1:].T.copy()) + projection[0]


def prepend_embeddings(regions: RegionGraph, shape: tuple[int, int], grid: Array) -> RegionGraph:
    """Sample `grid`, which covers an image of `shape`, at each region's centroid, and prepend it to the embeddings."""
    embeddings = np.zeros((len(regions.sums), grid.shape[2]), np.float32)
    _interpolate_bilinear(np.ascontiguousarray(grid), regions.sums, math.sqrt(shape[1] / shape[0]), embeddings)
    return regions._replace(embeddings=np.hstack([embeddings, regions.embeddings]))


@kernel
def _interpolate_bilinear(grid: Array, sums: Array, width: float, embeddings: Array) -> None:
    """`width` is the image width, in units of sqrt(image area)."""
    rows, columns, embedding_size = grid.shape
    for region in range(len(sums)):
        area = sums[region, col.AREA]
        x = min(max((sums[region, col.X] / area / width + 0.5) * columns - 0.5, 0.0), columns - 1.0)
        y = min(max((sums[region, col.Y] / area * width + 0.5) * rows - 0.5, 0.0), rows - 1.0)
        for row in range(int(y), min(int(y) + 2, rows)):
            for column in range(int(x), min(int(x) + 2, columns)):
                weight = np.float32(area * (1 - abs(x - column)) * (1 - abs(y - row)))
                for dimension in range(embedding_size):
                    embeddings[region, dimension] += weight * grid[row, column, dimension]
