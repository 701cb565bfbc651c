"""Inference for support vector regression with an RBF kernel, from parameters fitted by scikit-learn."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .gestalt import MEASURE_NAMES


class SupportVectorRegressor(NamedTuple):
    """Inputs are scaled as (measure - centre) / scale, and the kernel is exp(-distance^2). Fields are file keys."""

    centre: Array
    scale: Array
    vectors: Array
    coefficients: Array
    intercept: Array

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "SupportVectorRegressor":
        """Build the regressor from a model file's arrays. Raise ValueError if their shapes are inconsistent."""
        regressor = cls(*(arrays[name].astype(np.float32) for name in cls._fields))
        expected = len(regressor.coefficients), len(MEASURE_NAMES)
        if regressor.vectors.shape != expected:
            raise ValueError(f"array 'vectors' has shape {regressor.vectors.shape}, expected {expected}")
        return regressor

    def predict(self, measures: Array) -> Array:
        """Return s(o) for N x 7 measures. It is clipped to be positive, so that P(o) s(o) increases with P(o)."""
        scaled = ((measures - self.centre) / self.scale).astype(np.float32)
        # einsum, because a BLAS product would leave its worker threads busy-waiting.
        exponent = np.einsum("nm,mv->nv", 2 * scaled, self.vectors.T.copy())
        exponent -= (scaled**2).sum(axis=1)[:, None]
        exponent -= (self.vectors**2).sum(axis=1)
        similarity = np.exp(np.maximum(exponent, -60, out=exponent), out=exponent)
        return np.clip(np.einsum("nv,v->n", similarity, self.coefficients) + self.intercept, 1e-4, 1).astype(float)
