"""Greedy non-maximum suppression by mask IoU, for masks that are sets of regions (superpixels or pixels)."""

import numpy as np

from .arrays import Array
from .kernels import kernel


def suppress_masks(membership: Array, region_areas: Array, max_iou: float) -> Array:
    """Return the indices of the masks whose IoU with every earlier kept mask is at most `max_iou`.

    Args:
        membership: N x S bool, the regions of each mask, best mask first.
        region_areas: S areas in pixels.
        max_iou: 0 keeps only disjoint masks.
    """
    member_counts = np.count_nonzero(membership, axis=1)
    stops = np.cumsum(member_counts)
    members = np.nonzero(membership)[1].astype(np.promote_types(np.min_scalar_type(len(region_areas) - 1), np.uint16))
    spans = np.column_stack([stops - member_counts, stops])
    return suppress_sparse_masks(spans, members, np.ascontiguousarray(region_areas, np.int64), max_iou)


def suppress_sparse_masks(spans: Array, members: Array, region_areas: Array, max_iou: float) -> Array:
    """As `suppress_masks`, where mask i has the regions `members[spans[i, 0]:spans[i, 1]]`."""
    return _suppress(spans, members, region_areas, int((spans[:, 1] - spans[:, 0]).sum()), float(max_iou))


@kernel
def _suppress(spans: Array, members: Array, region_areas: Array, member_count: int, max_iou: float) -> Array:
    # Each region has a linked list of the kept masks that contain it. Node 0 terminates a list.
    list_heads = np.zeros(len(region_areas), np.uint32)
    next_nodes, node_masks = np.empty(member_count + 1, np.uint32), np.empty(member_count + 1, np.uint32)
    kept_indices, kept_areas = np.empty(len(spans), np.int64), np.empty(len(spans))
    intersections = np.zeros(len(spans))
    kept_count, node_count = 0, 1
    for index in range(len(spans)):
        regions = members[spans[index, 0] : spans[index, 1]]
        area = 0.0
        for region in regions:
            area += region_areas[region]
            node = list_heads[region]
            while node:
                intersections[node_masks[node]] += region_areas[region]
                node = next_nodes[node]
        overlap_count = 0
        for kept in range(kept_count):
            overlap_count += intersections[kept] > max_iou * (area + kept_areas[kept] - intersections[kept])
            intersections[kept] = 0.0
        if not overlap_count:
            for region in regions:
                next_nodes[node_count], node_masks[node_count] = list_heads[region], kept_count
                list_heads[region] = node_count
                node_count += 1
            kept_indices[kept_count], kept_areas[kept_count] = index, area
            kept_count += 1
    return kept_indices[:kept_count]
