"""The result of `Proposer.propose`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array
from .attributes import Attributes, compute_truncation
from .frame import Frame
from .geometry.boxes import Box3D
from .geometry.frame_geometry import FrameGeometry, ObjectFit
from .geometry.projection import compute_point_cloud
from .images import compute_nearest_indices, resize_nearest, scale_boxes
from .mlp import Mlp
from .prompts import InferredMask, PromptModel
from .ranking import RankedCandidates
from .selection import Selection, crop_mask
from .superpixels.extraction import Superpixels
from .timing import timed_stage
from .uncertainty import PosteriorSummary, compute_membership_probability

_PER_PROPOSAL_FIELDS = "scores", "likelihoods", "support", "membership", "is_object", "working_boxes", "working_areas"


@dataclass(frozen=True, eq=False, repr=False)
class Proposals:
    """N proposals by descending score, as sets of S superpixels.

    Images have the input resolution H x W, except `frame` and the `working_` fields. 3D values are in metres, in the
    camera's optical frame.
    """

    scores: Array  # the probability of IoU >= 0.5 with an object; P(o) s(o) for preset "paper"
    likelihoods: Array  # P(o)
    support: Array  # the fraction of the samples that contain each proposal
    membership: Array  # N x S bool: `mask(i) == membership[i][superpixels]`
    is_object: Array
    working_boxes: Array
    working_areas: Array
    posterior: PosteriorSummary
    prompt_model: PromptModel
    frame: Frame
    working_superpixels: Array
    superpixel_areas: Array  # in working pixels
    geometry: FrameGeometry
    timings: dict[str, float]  # seconds per stage
    depth_error: str | None  # why the given depth is unused, or why a depth or size filter passes nothing

    @staticmethod
    @timed_stage("selection")
    def from_candidates(
        ranked: RankedCandidates, partitions: Array, superpixels: Superpixels, prompt_model: PromptModel,
        geometry: FrameGeometry, pair_network: Mlp | None, timings: dict[str, float],
    ) -> "Proposals":  # fmt: skip
        """Return every ranked candidate as a proposal. `partitions` are the K x S posterior samples."""
        segments, scores, is_object = ranked
        membership = segments.compute_membership(len(superpixels))
        return Proposals(
            scores=scores,
            likelihoods=segments.likelihoods,
            support=segments.support,
            membership=membership,
            is_object=is_object,
            working_boxes=segments.compute_boxes(superpixels.boxes),
            working_areas=segments.areas,
            posterior=PosteriorSummary(partitions, membership, scores, is_object, pair_network),
            prompt_model=prompt_model,
            frame=geometry.frame,
            working_superpixels=superpixels.labels,
            superpixel_areas=superpixels.areas,
            geometry=geometry,
            timings=timings,
            depth_error=geometry.frame.depth_error,
        )

    def take(self, indices: Array) -> "Proposals":
        """Return the proposals at `indices`."""
        return replace(self, **{name: getattr(self, name)[indices] for name in _PER_PROPOSAL_FIELDS})

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        return f"<Proposals: {len(self)} ranked, {len(self.objects)} objects>"

    @cached_property
    def boxes(self) -> Array:
        """N x 4: x0, y0, x1, y1 in input pixels; x1 and y1 are exclusive."""
        return scale_boxes(self.working_boxes, self.frame.shape, self.frame.input_shape)

    @cached_property
    def superpixels(self) -> Array:
        """H x W uint16 superpixel labels."""
        return self._resize_to_input(self.working_superpixels)

    @cached_property
    def areas(self) -> Array:
        """N mask areas in input pixels."""
        if self.frame.shape == self.frame.input_shape:
            return self.working_areas
        pixel_areas = np.outer(*map(np.bincount, self._working_indices))
        superpixel_areas = np.bincount(self.working_superpixels.ravel(), pixel_areas.ravel()).astype(np.int64)
        return np.einsum("ns,s->n", self.membership, superpixel_areas)

    def mask(self, index: int) -> Array:
        """Return the H x W bool mask of proposal `index`."""
        return self._rasterize(self.membership[index])

    @cached_property
    def objects(self) -> Array:
        """The indices of the proposals that form a non-overlapping instance segmentation."""
        return np.flatnonzero(self.is_object)

    @cached_property
    def labels(self) -> Array:
        """H x W int32: i + 1 on the mask of each proposal i in `objects`, else 0."""
        return self._rasterize(((self.objects + 1) @ self.membership[self.objects]).astype(np.int32))

    @property
    def samples(self) -> Array:
        """K x S: the sampled segmentations. `samples[k][superpixels]` is sample k as a label image."""
        return self.posterior.samples

    @property
    def scores_are_probabilities(self) -> bool:
        """False for preset "paper"."""
        return self.posterior.pair_network is not None

    def heat_map(self) -> Array:
        """Return H x W float32: the sum of P(o) over the proposals that contain each pixel."""
        return self._rasterize(np.einsum("n,ns->s", self.likelihoods, self.membership).astype(np.float32))

    def pixel_probability(self, index: int) -> Array:
        """Return H x W float32: each pixel's mean membership in the sampled segments that match proposal `index`."""
        probabilities = compute_membership_probability(self.membership[index], self.samples, self.superpixel_areas)
        return self._rasterize(probabilities.astype(np.float32))

    def same_object(self, first: ArrayLike, second: ArrayLike) -> Array:
        """Return the probability that two pixels are on the same object.

        Args:
            first: A pixel (x, y), or ... x 2 pixels.
            second: The same; it is broadcast against `first`.

        Raises:
            ValueError: A pixel is outside the image.
        """
        first_labels, second_labels = np.broadcast_arrays(*map(self._get_superpixel_labels, (first, second)))
        probabilities = self.posterior.predict_same_object(first_labels.ravel(), second_labels.ravel())
        return probabilities.reshape(first_labels.shape)[()]

    def select_by_point(self, point: ArrayLike) -> Selection | None:
        """Return the object at the pixel `point` (x, y), whatever its rank and the filters. None if there is none.

        Raises:
            ValueError: `point` is not a pixel inside the image.
        """
        if np.shape(point) != (2,):
            raise ValueError(f"a point must be (x, y), not {point!r}")
        return self._create_selection(self.prompt_model.infer_from_point(int(self._get_superpixel_labels(point))))

    def select_by_box(self, box: ArrayLike) -> Selection | None:
        """Return the object that `box` (x0, y0, x1, y1, clipped to the image) bounds. None if there is none.

        Raises:
            ValueError: `box` is empty or outside the image.
        """
        return self._create_selection(self.prompt_model.infer_from_box(self._get_working_box(box)))

    @cached_property
    def truncated(self) -> Array:
        """N values from 0 to 1: the object continues beyond the image."""
        return compute_truncation(self.membership, self.working_superpixels)

    @cached_property
    def occluded(self) -> Array:
        """N values: the fraction of the outline that something nearer covers. NaN without depth."""
        return np.array([self.geometry.compute_occlusion(*self._crop_mask(index)) for index in range(len(self))])

    @cached_property
    def supported(self) -> Array:
        """N values from 0 to 1: the object rests on a horizontal surface or another object. NaN without depth."""
        return np.array([self._fit_object(index).supported for index in range(len(self))])

    @cached_property
    def split(self) -> Array:
        """N values: the posterior probability that the mask covers more than one object."""
        return self.prompt_model.predict_split(self.membership)

    def compute_attributes(self, indices: ArrayLike) -> Attributes:
        """Return the four attributes of the proposals at `indices` only, such as `objects`."""
        indices = np.asarray(indices, np.intp)
        subset, supported = self.take(indices), np.array([self._fit_object(index).supported for index in indices])
        return Attributes(subset.truncated, subset.occluded, supported, subset.split)

    def box_3d(self, index: int) -> Box3D | None:
        """Return the oriented bounding box of proposal `index`, or None if too few of its pixels have depth."""
        return self._fit_object(index).box

    def points(self, index: int) -> Array:
        """Return the M x 3 float32 points of proposal `index`, without background outliers at its boundary."""
        return self.geometry.extract_points(*self._crop_mask(index))

    @property
    def support_plane(self) -> Box3D | None:
        """The support surface, such as a table, as a thin box whose top face is the plane. None if there is none."""
        return self.geometry.support_box

    @cached_property
    def cloud(self) -> Array:
        """The H x W x 3 float32 organised point cloud, NaN without depth."""
        return compute_point_cloud(self.frame, self.frame.input_shape)

    def project(self, points: ArrayLike) -> Array:
        """Return the ... x 2 input pixels (x, y) of ... x 3 points in the optical frame. NaN behind the camera.

        Raises:
            ValueError: The frame has no valid calibration.
        """
        if self.frame.camera is None:
            raise ValueError(f"a 3D point needs a calibration: {self.frame.depth_error or 'the frame has none'}")
        return self.frame.camera.stretch(self.frame.input_shape[::-1]).project(points)

    @cached_property
    def _object_fits(self) -> dict[int, ObjectFit]:
        return {}

    def _fit_object(self, index: int) -> ObjectFit:
        if index not in self._object_fits:
            self._object_fits[index] = self.geometry.fit_object(*self._crop_mask(index))
        return self._object_fits[index]

    def _create_selection(self, inferred: InferredMask | None) -> Selection | None:
        return Selection(inferred.score, inferred.mask, inferred.origin, self.geometry) if inferred else None

    def _get_working_box(self, box: ArrayLike) -> tuple[int, int, int, int]:
        corners, (height, width) = np.asarray(box, float), self.frame.input_shape
        if corners.shape != (4,) or not np.isfinite(corners).all():
            raise ValueError(f"a box must be four finite numbers (x0, y0, x1, y1), not {box!r}")
        if (corners[2:] <= corners[:2]).any():
            raise ValueError(f"the box {corners.tolist()} is empty: it needs x0 < x1 and y0 < y1")
        if (corners[2:] <= 0).any() or (corners[:2] >= (width, height)).any():
            raise ValueError(f"the box {corners.tolist()} is outside the {width}x{height} image")
        size = np.array(self.frame.shape[::-1])
        low, high = np.rint(corners.reshape(2, 2) * size / (width, height))
        low = low.clip(0, size - 1)
        x0, y0, x1, y1 = map(int, (*low, *high.clip(low + 1, size)))
        return x0, y0, x1, y1

    @cached_property
    def _working_indices(self) -> tuple[Array, ...]:
        """The working row of each input row, and the working column of each input column."""
        return tuple(map(compute_nearest_indices, self.frame.shape, self.frame.input_shape))

    def _resize_to_input(self, image: Array) -> Array:
        return resize_nearest(image, self.frame.input_shape[::-1])

    def _rasterize(self, superpixel_values: Array) -> Array:
        return self._resize_to_input(superpixel_values.take(self.working_superpixels))

    def _crop_mask(self, index: int) -> tuple[Array, tuple[int, int]]:
        return crop_mask(self.membership[index], self.working_superpixels, self.working_boxes[index])

    def _get_superpixel_labels(self, pixels: ArrayLike) -> Array:
        pixels, (rows, columns) = np.rint(np.asarray(pixels, float)), self._working_indices
        if pixels.shape[-1:] != (2,):
            raise ValueError(f"pixels must be (x, y) or ... x 2, not of shape {pixels.shape}")
        if not (is_inside := ((pixels >= 0) & (pixels < (len(columns), len(rows)))).all(axis=-1)).all():
            x, y = pixels[~is_inside][0]
            raise ValueError(f"the pixel ({x:g}, {y:g}) is outside the {len(columns)}x{len(rows)} image")
        return self.working_superpixels[rows[pixels[..., 1].astype(int)], columns[pixels[..., 0].astype(int)]]
