"""Data association between tracks and the objects of a frame."""

import numpy as np

from ..arrays import Array
from .templates import average_points

_MIN_AFFINITY = 0.04
_HALF_CONFIDENCE_WEIGHT = 5.0  # a template of this weight counts half, so a part seen once loses to the usual whole
_MIN_IOU = 0.15
_MAX_COLOUR_CHANGE = 80.0  # RGB distance at which an overlapping mask is a different object
_MAX_APPEARANCE_DISTANCE = 30.0  # RGB distance, for a match by appearance alone
_MIN_AREA_RATIO = 0.5  # the smaller area over the larger, for a match by appearance alone
_MAX_DISPLACEMENT = 0.1  # independent motion per frame beyond the object's own size, as a fraction of the image
_MAX_APPEARANCE_AFFINITY = 0.15  # at most _MIN_IOU, so that a match by overlap takes precedence


def match_tracks(templates: Array, detections: Array, ious: Array, current_colours: Array) -> Array:
    """Assign tracks to detections one to one.

    Args:
        templates: The T templates of the existing tracks.
        detections: The templates of the frame's D objects.
        ious: T x D.
        current_colours: T x 3, the frame's mean RGB at each template's predicted position.

    Returns:
        The uint16 track id of each detection, 0 if it has no track.
    """
    ids = np.zeros(len(detections), np.uint16)
    if not ious.size:
        return ids
    colour_distances = _compute_distances(templates["colour"], detections["colour"])
    # A part may differ in colour from the whole, so an unchanged colour at the template's position also suffices.
    local_changes = np.linalg.norm(templates["colour"] - current_colours, axis=1, keepdims=True)
    colour_changes = np.minimum(colour_distances, local_changes)
    overlap_affinities = ious * (ious > _MIN_IOU) * np.maximum(1 - (colour_changes / _MAX_COLOUR_CHANGE) ** 2, 0)
    affinities = np.maximum(overlap_affinities, _compute_appearance_affinities(templates, detections, colour_distances))
    confidences = templates["weight"] / (templates["weight"] + _HALF_CONFIDENCE_WEIGHT)
    affinities *= (affinities >= _MIN_AFFINITY) * confidences[:, None]

    order = np.argsort(templates["track_id"], kind="stable")
    track_ids, starts = np.unique(templates["track_id"][order], return_index=True)
    affinities = np.maximum.reduceat(affinities[order], starts)
    for row, column in match_greedily(affinities):
        ids[column] = track_ids[row]
    return ids


def match_greedily(gains: Array) -> list[tuple[int, int]]:
    """Return one-to-one (row, column) pairs with positive `gains`, taking the highest first.

    Unlike an optimal assignment, it never trades a strong match for two weak ones, and it spares the node the 40 MB
    and 0.6 s that importing `scipy.optimize` costs.
    """
    rows, columns = np.nonzero(gains > 0)
    order = np.argsort(-gains[rows, columns], kind="stable")
    pairs: dict[int, int] = {}
    used_columns = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist()):
        if row not in pairs and column not in used_columns:
            pairs[row] = column
            used_columns.add(column)
    return list(pairs.items())


def _compute_distances(first: Array, second: Array) -> Array:
    """Return the M x N distances. One axis at a time, because NumPy reduces a short last axis slowly."""
    return np.sqrt(sum(np.subtract.outer(*pair) ** 2 for pair in zip(first.T, second.T)))


def _compute_appearance_affinities(templates: Array, detections: Array, colour_distances: Array) -> Array:
    """Return T x D affinities for independently moving objects: similar colour and area, near the prediction."""
    distances = _compute_distances(*(average_points(entries["points"]) for entries in (templates, detections)))
    proximities = np.maximum(1 - (distances / (_MAX_DISPLACEMENT + np.sqrt(templates["area"]))[:, None]) ** 2, 0)
    area_ratios = templates["area"][:, None] / detections["area"]
    similarities = np.minimum(area_ratios, 1 / area_ratios)
    colour_similarities = np.maximum(1 - (colour_distances / _MAX_APPEARANCE_DISTANCE) ** 2, 0)
    similarities *= (similarities > _MIN_AREA_RATIO) * colour_similarities
    return _MAX_APPEARANCE_AFFINITY * proximities * similarities
