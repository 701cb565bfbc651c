"""Score, region, depth and size filters on proposals and selections."""

import math
from dataclasses import replace
from itertools import islice

import numpy as np

from .arrays import Array
from .config import Config
from .frame import Frame
from .geometry.boxes import Box3D
from .proposals import Proposals
from .selection import Selection
from .timing import timed_stage


@timed_stage("selection")
def apply_filters(proposals: Proposals, config: Config) -> Proposals:
    """Return the best `config.max_proposals` proposals that pass every filter.

    Without depth nothing passes a depth or size filter, and the result's `depth_error` says so.
    """
    frame = proposals.frame
    if config.has_metric_filters and frame.depth is None:
        return replace(proposals.take(np.arange(0)), depth_error=_describe_missing_depth(frame, config))
    indices = np.flatnonzero((proposals.scores >= config.min_score) & _is_in_region(proposals.boxes, frame, config))
    if config.has_metric_filters:
        in_range = (
            index for index in indices.tolist() if not _describe_metric_exclusion(proposals.box_3d(index), config)
        )
        indices = np.fromiter(islice(in_range, config.max_proposals), np.intp)
    return proposals.take(indices[: config.max_proposals])


def describe_exclusion(selection: Selection, proposals: Proposals, config: Config) -> str | None:
    """Return which region, depth or size filter excludes a selection made on `proposals`, or None if it passes."""
    if not _is_in_region(selection.box[None], proposals.frame, config)[0]:
        return "the object extends outside region_left, region_top, region_right and region_bottom"
    if not config.has_metric_filters:
        return None
    if proposals.frame.depth is None:
        return _describe_missing_depth(proposals.frame, config)
    return _describe_metric_exclusion(selection.box_3d, config)


def _is_in_region(boxes: Array, frame: Frame, config: Config) -> Array:
    (height, width), (left, top, right, bottom) = frame.input_shape, boxes.T
    is_inside = (left >= round(config.region_left * width)) & (right <= round(config.region_right * width))
    return is_inside & (top >= round(config.region_top * height)) & (bottom <= round(config.region_bottom * height))


def _describe_missing_depth(frame: Frame, config: Config) -> str:
    names = [name for name in ("min_depth", "max_depth", "min_size", "max_size") if getattr(config, name)]
    return f"no proposal passes {' and '.join(names)} without depth: {frame.depth_error or 'the frame has none'}"


def _describe_metric_exclusion(box: Box3D | None, config: Config) -> str | None:
    if box is None:
        return "the object has too few depth pixels for the depth and size filters"
    for name, value in ("depth", box.center[2]), ("size", box.size.max()):
        minimum, maximum = getattr(config, f"min_{name}"), getattr(config, f"max_{name}") or math.inf
        if not minimum <= value <= maximum:
            return f"the object's {name} of {value:.3f} m is outside min_{name} {minimum:g} to max_{name} {maximum:g}"
    return None
