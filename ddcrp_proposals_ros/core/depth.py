"""Normalisation of depth images: units, invalid values, and the holes that registration leaves."""

import cv2
import numpy as np

from .arrays import Array
from .geometry.sampling import sample_stratified_indices
from .images import resize_nearest

_MIN_DEPTH, _MAX_DEPTH = 0.0005, 1000.0  # metres; drivers mark invalid pixels with 0, infinity and other extremes
_MIN_MEDIAN_DEPTH, _MAX_NEAR_DEPTH = 0.03, 20.0  # metres; the working range of any depth camera
_MIN_FLOAT_MILLIMETRES = 150.0  # a smaller median could as well be centimetres
_NEAR_QUANTILE = 0.05
_SAMPLED_ROW_COUNT = 24
_MAX_DENSE_HOLE_RATE = 0.15  # of the valid pixels, those with a hole to the right or below
_MAX_FILL_RADIUS = 8  # pixels
# In supposed millimetres. Indoors, some surface is nearer than the first value, and beyond it a triangulating sensor
# has coarser steps than the second.
_MAX_INDOOR_NEAREST_DEPTH, _MIN_FAR_DEPTH_STEP = 4500, 10
# Millimetres that were converted to 1/4000 m, 1/5000 m or 0.1 mm are all multiples of the factor.
_RESCALING_FACTORS, _MAX_RESCALED_NEAREST_DEPTH = (4, 5, 10), 1500
_MIN_DISTINCT_VALUES = 32


class DepthError(ValueError):
    """A well-formed depth image whose values cannot be used."""


def normalize_depth(depth: Array, size: tuple[int, int] | None = None) -> Array:
    """Return dense depth in float32 metres, with NaN for invalid pixels.

    Args:
        depth: H x W. Integers are millimetres. Floats are metres, or millimetres if only that is plausible.
            The regular holes of depth that was registered to a finer colour image are filled.
        size: The (width, height) of the result. Default: that of `depth`.

    Raises:
        DepthError: No pixel is valid, or the values are implausible in both units.
        ValueError: `depth` has an unsupported dtype.
    """
    if depth.dtype.kind not in "fiu" or depth.dtype.itemsize < 2:
        raise ValueError(f"depth must be integer millimetres or float metres, not {depth.dtype}")
    if _is_sparse(depth):  # before resizing, which could sample only the holes
        depth = _fill_holes(depth)
    depth = resize_nearest(depth, size or (depth.shape[1], depth.shape[0]))
    units_per_metre = _infer_units_per_metre(depth)
    with np.errstate(over="ignore"):
        metres = depth.astype(np.float32)
    if units_per_metre != 1:
        metres /= np.float32(units_per_metre)
    np.copyto(metres, np.nan, where=~_is_valid(depth, units_per_metre))
    return metres


def _is_valid(depth: Array, units_per_metre: int = 1000) -> Array:
    """Return which pixels are in range. The default accepts both units. An integer type's maximum means saturation."""
    if depth.dtype.kind == "f":
        return (depth >= _MIN_DEPTH) & (depth < min(_MAX_DEPTH * units_per_metre, float(np.finfo(depth.dtype).max)))
    return (depth > 0) & (depth < min(int(_MAX_DEPTH * units_per_metre), np.iinfo(depth.dtype).max))


def _infer_units_per_metre(depth: Array) -> int:
    rows = depth[sample_stratified_indices(len(depth), _SAMPLED_ROW_COUNT)]
    values = rows[_is_valid(rows)]
    if len(values) < rows.size / 100:
        values = depth[_is_valid(depth)]
    if not len(values):
        raise DepthError("the depth image has no valid pixel")
    values = np.sort(values[sample_stratified_indices(len(values), 2000)].astype(np.float32))
    # Simulators write the far clipping distance for the background, so the largest value does not count.
    values = values[: max(1, int(np.searchsorted(values, values[-1])))]
    near_depth, median = values[int(_NEAR_QUANTILE * len(values))], values[len(values) // 2]
    is_float = depth.dtype.kind == "f"
    if is_float and median >= _MIN_MEDIAN_DEPTH and near_depth <= _MAX_NEAR_DEPTH:
        return 1
    if (
        median >= (_MIN_FLOAT_MILLIMETRES if is_float else 1000 * _MIN_MEDIAN_DEPTH)
        and near_depth <= 1000 * _MAX_NEAR_DEPTH
    ):
        if _has_submillimetre_unit(values):
            raise DepthError(
                f"the {depth.dtype.name} depth image has a median of {median:g} and no near value, as in units of "
                "0.1 mm or 1/5000 m: check the units of depth, and convert it to float metres"
            )
        return 1000
    raise DepthError(
        f"the {depth.dtype.name} depth image has a median of {median:g}, which is not a plausible distance in "
        f"{'metres or millimetres' if is_float else 'millimetres'}: check the units of depth"
    )


def _has_submillimetre_unit(values: Array) -> bool:
    """Return whether ascending depth `values` are too far, for their quantisation, to be millimetres."""
    nearest = values[len(values) // 100]
    if nearest <= _MAX_RESCALED_NEAREST_DEPTH:
        return False
    distinct_values = np.unique(np.rint(values).astype(np.int64))
    if len(distinct_values) < _MIN_DISTINCT_VALUES:
        return False
    if np.gcd.reduce(distinct_values) in _RESCALING_FACTORS:
        return True
    return bool(nearest > _MAX_INDOOR_NEAREST_DEPTH and np.median(np.diff(distinct_values)) < _MIN_FAR_DEPTH_STEP)


def _is_sparse(depth: Array) -> bool:
    if min(depth.shape) < 2:
        return False
    row_indices = sample_stratified_indices(len(depth) - 1, _SAMPLED_ROW_COUNT)
    is_valid = _is_valid(depth[row_indices])
    if is_valid.any():
        return _has_frequent_holes(is_valid, _is_valid(depth[row_indices + 1]))
    is_valid = _is_valid(depth)  # the sample can miss every scan line of a lidar
    return _has_frequent_holes(is_valid[:-1], is_valid[1:])


def _has_frequent_holes(is_valid: Array, is_valid_below: Array) -> bool:
    borders_hole = is_valid[:, :-1] & ~(is_valid[:, 1:] & is_valid_below[:, :-1])
    return bool(np.count_nonzero(borders_hole) > _MAX_DENSE_HOLE_RATE * np.count_nonzero(is_valid))


def _fill_holes(depth: Array) -> Array:
    """Fill small holes from their nearest valid pixels. The smaller depth wins a tie, as in a z-buffer."""
    is_valid, neighbourhood = _is_valid(depth), np.ones((3, 3), np.uint8)
    for radius in range(1, _MAX_FILL_RADIUS + 1):
        # Closing selects the holes between valid pixels, and leaves large holes and their outlines unchanged.
        closed = cv2.morphologyEx(is_valid.view(np.uint8), cv2.MORPH_CLOSE, neighbourhood, iterations=radius)
        if not _has_frequent_holes(closed[:-1].view(bool), closed[1:].view(bool)):
            break
    filled = np.where(is_valid, depth, np.inf).astype(np.float32, order="C")
    for _ in range(radius):
        np.copyto(filled, cv2.erode(filled, neighbourhood), where=filled > 1000 * _MAX_DEPTH)
    return np.where(closed.view(bool) & (filled <= 1000 * _MAX_DEPTH), filled, 0).astype(depth.dtype)
