"""An object hypothesis: a fused point cloud, and the evidence that it is exactly one object."""

import math
import statistics
from typing import Any

import numpy as np

from ..arrays import Array
from ..geometry.boxes import Bounds, Box3D, fit_bounds
from .point_kernels import COLUMN_COUNT, INSIDE, OUTSIDE, RED, merge_voxels
from .scene_object import ObjectView, SceneObject
from .transforms import transform_points

MAX_POINT_COUNT = 1024

_MIN_VOXEL_SIZE = 0.005  # metres
_MAX_EVIDENCE_WEIGHT = 40.0  # bounds how many views it takes to revise a score
_MIN_VIEW_COSINE = math.cos(math.radians(4))  # a smaller change of direction repeats a view
_MAX_VIEW_AREA_RATIO = 1.35
_MIN_BOX_GAIN = 0.2
_UP = np.array([0.0, 0.0, 1.0])


class Hypothesis:
    """Hypotheses may overlap: a whole, its parts and its union with a neighbour compete until the views decide.

    Geometry is in a local z-up frame near the object, so that float32 suffices and moving the map is cheap.
    """

    def __init__(self, slot: int, stamp: Any, prior_weight: float) -> None:
        self.slot = slot  # its row in the `HypothesisTable`
        self.id = 0  # allocated on first use
        self.first_stamp = self.last_stamp = stamp
        self.observation_count = 0
        self.evidence, self.weight = 0.0, prior_weight
        self.max_area = 0.0  # grid cells, in the view that showed it largest
        self.is_selected = False  # whether it survived the suppression of overlapping hypotheses
        self.is_confirmed = False
        self.is_established = False  # whether good views have shown it beyond doubt
        self.attachment = 0.0  # the running fraction of the views in which it touched a much larger object
        self.best_view: ObjectView | None = None
        self.snapshot: SceneObject | None = None
        self.cloud = self.inliers = np.zeros((0, COLUMN_COUNT), np.float32)
        self.voxel_size = 0.0
        self.fusion_count = 0
        self.unfused_weight = 0.0  # of the matching views since the last fusion
        self.box_age = 0  # fusions since the box was fitted
        self.free_frame_count = 0  # recent frames that showed free space in its position
        self.base_levels: list[float] = []  # estimates of the z at which it stands
        self.view_quality = 0.0
        self._repeat_count = 0  # consecutive frames from one viewpoint
        self._key_direction, self._key_area = (0.0, 0.0, 0.0), 0.0
        self.box: Box3D | None = None
        self._box_fit_count = 0

    @property
    def score(self) -> float:
        return self.evidence / self.weight

    def register_view(self, direction: list[float], mask_area: float) -> float:
        """Return the weight of a view from the unit `direction`, in which a mask of `mask_area` cells matched.

        Errors repeat while the viewpoint does, so a parked camera must not outvote the views before it.
        """
        (x, y, z), (key_x, key_y, key_z) = direction, self._key_direction
        is_similar = max(mask_area, self._key_area) <= _MAX_VIEW_AREA_RATIO * min(mask_area, self._key_area)
        if is_similar and x * key_x + y * key_y + z * key_z > _MIN_VIEW_COSINE:
            self._repeat_count += 1
        else:
            self._repeat_count, self._key_direction, self._key_area = 0, (x, y, z), mask_area
        return (1 + self._repeat_count / 4) ** -2

    def add_evidence(self, score: float, weight: float) -> None:
        """Add one view's `score` to the weighted mean."""
        scale = min(1.0, _MAX_EVIDENCE_WEIGHT / (self.weight + weight))
        self.evidence, self.weight = scale * (self.evidence + weight * score), scale * (self.weight + weight)
        self.snapshot = None

    def fuse_cloud(self, cloud: Array, cell_size: float) -> None:
        """Merge `cloud`, whose points are about `cell_size` metres apart, coarsening to `MAX_POINT_COUNT` points."""
        finest_size = max(_MIN_VOXEL_SIZE, 1.2 * cell_size)
        if not self.voxel_size:
            self.voxel_size = finest_size
        elif 3 * len(self.cloud) < MAX_POINT_COUNT and finest_size < 0.7 * self.voxel_size:
            self.voxel_size *= 0.7
        self.cloud = merge_voxels(np.concatenate([self.cloud, cloud]), self.voxel_size)
        while len(self.cloud) > MAX_POINT_COUNT:
            self.voxel_size *= 1.15 * math.sqrt(len(self.cloud) / MAX_POINT_COUNT)
            self.cloud = merge_voxels(self.cloud, self.voxel_size)
        # Once several views have voted, a single one no longer makes a point an inlier.
        margins = self.cloud[:, INSIDE] - self.cloud[:, OUTSIDE]
        threshold = min(1.01, 0.3 * float(margins.max(initial=0)))
        self.inliers = self.cloud.compress(margins >= threshold, axis=0) if threshold > 0 else self.cloud
        self.fusion_count += 1
        self.unfused_weight = 0.0
        self.box_age += 1
        self.snapshot = None

    def update_box(self) -> None:
        """Fit a box to the inliers, and move the current box towards it."""
        previous = self.box
        rotation = np.eye(3) if previous is None else previous.rotation
        # In the previous axes, the fit's yaw penalty acts as hysteresis.
        axes, low, high = fit_bounds(self.inliers[:, :3] @ rotation.astype(np.float32), _UP)
        axes = rotation @ axes
        if self.base_levels:
            low[2] = min(low[2], statistics.median(self.base_levels))
        if previous is not None:
            gain = max(_MIN_BOX_GAIN, 1 / max(1, self._box_fit_count - 2))
            center, half_size = previous.center @ axes, previous.size / 2
            low, high = (
                center - half_size + gain * (low - center + half_size),
                center + half_size + gain * (high - center - half_size),
            )
        box = Bounds(axes, low, high).to_box()
        self.box = box if previous is None else box.align_to(previous)
        self._box_fit_count += 1
        self.box_age, self.snapshot = 0, None

    def create_snapshot(self, pose: Array) -> SceneObject:
        """Return and cache the public view of a confirmed hypothesis whose local frame has `pose`."""
        assert self.box is not None and self.best_view is not None
        self.snapshot = SceneObject(
            id=self.id,
            score=self.score,
            observation_count=self.observation_count,
            box=self.box.transform(pose),
            points=transform_points(pose, self.inliers[:, :3]).astype(np.float32),
            colours=(self.inliers[:, RED:INSIDE] + 0.5).astype(np.uint8),
            first_stamp=self.first_stamp,
            last_stamp=self.last_stamp,
            best_view=self.best_view,
        )
        return self.snapshot
