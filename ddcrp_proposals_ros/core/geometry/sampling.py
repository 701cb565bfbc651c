"""Deterministic subsampling of image data."""

from functools import lru_cache

import numpy as np

from ..arrays import Array

_GOLDEN_RATIO = (5**0.5 - 1) / 2


def sample_stratified_indices(count: int, max_count: int) -> Array:
    """Return at most `max_count` ascending indices below `count`, one per equal stratum.

    Offsets follow a low-discrepancy sequence: a fixed stride could alias to a few image columns, or to the holes of
    sparse depth.
    """
    if count <= max_count:
        return np.arange(count)
    return (_compute_positions(max_count) * (count / max_count)).astype(np.intp)


@lru_cache(maxsize=16)
def _compute_positions(count: int) -> Array:
    return np.arange(count) + np.arange(count) * _GOLDEN_RATIO % 1
