"""Single-precision constants, and functions that keep features of order one."""

import numpy as np

from ...kernels import Scalar, noalloc_subroutine

ONE, EPSILON = np.float32(1), np.float32(1e-12)


@noalloc_subroutine
def softsign(value: Scalar) -> float:
    return value / (1 + abs(value))


@noalloc_subroutine
def approximate_sigmoid(logit: Scalar) -> np.float32:
    """An algebraic approximation of the logistic function, without an exponential."""
    return np.float32(0.5) + np.float32(0.5) * logit / np.sqrt(np.float32(4) + logit * logit)


@noalloc_subroutine
def clamp_index(index: Scalar, max_index: int) -> np.uint32:
    return np.uint32(min(max(index, 0), max_index))
