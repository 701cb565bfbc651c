"""The distinct tables in a set of sampled partitions, and their posterior frequencies."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..config import Config
from ..kernels import noalloc_kernel
from ..timing import timed_stage
from .rng import hash_uint64


@dataclass(frozen=True)
class Segments:
    """N sets of superpixels. Segment i is `members[spans[i, 0]:spans[i, 1]]`."""

    spans: Array  # N x 2 int64
    members: Array  # uint16 superpixel indices
    hashes: Array  # N uint64: the sum of the members' `hash_uint64`, which identifies a segment across samples
    areas: Array  # N, in pixels
    support: Array  # N: the fraction of the samples that contain the segment
    likelihoods: Array  # N: P(o), the number of samples that contain it / the number of tables in all samples

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, indices: Array) -> "Segments":
        columns = (self.hashes, self.areas, self.support, self.likelihoods)
        return Segments(self.spans[indices], self.members, *(column[indices] for column in columns))

    def compute_membership(self, superpixel_count: int) -> Array:
        """Return an N x S bool matrix that is true where a segment contains a superpixel."""
        membership = np.zeros((len(self), superpixel_count), bool)
        _fill_membership(self.spans, self.members, membership)
        return membership

    def compute_boxes(self, superpixel_boxes: Array) -> Array:
        """Return N x 4 int64 bounding boxes (x0, y0, x1, y1), given the superpixels' S x 4 boxes."""
        boxes = np.empty((len(self), 4), np.int64)
        _fill_boxes(self.spans, self.members, superpixel_boxes.astype(np.int64), boxes)
        return boxes


def find_distinct_segments(
    partitions: Array, superpixel_areas: Array, config: Config, ignored_label: int = -1
) -> Segments:
    """Return the distinct tables of the partitions, sorted by hash.

    Args:
        partitions: K x S uint16 table indices, each less than S.
        superpixel_areas: S int64 areas in pixels.
        config: Tables outside `min_area` to `max_area` are omitted.
        ignored_label: The superpixel of ignored pixels, whose table is omitted; -1 if there is none.
    """
    members, spans, hashes, areas = _group_by_table(partitions, superpixel_areas)
    pixel_count = superpixel_areas.sum()
    is_in_range = (areas >= config.min_area * pixel_count) & (areas <= config.max_area * pixel_count)
    valid_rows = np.flatnonzero(is_in_range & (members[spans[:, 0]] != ignored_label))
    unique_hashes, inverse, counts = np.unique(hashes[valid_rows], return_inverse=True, return_counts=True)
    rows = np.empty(len(unique_hashes), np.intp)
    rows[inverse] = valid_rows  # any occurrence serves; `return_index` would need a much slower stable sort
    return Segments(spans[rows], members, unique_hashes, areas[rows], counts / len(partitions), counts / len(hashes))


collect_segments = timed_stage("candidates")(find_distinct_segments)  # the same, as a stage of `propose`


def hash_superpixels(superpixel_count: int) -> Array:
    """Return the uint64 hash of each single-superpixel segment."""
    return hash_uint64(np.arange(superpixel_count, dtype=np.uint64))


def _group_by_table(partitions: Array, superpixel_areas: Array) -> tuple[Array, Array, Array, Array]:
    """Return each partition's superpixels sorted by table, and each table's span, hash and area."""
    members, spans = np.empty(partitions.size, np.uint16), np.empty((partitions.size, 2), np.int64)
    hashes, areas = np.empty(partitions.size, np.uint64), np.empty(partitions.size, np.int64)
    superpixel_hashes, table_rows = hash_superpixels(partitions.shape[1]), np.empty(partitions.shape[1], np.int64)
    count = _sort_by_table(partitions, superpixel_hashes, superpixel_areas, table_rows, members, spans, hashes, areas)
    return members, spans[:count], hashes[:count], areas[:count]


@noalloc_kernel
def _sort_by_table(
    partitions: Array, superpixel_hashes: Array, superpixel_areas: Array, table_rows: Array, members: Array,
    spans: Array, hashes: Array, areas: Array,
) -> int:  # fmt: skip
    """A counting sort that returns the number of tables. `table_rows` holds each table's size, then its output row."""
    superpixel_count, row_count = partitions.shape[1], 0
    for sample in range(len(partitions)):
        for table in range(superpixel_count):
            table_rows[table] = 0
        for superpixel in range(superpixel_count):
            table_rows[partitions[sample, superpixel]] += 1
        offset = sample * superpixel_count
        for table in range(superpixel_count):
            size = table_rows[table]
            if size:
                spans[row_count, 0] = spans[row_count, 1] = offset
                hashes[row_count], areas[row_count], table_rows[table] = 0, 0, row_count
                offset += size
                row_count += 1
        for superpixel in range(superpixel_count):
            row = np.uint64(table_rows[partitions[sample, superpixel]])
            members[np.uint64(spans[row, 1])] = superpixel
            spans[row, 1] += 1
            hashes[row] += superpixel_hashes[superpixel]
            areas[row] += superpixel_areas[superpixel]
    return row_count


@noalloc_kernel
def _fill_membership(spans: Array, members: Array, membership: Array) -> None:
    for segment in range(len(spans)):
        for index in range(spans[segment, 0], spans[segment, 1]):
            membership[segment, members[np.uint64(index)]] = True


@noalloc_kernel
def _fill_boxes(spans: Array, members: Array, superpixel_boxes: Array, boxes: Array) -> None:
    for segment in range(len(spans)):
        left, top, right, bottom = 1 << 30, 1 << 30, 0, 0
        for index in range(spans[segment, 0], spans[segment, 1]):
            member = members[np.uint64(index)]
            left, top = min(left, superpixel_boxes[member, 0]), min(top, superpixel_boxes[member, 1])
            right, bottom = max(right, superpixel_boxes[member, 2]), max(bottom, superpixel_boxes[member, 3])
        boxes[segment, 0], boxes[segment, 1], boxes[segment, 2], boxes[segment, 3] = left, top, right, bottom
