"""What training of the learned presets keeps of a view."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import ndimage

from ...core.arrays import Array
from ...core.config import Config
from ...core.geometry.frame_geometry import FrameGeometry
from ...core.learned.model import CellGrid, FrameFeatures
from ...core.learned.pixel_network import PixelNetwork
from ...core.prompts import BoxPieces
from ...core.superpixels.extraction import Superpixels
from ...core.threads import SINGLE_THREAD
from .overlaps import Overlaps
from .views import View

_MAX_PROMPT_COUNT = 6
_BOX_NOISE = 0.04  # of a box's size, in some prompts: detectors' boxes are inexact


@dataclass(frozen=True)
class Prompt:
    """A point and a box that refer to a labelled object."""

    column: int  # the object's column in `Overlaps.counts`
    superpixel: int  # the one at the point
    pieces: BoxPieces  # without `labels`
    piece_overlaps: Array  # with the object


@dataclass(frozen=True)
class Example:
    features: FrameFeatures
    overlaps: Overlaps
    prompts: list[Prompt]

    @classmethod
    def from_view(cls, view: View, config: Config, network: PixelNetwork, rng: np.random.Generator) -> "Example":
        grid = CellGrid.from_geometry(FrameGeometry(view.frame), network, config)
        superpixels = grid.extract_superpixels(view.frame, config, SINGLE_THREAD)
        features = FrameFeatures.from_grid(grid, superpixels, SINGLE_THREAD)
        overlaps = Overlaps.from_labels(superpixels.labels, view.labels)
        columns = rng.permutation(overlaps.get_object_columns())[:_MAX_PROMPT_COUNT]
        crops = ndimage.find_objects(view.labels.clip(0))
        prompts = [
            _sample_prompt(column, view.labels == label, crops[label - 1], superpixels, rng)
            for column, label in zip(columns, overlaps.column_labels[columns])
        ]
        # Only the shape of the label image is needed from here on, and its pixels would dominate memory.
        superpixels = replace(superpixels, labels=np.broadcast_to(np.uint16(0), view.frame.shape))
        return cls(features._replace(superpixels=superpixels), overlaps, prompts)


def _sample_prompt(
    column: int, mask: Array, crop: tuple[slice, slice], superpixels: Superpixels, rng: np.random.Generator
) -> Prompt:
    """`crop` is the bounding box of the object's `mask`. The point is more likely far from the boundary."""
    weights = (
        cv2.distanceTransform(np.pad(mask[crop], 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1].astype(float) ** 3
    )
    superpixel = rng.choice(superpixels.labels[crop].ravel(), p=weights.ravel() / weights.sum())
    box = np.array([crop[1].start, crop[0].start, crop[1].stop, crop[0].stop])
    noise = rng.normal(0, _BOX_NOISE, 4).clip(-0.2, 0.2) * np.tile(weights.shape[::-1], 2) * (rng.random() < 0.3)
    x0, y0, x1, y1 = np.rint(box + noise).astype(int).clip(0, np.tile(mask.shape[::-1], 2)).tolist()
    pieces = BoxPieces.from_box(superpixels, (x0, y0, x1, y1))
    overlaps = np.bincount(pieces.labels.ravel(), mask[y0:y1, x0:x1].ravel())[pieces.values]
    return Prompt(column, int(superpixel), pieces._replace(labels=np.empty((0, 0))), overlaps)
