"""Visualisation of proposals, fast enough for every frame."""

from typing import TYPE_CHECKING

import cv2
import numpy as np

from .arrays import Array
from .images import resize_nearest

if TYPE_CHECKING:
    from .proposals import Proposals

STYLES = ("objects", "boxes", "proposals", "heat")

_MASK_OPACITY = 0.35
_HEAT_MAP_OPACITY = 0.7
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def _build_palette() -> Array:
    """Return 256 x 1 x 3 RGB. Hue advances by the golden ratio, so that consecutive ids are distinguishable."""
    indices = np.arange(256)
    hsv = np.stack([indices * 0.618034 % 1 * 180, 200 - indices % 3 * 30, np.full(256, 255)], axis=1)
    return cv2.cvtColor(hsv.astype(np.uint8)[:, None], cv2.COLOR_HSV2RGB)


_PALETTE = _build_palette()
_HEAT_COLOURMAP = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_INFERNO)[..., ::-1].copy()


def draw_proposals(
    proposals: "Proposals", style: str = "objects", ids: Array | None = None, rgb: Array | None = None,
    max_count: int = 20,
) -> Array:  # fmt: skip
    """Return a new RGB image with `proposals` drawn on it.

    Args:
        proposals: The result of `Proposer.propose`.
        style: "objects": the masks of `proposals.objects`. "boxes" and "proposals": the bounding boxes or the
            contours of the best `max_count` proposals. "heat": `proposals.heat_map()`, normalised by its maximum.
        ids: For "objects", the id of each object. Default: its value in `proposals.labels`.
        rgb: The frame at any resolution. Default: the working-resolution frame.
        max_count: See `style`.

    Raises:
        ValueError: `style` is not in `STYLES`.
    """
    if style not in STYLES:
        raise ValueError(f"style must be one of {', '.join(STYLES)}, not {style!r}")
    rgb = proposals.frame.rgb if rgb is None else rgb
    size = rgb.shape[1], rgb.shape[0]
    if style == "heat":
        return _blend_heat_map(rgb, resize_nearest(proposals.heat_map(), size))
    indices = proposals.objects if style == "objects" else np.arange(min(max_count, len(proposals)))
    ids = np.asarray(ids) if style == "objects" and ids is not None else indices + 1
    scale = np.tile(np.divide(size, proposals.frame.input_shape[::-1]), 2)
    boxes = np.rint(proposals.boxes[indices] * scale).astype(int).tolist()
    if style == "objects":
        palette_indices = (_get_palette_indices(ids) @ proposals.membership[indices]).astype(np.uint8)
        overlay = _blend_masks(rgb, resize_nearest(palette_indices.take(proposals.working_superpixels), size))
    else:
        overlay = rgb.copy()
    # Reversed, so that the best proposal is drawn last, on top.
    annotations = list(zip(map(int, indices), ids, boxes, get_id_colours(ids).tolist()))[::-1]
    if style == "boxes":
        for _, _, (x0, y0, x1, y1), colour in annotations:
            cv2.rectangle(overlay, (x0, y0), (x1 - 1, y1 - 1), colour, 2 * _get_line_width(rgb))
    elif style == "proposals":
        superpixels = resize_nearest(proposals.working_superpixels, size)
        for index, _, box, colour in annotations:
            _draw_contours(overlay, superpixels, proposals.membership[index], box, colour)
    for index, object_id, box, colour in annotations:
        x = box[0] if style == "boxes" else _find_top_column(proposals, index) * size[0] // proposals.frame.shape[1]
        _draw_caption(overlay, f"{object_id}: {proposals.scores[index]:.2g}", x, box[1], colour)
    return overlay


def draw_labels(rgb: Array, labels: Array) -> Array:
    """Return a copy of `rgb` with the mask and the contour of each non-zero value of `labels` (H x W)."""
    return _blend_masks(rgb, _get_palette_indices(labels))


def get_id_colours(ids: Array) -> Array:
    """Return the N x 3 uint8 RGB colours in which `ids` are drawn."""
    return _PALETTE[_get_palette_indices(np.asarray(ids)), 0]


def _get_palette_indices(ids: Array) -> Array:
    """Index 0 is reserved for the background."""
    return np.where(ids == 0, 0, (ids - 1) % 255 + 1).astype(np.uint8)


def _get_line_width(rgb: Array) -> int:
    return max(1, round(max(rgb.shape) / 800))


def _blend_masks(rgb: Array, palette_indices: Array) -> Array:
    colours = cv2.applyColorMap(palette_indices, _PALETTE)
    blended = cv2.addWeighted(rgb, 1 - _MASK_OPACITY, colours, _MASK_OPACITY, 0)
    overlay = cv2.copyTo(blended, palette_indices, rgb.copy())
    structuring_element = np.ones((2 * _get_line_width(rgb) + 1,) * 2, np.uint8)
    gradient = cv2.morphologyEx(palette_indices, cv2.MORPH_GRADIENT, structuring_element)
    inner_contours = cv2.min(gradient, palette_indices)
    return cv2.copyTo(colours, inner_contours, overlay)


def _blend_heat_map(rgb: Array, heat_map: Array) -> Array:
    levels = cv2.convertScaleAbs(heat_map, alpha=255 / (float(heat_map.max()) or 1))
    grey = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    colours = cv2.applyColorMap(levels, _HEAT_COLOURMAP)
    return cv2.addWeighted(grey, 1 - _HEAT_MAP_OPACITY, colours, _HEAT_MAP_OPACITY, 0)


def _draw_contours(overlay: Array, superpixels: Array, members: Array, box: list[int], colour: list[int]) -> None:
    x0, y0, x1, y1 = box
    mask = members.take(superpixels[y0:y1, x0:x1]).view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(x0, y0))
    cv2.drawContours(overlay, contours, -1, colour, _get_line_width(overlay))


def _find_top_column(proposals: "Proposals", index: int) -> int:
    """Return the working column of the mask's topmost pixel. The bounding box's corner may be far from the mask."""
    top_row = proposals.working_superpixels[proposals.working_boxes[index, 1]]
    return int(proposals.membership[index].take(top_row).argmax())


def _draw_caption(overlay: Array, text: str, x: int, y: int, colour: list[int]) -> None:
    """Draw `text` above (x, y), clamped to the image."""
    line_width = _get_line_width(overlay)
    (width, height), _ = cv2.getTextSize(text, _FONT, 0.4 * line_width, line_width)
    x, y = max(0, min(x, overlay.shape[1] - width)), max(y, height + 4 * line_width)
    cv2.rectangle(overlay, (x, y - height - 4 * line_width), (x + width, y), colour, cv2.FILLED)
    cv2.putText(overlay, text, (x, y - 2 * line_width), _FONT, 0.4 * line_width, (0, 0, 0), line_width, cv2.LINE_AA)
