"""Overlaps between the hypotheses in view and a frame's masks, and the decisions that follow from them."""

import numpy as np

from ..arrays import Array
from ..tracking.matching import match_greedily
from .hypothesis import Hypothesis
from .observation import MIN_CELL_COUNT, Observation
from .point_kernels import multiply_sparse, render_coverage

_MIN_MATCH_IOU, _FULL_MATCH_IOU = 0.35, 0.75
_UNMAPPED_AREA_WEIGHT = 0.5  # a mask's unmapped part may be a side of the object that no view has shown yet
_MIN_VISIBLE_FRACTION = 0.12
FRONT_FRACTION = 0.4  # of a hypothesis's points, which an unoccluded view shows
_MIN_PIECE_OVERLAP = 0.05  # of the smaller of a mask and a hypothesis
_MAX_OCCLUSION_TESTS = 3  # per frame
_MARGIN_IOU_FACTOR = 4.0  # the relative IoU loss, per margin over a hypothesis's side
_MIN_ID_IOU = 0.3


class Association:
    """The H hypotheses in view, rendered into a frame and matched with its M masks.

    Args:
        observation: The frame.
        hypotheses: The hypotheses in view.
        to_camera: H x 4 x 4, from each one's local frame to the optical frame.
    """

    def __init__(self, observation: Observation, hypotheses: list[Hypothesis], to_camera: Array) -> None:
        self.observation, self.hypotheses = observation, hypotheses
        grid = observation.grid
        self.coverage = np.zeros((len(hypotheses), len(observation.cell_counts)), np.float32)  # cells per superpixel
        stamps = np.zeros(grid.depth.shape, np.int32)
        fractions = [
            render_coverage(
                grid, to_camera[row], hypothesis.cloud, hypothesis.voxel_size, stamps, row + 1, self.coverage[row]
            )
            for row, hypothesis in enumerate(hypotheses)
        ]
        self.visible_fractions, self.free_fractions = np.reshape(fractions, (-1, 2)).T
        self.areas = self.coverage.sum(axis=1)
        self.intersections = observation.sum_over_masks(self.coverage)  # H x M
        self._join_occluded_pieces()
        self._match_masks()

    def _join_occluded_pieces(self) -> None:
        """Join two objects of the frame if one hypothesis spans both and an occluder hides what is between them."""
        observation = self.observation
        object_areas = observation.areas[: observation.object_count]
        min_areas = np.minimum(self.areas[:, None], object_areas)
        is_piece = self.intersections[:, : len(object_areas)] > np.maximum(
            _MIN_PIECE_OVERLAP * min_areas, MIN_CELL_COUNT
        )
        pairs: dict[tuple[int, int], None] = {}
        for row in np.flatnonzero(is_piece.sum(axis=1) > 1).tolist():
            if self.hypotheses[row].is_confirmed:
                largest, *smaller = sorted(is_piece[row].nonzero()[0].tolist(), key=lambda index: -object_areas[index])
                pairs |= {(largest, index): None for index in smaller}
        for first, second in list(pairs)[:_MAX_OCCLUSION_TESTS]:
            if object_areas[first] and object_areas[second] and observation.is_split_by_occluder(first, second):
                observation.join_masks(first, second)
                self.intersections[:, first] += self.intersections[:, second]
                self.intersections[:, second] = 0

    def _match_masks(self) -> None:
        """Set each hypothesis's best mask (-1 for none), its IoU with it, and the evidence that the mask gives."""
        observation, row_count = self.observation, len(self.hypotheses)
        unmapped_cells = observation.cell_counts - self.coverage.max(axis=0, initial=0)
        mask_areas = observation.areas - (1 - _UNMAPPED_AREA_WEIGHT) * observation.sum_over_masks(unmapped_cells[None])
        ious = self.intersections / (self.areas[:, None] + mask_areas - self.intersections).clip(1)
        # A displacement by the margin lowers the IoU of a small object most, and is no evidence against it.
        unoccluded_areas = self.areas / (self.visible_fractions / FRONT_FRACTION).clip(1e-3, 1)
        gains = 1 + _MARGIN_IOU_FACTOR * observation.margin_cells / np.sqrt(unoccluded_areas.clip(MIN_CELL_COUNT))
        self.ious = np.minimum(ious * gains[:, None], 1)
        qualities = ((self.ious - _MIN_MATCH_IOU) / (_FULL_MATCH_IOU - _MIN_MATCH_IOU)).clip(0, 1)
        evidence = np.column_stack([np.zeros(row_count), qualities * observation.scores])
        columns = evidence.argmax(axis=1)
        self.mask_indices, self.evidence = columns - 1, evidence[np.arange(row_count), columns]
        self.match_ious = np.column_stack([np.zeros(row_count), self.ious])[np.arange(row_count), columns]

    def add_hypotheses(self, hypotheses: list[Hypothesis], mask_indices: list[int]) -> None:
        """Append hypotheses that were created from the masks `mask_indices`."""
        observation, count = self.observation, len(hypotheses)
        coverage = observation.membership[mask_indices] * observation.cell_counts
        self.hypotheses = self.hypotheses + hypotheses
        self.coverage, self.areas = np.vstack([self.coverage, coverage]), np.append(self.areas, coverage.sum(axis=1))
        self.intersections = np.vstack([self.intersections, observation.sum_over_masks(coverage)])
        self.visible_fractions = np.append(self.visible_fractions, np.ones(count))
        self.evidence = np.append(self.evidence, observation.scores[mask_indices])
        self.mask_indices = np.append(self.mask_indices, np.array(mask_indices, int))

    def render_shifted(self, row: int, to_camera: Array) -> None:
        """Render one hypothesis again, under another transform."""
        grid, hypothesis, coverage = self.observation.grid, self.hypotheses[row], self.coverage[row]
        coverage[:] = 0
        stamps = np.zeros(grid.depth.shape, np.int32)
        self.visible_fractions[row], self.free_fractions[row] = render_coverage(
            grid, to_camera, hypothesis.cloud, hypothesis.voxel_size, stamps, 1, coverage
        )
        self.areas[row], self.intersections[row] = coverage.sum(), self.observation.sum_over_masks(coverage[None])
        self._match_masks()

    def exclude_row(self, row: int) -> None:
        """Treat a hypothesis as out of view from now on."""
        self.coverage[row] = self.intersections[row] = self.areas[row] = self.visible_fractions[row] = 0
        self.mask_indices[row], self.evidence[row] = -1, 0

    def get_proposal_index(self, row: int) -> int | None:
        """Return the index into the frame's proposals of a hypothesis's mask, if it has one that passed the filters."""
        mask_index, proposal_indices = self.mask_indices[row], self.observation.proposal_indices
        return int(proposal_indices[mask_index]) if 0 <= mask_index < len(proposal_indices) else None

    def find_contained_objects(self) -> Array:
        """Return H x M bool: whether a hypothesis is confirmed and lies mostly inside a mask."""
        is_confirmed = np.array([hypothesis.is_confirmed for hypothesis in self.hypotheses], bool)
        return is_confirmed[:, None] & (self.intersections > 0.5 * self.areas[:, None])

    def compute_overlaps(self) -> Array:
        """Return H x H: the expected number of cells that two hypotheses share."""
        return multiply_sparse(
            self.coverage / self.observation.cell_counts.clip(1), np.ascontiguousarray(self.coverage.T)
        )

    def find_well_visible(self) -> Array:
        """Return H bool: whether the frame shows enough of each hypothesis to decide on it."""
        return (self.visible_fractions >= _MIN_VISIBLE_FRACTION) & (self.areas >= MIN_CELL_COUNT)

    def assign_objects(self) -> list[Hypothesis | None]:
        """Return a distinct hypothesis for each of the frame's objects, preferring selected ones; None for no match."""
        count = self.observation.object_count
        intersections = self.intersections[:, :count]
        ious = intersections / (self.areas[:, None] + self.observation.areas[:count] - intersections).clip(1)
        is_selected = np.array([hypothesis.is_selected for hypothesis in self.hypotheses], bool)
        is_match = (ious > _MIN_ID_IOU) | (self.mask_indices[:, None] == np.arange(count))
        gains = is_match * (ious + 0.01) * np.where(is_selected, 10, 1)[:, None]
        assignments: list[Hypothesis | None] = [None] * count
        for row, column in match_greedily(gains):
            assignments[column] = self.hypotheses[row]
        return assignments
