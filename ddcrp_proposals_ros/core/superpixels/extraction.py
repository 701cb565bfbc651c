"""Superpixel extraction, with each superpixel's moments and bounding box."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..config import Config
from ..frame import Frame
from ..kernels import noalloc_kernel
from ..threads import SINGLE_THREAD, ThreadPool
from .boundaries import Boundaries, find_boundaries
from .connectivity import enforce_connectivity
from .slic import blur_image, compute_slic_clusters, convert_to_lab

_MAX_LABEL = np.iinfo(np.uint16).max - 1  # the last value is reserved for the ignored pixels
_MIN_RELATIVE_AREA = 0.15  # of the mean superpixel area


@dataclass(frozen=True)
class Superpixels:
    """A partition of an image into S superpixels."""

    lab: Array  # 3 x H x W uint8: the blurred image that SLIC clustered; empty for other superpixels
    labels: Array  # H x W uint16
    moments: Array  # S x 6 int64: the sums of 1, x, y, xx, xy and yy over each superpixel
    boxes: Array  # S x 4 int32: x0, y0, x1, y1, the last two exclusive
    ignored_label: int = -1  # the superpixel of all ignored pixels, which has no edges; -1 if there is none

    @classmethod
    def from_labels(cls, labels: Array, lab: Array, ignore: Array | None = None) -> "Superpixels":
        """Measure a label image, and renumber its labels consecutively if some are unused.

        Args:
            labels: H x W uint16, less than 65535.
            lab: See the field.
            ignore: H x W bool. These pixels move to one additional superpixel.
        """
        label_count = int(labels.max()) + 1
        has_ignored = ignore is not None and bool(ignore.any())
        if ignore is not None and has_ignored:
            labels = np.where(ignore, np.uint16(label_count), labels)
        moments, boxes = _compute_moments_and_boxes(labels, label_count + has_ignored)
        is_present = moments[:, 0] > 0
        if not is_present.all():
            labels = (np.cumsum(is_present) - 1).astype(np.uint16).take(labels)
            moments, boxes = moments[is_present], boxes[is_present]
        return cls(lab, labels, moments, boxes, len(moments) - 1 if has_ignored else -1)

    def __len__(self) -> int:
        return len(self.moments)

    @cached_property
    def areas(self) -> Array:
        """S int64 areas in pixels."""
        return self.moments[:, 0].copy()

    def find_boundaries(self) -> Boundaries:
        """Return the adjacency graph, without the edges of `ignored_label`."""
        return find_boundaries(self.labels, len(self), self.ignored_label)


def extract_superpixels(frame: Frame, config: Config, thread_pool: ThreadPool = SINGLE_THREAD) -> Superpixels:
    """Return about `config.superpixels` connected SLIC superpixels of `frame`."""
    lab, pixel_count = convert_to_lab(frame.rgb, config.blur, thread_pool), frame.rgb.size // 3
    assignment_lab = convert_to_lab(frame.rgb, 0.0, thread_pool) if config.snap else lab
    if config.slic == "skimage":
        from skimage.segmentation import slic  # slow to import, and rarely used

        clusters = slic(blur_image(frame.rgb, config.blur), config.superpixels, config.compactness, start_label=0)
        clusters, min_area = np.ascontiguousarray(clusters, np.int32), 0.0
    else:
        clusters = compute_slic_clusters(lab, assignment_lab, config.superpixels, config.compactness, thread_pool)
        min_area = _MIN_RELATIVE_AREA * pixel_count / config.superpixels
    labels = enforce_connectivity(clusters, assignment_lab, int(max(min_area, pixel_count / _MAX_LABEL)) + 1)
    return Superpixels.from_labels(labels, lab, frame.ignore)


def _compute_moments_and_boxes(labels: Array, label_count: int) -> tuple[Array, Array]:
    height, width = labels.shape
    moments, boxes = np.zeros((label_count, 6), np.int64), np.tile(np.array([width, height, 0, 0]), (label_count, 1))
    _accumulate_runs(labels, np.empty(width, np.int64), moments, boxes)
    return moments, boxes.astype(np.int32)


@noalloc_kernel
def _accumulate_runs(labels: Array, run_ends: Array, moments: Array, boxes: Array) -> None:
    """Accumulate in closed form over horizontal runs of equal labels."""
    height, width = labels.shape
    for y in range(height):
        last_run = 0
        for x in range(1, width):
            run_ends[np.uint32(last_run)] = x
            last_run += labels[y, x] != labels[y, x - 1]
        run_ends[last_run] = width
        start = 0
        for run in range(last_run + 1):
            end, label = run_ends[run], labels[y, start]
            length = end - start
            sum_x = length * (start + end - 1) // 2
            moments[label, 0] += length
            moments[label, 1] += sum_x
            moments[label, 2] += length * y
            moments[label, 3] += ((end - 1) * end * (2 * end - 1) - (start - 1) * start * (2 * start - 1)) // 6
            moments[label, 4] += sum_x * y
            moments[label, 5] += length * y * y
            boxes[label, 0], boxes[label, 1] = min(boxes[label, 0], start), min(boxes[label, 1], y)
            boxes[label, 2], boxes[label, 3] = max(boxes[label, 2], end), y + 1
            start = end
