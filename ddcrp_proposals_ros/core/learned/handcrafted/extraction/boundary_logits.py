"""Pooling of the pixel network's boundary logits over each edge."""

import numpy as np

from ....arrays import Array
from ....kernels import kernel
from .. import columns as col
from ..numerics import approximate_sigmoid


@kernel
def add_boundary_logits(boundary_logits: Array, pixel_pairs: Array, pixel_length: float, edge_sums: Array) -> None:
    """Initialise the BOUNDARY and LOGIT columns, which `build_finest_scale` reads and then overwrites.

    `boundary_logits` is high on a boundary, whereas LOGIT is high inside an object.
    """
    for pair in range(len(pixel_pairs)):
        logit = (boundary_logits[pixel_pairs[pair, 0]] + boundary_logits[pixel_pairs[pair, 1]]) / np.float32(2)
        edge_sums[pixel_pairs[pair, 2], col.BOUNDARY] += pixel_length * approximate_sigmoid(logit)
        edge_sums[pixel_pairs[pair, 2], col.LOGIT] -= pixel_length * logit / 4
