"""One frame's proposals, resampled to the resolution at which the map works."""

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from ..arrays import Array
from .point_kernels import DepthGrid, extract_mask_cloud, multiply_sparse

if TYPE_CHECKING:
    from ..geometry.camera import CameraModel
    from ..proposals import Proposals

MIN_CELL_COUNT = 8  # a mask with fewer valid cells has no usable 3D shape

_GRID_CELL_COUNT = 160 * 120
_MAX_RAY_SLOPE = 2.0  # a pinhole grid cannot cover a fisheye's whole field of view
_MAX_MARGIN_CELLS = 8
_MAX_MASK_COUNT = 48
_MIN_MASK_SCORE = 0.05
_UNCALIBRATED_SCORES = 0.1, 0.7  # of non-objects and objects, where scores are not probabilities
_MIN_OCCLUDER_CELLS, _MIN_OCCLUDER_DISTANCE = 2, 0.01  # metres


class Observation:
    """The depth grid and the masks of a frame that has depth.

    The masks are the frame's best candidates before filtering: a filter selects what may enter the map, but is no
    evidence against an object that is in it.
    """

    def __init__(self, proposals: "Proposals", stamp: Any, frame_index: int, margin: float) -> None:
        frame, posterior = proposals.frame, proposals.posterior
        assert frame.depth is not None and frame.camera is not None
        self.proposals, self.stamp, self.frame_index = proposals, stamp, frame_index
        pixel_indices, is_outside, intrinsics = _compute_grid_sampling(frame.camera)
        depth = frame.depth.take(pixel_indices)
        depth[is_outside if frame.ignore is None else is_outside | frame.ignore.take(pixel_indices)] = np.nan
        min_depth = cv2.erode(np.fmin(depth, np.float32(np.inf)), np.ones((3, 3), np.uint8))
        superpixels = proposals.working_superpixels.take(pixel_indices)
        rgb = frame.rgb.reshape(-1, 3).take(pixel_indices, axis=0)
        self._valid_cells = np.flatnonzero(depth > 0)
        typical_depth = np.median(depth.take(self._valid_cells[::16])) if len(self._valid_cells) else np.inf
        self.margin_cells = min(margin * intrinsics[0] / typical_depth, _MAX_MARGIN_CELLS)
        free_depth = cv2.erode(min_depth, np.ones((2 * round(self.margin_cells) + 1,) * 2, np.uint8))
        self.grid = DepthGrid(depth, min_depth, superpixels.astype(np.int32), rgb, intrinsics, margin, free_depth)

        self._cell_superpixels = self.grid.superpixels.take(self._valid_cells).astype(np.intp)
        superpixel_count = proposals.membership.shape[1]
        self.cell_counts = np.bincount(self._cell_superpixels, minlength=superpixel_count).astype(np.float32)

        # Rows: the proposals that passed the filters, objects first, then the candidates that did not.
        alternatives = np.flatnonzero(~proposals.is_object & (proposals.scores >= _MIN_MASK_SCORE))[:_MAX_MASK_COUNT]
        self.object_count = len(proposals.objects)
        self.proposal_indices = np.concatenate([proposals.objects, alternatives])
        membership = proposals.membership[self.proposal_indices]
        scores, is_object = proposals.scores[self.proposal_indices], proposals.is_object[self.proposal_indices]
        if len(posterior.scores) > len(proposals):
            extra = np.flatnonzero(posterior.scores >= _MIN_MASK_SCORE)[:_MAX_MASK_COUNT]
            membership = np.vstack([membership, posterior.membership[extra]])
            scores, is_object = (
                np.append(scores, posterior.scores[extra]),
                np.append(is_object, posterior.is_object[extra]),
            )
        self.membership = membership
        self.scores = scores if proposals.scores_are_probabilities else np.take(_UNCALIBRATED_SCORES, is_object)
        self._membership_columns = membership.T.astype(np.float32, order="C")
        self.areas = self.sum_over_masks(self.cell_counts[None])[0]

    def sum_over_masks(self, values: Array) -> Array:
        """Return N x M: the sum over each mask of N x S float32 `values` per superpixel."""
        return multiply_sparse(values, self._membership_columns)

    def extract_cloud(self, members: Array, to_target: Array, weight: float = 1.0) -> Array:
        """Return the cloud of the superpixels `members` with INSIDE = `weight`, in the z-up frame `to_target`."""
        return extract_mask_cloud(self.grid, to_target, self._find_cells(members), weight)

    def is_split_by_occluder(self, first: int, second: int) -> bool:
        """Return whether only nearer surfaces lie between two masks, on the line that joins their middle cells."""
        depth, width = self.grid.depth.ravel(), self.grid.depth.shape[1]
        mask_cells = map(self._find_cells, self.membership[[first, second]])
        start_cell, stop_cell = (np.array(divmod(cells[len(cells) // 2], width)) for cells in mask_cells)
        line = np.linspace(start_cell, stop_cell, np.abs(stop_cell - start_cell).max() + 1)
        cells = line.round().astype(np.intp) @ (width, 1)
        cells = cells[depth[cells] > 0]
        superpixels = self.grid.superpixels.take(cells)
        start = np.flatnonzero(self.membership[first, superpixels])[-1]
        stop = np.flatnonzero(self.membership[second, superpixels])[0]
        if stop - start <= _MIN_OCCLUDER_CELLS:
            return False
        line_depths = np.linspace(depth[cells[start]], depth[cells[stop]], stop - start + 1)[1:-1]
        return bool(np.mean(depth[cells[start + 1 : stop]] < line_depths - _MIN_OCCLUDER_DISTANCE) > 0.7)

    def join_masks(self, first: int, second: int) -> None:
        """Replace mask `first` by its union with `second`, and discard `second`."""
        self.scores[first] = max(self.scores[first], self.scores[second])
        self.membership[first] |= self.membership[second]
        self._membership_columns[:, first], self.areas[first] = (
            self.membership[first],
            self.areas[[first, second]].sum(),
        )
        self.membership[second] = self._membership_columns[:, second] = self.areas[second] = self.scores[second] = 0

    def _find_cells(self, members: Array) -> Array:
        return self._valid_cells.compress(members.take(self._cell_superpixels))


@lru_cache(maxsize=4)
def _compute_grid_sampling(camera: "CameraModel") -> tuple[Array, Array, tuple[float, float, float, float]]:
    """Return each grid cell's flat pixel index, whether the cell is outside the image, and the grid's intrinsics."""
    width, height = camera.size
    stride = max(1, round(math.sqrt(width * height / _GRID_CELL_COUNT)))
    rays = camera.get_rays()[min(stride // 2, height - 1) :: stride, min(stride // 2, width - 1) :: stride]
    rays = rays.clip(-_MAX_RAY_SLOPE, _MAX_RAY_SLOPE).astype(float)
    low, high = np.nanmin(rays, axis=(0, 1)), np.nanmax(rays, axis=(0, 1))
    row_count, column_count = rays.shape[:2]
    focals = np.maximum((column_count - 1, row_count - 1), 1) / np.maximum(high - low, 1e-6)
    rows, columns = np.indices((row_count, column_count))
    points = np.dstack([columns / focals[0] + low[0], rows / focals[1] + low[1], np.ones(rows.shape)])
    pixels = np.rint(camera.project(points))
    is_outside = ~((pixels >= 0) & (pixels < (width, height))).all(axis=2)
    pixel_indices = np.where(is_outside, 0, pixels[..., 1] * width + pixels[..., 0]).astype(np.intp)
    (fx, fy), (cx, cy) = focals.tolist(), (-low * focals).tolist()
    return pixel_indices, is_outside, (fx, fy, cx, cy)
