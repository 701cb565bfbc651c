"""The map's hypotheses, with the columns that spatial queries read as arrays."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..tracking.ids import IdAllocator
from .hypothesis import Hypothesis
from .point_kernels import INSIDE
from .transforms import transform_points

SAMPLE_COUNT = 64

_SAMPLE_FRACTIONS = (np.arange(SAMPLE_COUNT) + 0.5) / SAMPLE_COUNT
_COLUMNS = "is_used", "poses", "samples", "centers", "colours", "radii", "last_frames"


class HypothesisTable:
    """A hypothesis keeps its row, or slot, until it is removed. Coordinates are in the fixed frame."""

    def __init__(self, id_allocator: IdAllocator) -> None:
        self._id_allocator = id_allocator
        self._used_ids: set[int] = set()
        self.hypotheses: dict[int, Hypothesis] = {}  # by slot
        self.confirmed: dict[int, Hypothesis] = {}  # by slot
        self.is_used = np.zeros(1, bool)
        self.poses = np.zeros((1, 4, 4))  # of the local frames
        self.samples = np.zeros((1, SAMPLE_COUNT, INSIDE))  # x, y, z and RGB of a subset of the points
        self.centers = np.zeros((1, 3))  # the mean of the samples
        self.colours = np.zeros((1, 3))
        self.radii = np.zeros(1)  # the root mean square distance of the samples from the centre
        self.last_frames = np.zeros(1, int)  # the index of the last frame with a matching proposal

    def add_hypothesis(self, stamp: Any, prior_weight: float) -> Hypothesis:
        """Return a new hypothesis without geometry."""
        if self.is_used.all():
            for name in _COLUMNS:
                setattr(self, name, np.concatenate([getattr(self, name), np.zeros_like(getattr(self, name))]))
        slot = int(self.is_used.argmin())
        self.is_used[slot] = True
        self.hypotheses[slot] = Hypothesis(slot, stamp, prior_weight)
        return self.hypotheses[slot]

    def remove_hypothesis(self, hypothesis: Hypothesis) -> None:
        """Release the slot and the id of `hypothesis`, if it is still in the table."""
        if hypothesis in self:
            self.set_confirmed(hypothesis, False)
            del self.hypotheses[hypothesis.slot]
            self.is_used[hypothesis.slot] = False
            self._used_ids.discard(hypothesis.id)

    def __contains__(self, hypothesis: Hypothesis) -> bool:
        return self.hypotheses.get(hypothesis.slot) is hypothesis

    def set_confirmed(self, hypothesis: Hypothesis, is_confirmed: bool) -> None:
        """Add `hypothesis` to the map's objects, or withdraw it."""
        hypothesis.is_confirmed = is_confirmed
        if is_confirmed:
            self.ensure_id(hypothesis)
            self.confirmed[hypothesis.slot] = hypothesis
        else:
            self.confirmed.pop(hypothesis.slot, None)

    def allocate_id(self) -> int:
        """Return an id that no hypothesis has."""
        return self._id_allocator.allocate_id(self._used_ids)

    def ensure_id(self, hypothesis: Hypothesis) -> int:
        """Return the id of `hypothesis`, which is allocated on the first call."""
        if not hypothesis.id:
            self.reclaim_id(hypothesis, self.allocate_id())
        return hypothesis.id

    def reclaim_id(self, hypothesis: Hypothesis, object_id: int) -> None:
        """Change the id of `hypothesis` to `object_id`, unless another hypothesis has it."""
        if object_id and object_id not in self._used_ids:
            self._used_ids.discard(hypothesis.id)
            self._used_ids.add(object_id)
            hypothesis.id, hypothesis.snapshot = object_id, None

    def record_observation(self, hypothesis: Hypothesis, stamp: Any, frame_index: int) -> None:
        """Note that a proposal of a frame matched `hypothesis`."""
        hypothesis.observation_count += 1
        hypothesis.last_stamp = stamp
        self.last_frames[hypothesis.slot] = frame_index

    def update_samples(self, hypotheses: list[Hypothesis]) -> None:
        """Resample the inliers of `hypotheses`, and update the derived columns."""
        if not hypotheses:
            return
        slots, clouds = [item.slot for item in hypotheses], [item.inliers for item in hypotheses]
        indices = np.outer([len(cloud) for cloud in clouds], _SAMPLE_FRACTIONS).astype(np.intp)
        samples = np.array([cloud.take(rows, axis=0) for cloud, rows in zip(clouds, indices)], float)[..., :INSIDE]
        poses = self.poses[slots]
        samples[..., :3] = samples[..., :3] @ poses[:, :3, :3].transpose(0, 2, 1) + poses[:, None, :3, 3]
        means = np.full(SAMPLE_COUNT, 1 / SAMPLE_COUNT) @ samples
        offsets = samples[..., :3] - means[:, None, :3]
        self.samples[slots], self.centers[slots], self.colours[slots] = samples, means[:, :3], means[:, 3:]
        self.radii[slots] = np.sqrt(np.einsum("hpa,hpa->h", offsets, offsets) / SAMPLE_COUNT)

    def move_hypotheses(self, slots: Array, transform: Array) -> None:
        """Apply `transform`, a rotation about z and a translation, to the hypotheses in `slots`."""
        self.poses[slots] = transform @ self.poses[slots]
        self.centers[slots] = transform_points(transform, self.centers[slots])
        self.samples[slots, :, :3] = transform_points(transform, self.samples[slots, :, :3])
        for slot in slots.tolist():
            self.hypotheses[slot].snapshot = None

    def find_near(self, point: Array, radius: float) -> Array:
        """Return the slots whose centres are within `radius` metres of `point`."""
        offsets = self.centers - point
        return np.flatnonzero(self.is_used & (np.einsum("ha,ha->h", offsets, offsets) < radius**2))

    def find_in_frustum(self, to_camera: Array, ray_bounds: tuple[float, float, float, float], focal: float) -> Array:
        """Return the slots that may be in view and span at least a cell, by descending apparent size.

        Args:
            to_camera: The transform from the fixed frame to the optical frame.
            ray_bounds: The image's minimum x/z, minimum y/z, maximum x/z and maximum y/z.
            focal: The grid's focal length, in cells.
        """
        (x, y, z), margins = to_camera[:3, :3] @ self.centers.T + to_camera[:3, 3:], 2.5 * self.radii
        left, top, right, bottom = ray_bounds
        is_inside = (x + margins > left * z) & (x - margins < right * z) & (z + margins > 0)
        is_inside &= (y + margins > top * z) & (y - margins < bottom * z) & (self.radii * focal > 0.7 * z)
        slots = np.flatnonzero(is_inside & self.is_used)
        return slots[np.argsort(z[slots] / self.radii[slots].clip(1e-6), kind="stable")]
