"""The 3D geometry of one frame, computed on demand."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..frame import Frame
from .boxes import Box3D, fit_bounds
from .completion import complete_surface
from .contact import estimate_contact
from .masked_depth import MaskedDepth
from .occlusion import compute_occluded_fraction
from .outliers import extract_object_surface
from .patches import fit_surface_patches
from .planes import Plane, detect_planes
from .projection import compute_grid_cloud
from .support_surface import SceneLayout, classify_planes, fit_support_box

_MAX_BOX_POINTS = 1000


class ObjectFit(NamedTuple):
    box: Box3D | None  # None if too few pixels have depth
    supported: float  # from 0 to 1; NaN without a box


@dataclass(frozen=True)
class FrameGeometry:
    """Masks have the working resolution: the whole frame, or a crop whose top left pixel is `origin` (x, y).

    The methods raise ValueError for a mask that extends outside the frame.
    """

    frame: Frame

    @cached_property
    def grid_cloud(self) -> Array:
        """The organised point cloud at `projection.get_grid_slices(frame.shape)`: about 120 x 160 x 3 float32."""
        return compute_grid_cloud(self.frame)

    @cached_property
    def planes(self) -> list[Plane]:
        """The dominant planes of any orientation, largest first."""
        return [] if self.frame.depth is None else detect_planes(fit_surface_patches(self.grid_cloud))

    @cached_property
    def layout(self) -> SceneLayout:
        return classify_planes(self.planes, self.grid_cloud, self.frame.up)

    @property
    def support(self) -> Plane | None:
        """The surface that most objects rest on."""
        return next(iter(self.layout.horizontal_planes), None)

    @cached_property
    def support_box(self) -> Box3D | None:
        return fit_support_box(self.support, self.grid_cloud) if self.support else None

    def fit_object(self, mask: Array, origin: tuple[int, int] = (0, 0)) -> ObjectFit:
        """Return the box of a mask's visible surface, extended down to what it rests on."""
        view = self._create_view(mask, origin)
        surface = view and extract_object_surface(view, self.layout, _MAX_BOX_POINTS)
        if not view or not surface:
            return ObjectFit(None, float("nan"))
        if self.layout.up is None:
            axis = self.planes[0].normal if self.planes else _compute_minor_axis(surface.smoothed)
            return ObjectFit(fit_bounds(surface.smoothed, axis).to_box(), 0.0)
        has_gravity = self.frame.up is not None
        up = surface.support.normal if surface.support and not has_gravity else self.layout.up
        bounds = fit_bounds(complete_surface(surface.smoothed, surface.hole_rays, up, surface.support), up)
        bounds.low[2], supported = estimate_contact(view, bounds, surface.support, self.layout.walls, has_gravity)
        return ObjectFit(bounds.to_box(), supported)

    def compute_box(self, mask: Array, origin: tuple[int, int] = (0, 0)) -> Box3D | None:
        """Return the oriented bounding box of a mask, or None if too few of its pixels have depth."""
        return self.fit_object(mask, origin).box

    def extract_points(self, mask: Array, origin: tuple[int, int] = (0, 0), max_points: int | None = None) -> Array:
        """Return the M x 3 float32 points of a mask without background outliers, subsampled to about `max_points`."""
        view = self._create_view(mask, origin)
        surface = view and extract_object_surface(view, self.layout, max_points or mask.size)
        return surface.compute_measured_points() if surface else np.empty((0, 3), np.float32)

    def compute_occlusion(self, mask: Array, origin: tuple[int, int] = (0, 0)) -> float:
        """Return the fraction of a mask's outline that a nearer surface covers. NaN without depth."""
        view = self._create_view(mask, origin)
        return compute_occluded_fraction(view, self.layout.horizontal_planes) if view else float("nan")

    def _create_view(self, mask: Array, origin: tuple[int, int]) -> MaskedDepth | None:
        depth, camera = self.frame.depth, self.frame.camera
        return None if depth is None or camera is None else MaskedDepth.from_mask(depth, camera, mask, origin)


def _compute_minor_axis(points: Array) -> Array:
    direction = np.linalg.eigh(np.cov(points.T))[1][:, 0]
    return -direction if direction @ points[0] > 0 else direction
