"""Training targets: the overlap of regions with the labelled objects."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...core.arrays import Array
from ...core.sampler.segments import Segments
from ..datasets import MIN_OBJECT_PIXELS
from . import views

IGNORED_COLUMN, UNLABELLED_COLUMN, BACKGROUND_COLUMN, FIRST_OBJECT_COLUMN = range(4)

# How often a segment of no annotated class counts as an object. Many are tiles, and large ones are cupboard doors.
_SEGMENT_OBJECT_PROBABILITY, _MAX_SEGMENT_FRACTION = 0.25, 0.02


@dataclass(frozen=True)
class Overlaps:
    """A contingency table of pixel counts: a row per superpixel, the columns above, and then a column per object."""

    counts: sparse.csr_matrix
    object_areas: Array  # of the columns from `FIRST_OBJECT_COLUMN` on, which include SAM segments
    column_labels: Array  # the label of a `View` that each column counts

    @classmethod
    def from_labels(cls, superpixels: Array, labels: Array) -> "Overlaps":
        """Count the pixels of each pair of superpixel and label.

        Args:
            superpixels: H x W superpixel indices.
            labels: The H x W labels of a `View`.

        Returns:
            The table. Objects of fewer than `MIN_OBJECT_PIXELS` pixels count as ignored.
        """
        shifted_labels = (labels - views.IGNORED).ravel()
        is_object = np.bincount(shifted_labels, minlength=FIRST_OBJECT_COLUMN) >= MIN_OBJECT_PIXELS
        is_object[:FIRST_OBJECT_COLUMN] = False
        label_columns = np.where(is_object, np.cumsum(is_object) + BACKGROUND_COLUMN, IGNORED_COLUMN)
        label_columns[:FIRST_OBJECT_COLUMN] = range(FIRST_OBJECT_COLUMN)
        row_count, column_count = int(superpixels.max()) + 1, FIRST_OBJECT_COLUMN + int(is_object.sum())
        cells = superpixels.ravel().astype(np.intp) * column_count + label_columns[shifted_labels]
        counts = np.bincount(cells, minlength=row_count * column_count).reshape(row_count, -1).astype(np.float32)
        column_labels = np.concatenate([np.arange(FIRST_OBJECT_COLUMN), np.flatnonzero(is_object)]) + views.IGNORED
        return cls(sparse.csr_matrix(counts), counts[:, FIRST_OBJECT_COLUMN:].sum(axis=0), column_labels)

    def get_object_columns(self) -> Array:
        """Return the columns of the labelled objects, without SAM segments."""
        return np.flatnonzero((self.column_labels > 0) & (self.column_labels < views.FIRST_SEGMENT))

    def count_regions(self, region_indices: Array) -> Array:
        """Sum the table's rows by region.

        Args:
            region_indices: The region of each superpixel.

        Returns:
            Dense pixel counts, with a row per region.
        """
        counts, region_count = self.counts, int(region_indices.max()) + 1
        cells = np.repeat(region_indices.astype(np.intp), np.diff(counts.indptr)) * counts.shape[1] + counts.indices
        return np.bincount(cells, counts.data, region_count * counts.shape[1]).reshape(region_count, -1)

    def count_segments(self, segments: Segments) -> Array:
        """Sum the table's rows by segment.

        Args:
            segments: Sets of superpixels, which may overlap.

        Returns:
            Dense pixel counts, with a row per segment.
        """
        return (sparse.csr_matrix(segments.compute_membership(self.counts.shape[0])) @ self.counts).toarray()

    def compute_best_iou(self, counts: Array, rng: np.random.Generator | None = None) -> tuple[Array, Array]:
        """Match regions to the labelled objects.

        Args:
            counts: N rows from `count_regions` or `count_segments`.
            rng: Selects the SAM segments that count as objects. None: none does.

        Returns:
            Each row's highest IoU with an object, and N bool: whether the labels determine that value.
        """
        intersections, areas = counts[:, FIRST_OBJECT_COLUMN:], counts[:, UNLABELLED_COLUMN:].sum(axis=1)
        is_segment = self.column_labels[FIRST_OBJECT_COLUMN:] >= views.FIRST_SEGMENT
        is_small = self.object_areas < _MAX_SEGMENT_FRACTION * self.counts.data.sum()
        is_object = ~is_segment | is_small & (
            rng.random(len(is_segment)) < _SEGMENT_OBJECT_PROBABILITY if rng else False
        )
        iou = (is_object * intersections / (areas[:, None] + self.object_areas - intersections)).max(axis=1, initial=0)
        # A region with many labelled pixels, or one that covers a labelled object, cannot be an unlabelled object.
        is_labelled = counts[:, BACKGROUND_COLUMN:].sum(axis=1) >= 0.25 * areas
        is_labelled |= (intersections / self.object_areas).max(axis=1, initial=0) >= 0.5
        # Where SAM has labelled the image, what it left out is rarely an object.
        return iou, (is_labelled | is_segment.any()) & (areas > counts[:, IGNORED_COLUMN])

    def find_merged(self, counts: Array) -> tuple[Array, Array]:
        """Return whether each row covers most of at least two objects, and whether the labels determine that."""
        columns, areas = self.get_object_columns(), counts.sum(axis=1, keepdims=True)
        intersections, object_areas = counts[:, columns], self.object_areas[columns - FIRST_OBJECT_COLUMN]
        is_covered = (intersections >= 0.5 * object_areas) & (intersections >= 0.1 * areas)
        known_areas = intersections.sum(axis=1) + counts[:, BACKGROUND_COLUMN]
        return is_covered.sum(axis=1) > 1, known_areas >= 0.6 * areas[:, 0]
