"""The region metrics of Arbeláez et al. 2011, for segmentations of whole images."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_matrix

from ...core.arrays import Array


def score_partition(labels: Array, true_partitions: Sequence[Array]) -> dict[str, float]:
    """Compare a segmentation with the reference segmentations of its image.

    Args:
        labels: H x W integers. Every value is a region, including 0.
        true_partitions: Label images of the same shape.

    Returns:
        The means over `true_partitions` of `pri` (probabilistic Rand index), `voi` (variation of information, in bits)
        and `covering` (the area-weighted best IoU of each true region), and `regions`, the number in `labels`.

    Raises:
        ValueError: If a true partition differs from `labels` in shape.
    """
    for partition in true_partitions:
        if partition.shape != labels.shape:
            raise ValueError(f"the labels have shape {partition.shape}, expected the image's {labels.shape}")
    regions = _relabel_sequentially(labels)
    metrics = [_compare_partitions(regions, _relabel_sequentially(partition)) for partition in true_partitions]
    pri, voi, covering = np.mean(metrics, axis=0).tolist()
    return {"pri": pri, "voi": voi, "covering": covering, "regions": int(regions.max()) + 1}


def _relabel_sequentially(labels: Array) -> Array:
    return np.searchsorted(np.unique(labels), labels.ravel())


def _compare_partitions(predicted: Array, reference: Array) -> tuple[float, float, float]:
    pixel_count = len(predicted)
    contingency = (
        coo_matrix((np.ones(pixel_count), (predicted, reference))).tocsr().tocoo()
    )  # CSR sums duplicate entries
    intersections, true_region_areas = contingency.data, np.bincount(reference)
    predicted_areas, true_areas = np.bincount(predicted)[contingency.row], true_region_areas[contingency.col]
    disagreement_count = intersections @ (predicted_areas + true_areas - 2 * intersections)
    rand_index = 1 - disagreement_count / max(pixel_count * (pixel_count - 1), 1)
    variation = intersections @ np.log2(predicted_areas / intersections * true_areas / intersections) / pixel_count
    best_ious = np.zeros(len(true_region_areas))
    np.maximum.at(best_ious, contingency.col, intersections / (predicted_areas + true_areas - intersections))
    return rand_index, variation, float(best_ious @ true_region_areas) / pixel_count
