"""One image with the best view of each object of a scene map."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ...core.arrays import Array
from ...core.images import resize_nearest
from ...core.overlays import get_id_colours

if TYPE_CHECKING:
    from ...core.mapping import SceneObject

_TILE_SIDE, _CAPTION_HEIGHT, _MARGIN = 160, 36, 6  # pixels
_BACKGROUND_GREY = 32
_TEXT_COLOUR = 230, 230, 230
_CONTEXT_BRIGHTNESS = 0.55  # of the pixels outside the mask


def draw_contact_sheet(objects: Sequence["SceneObject"]) -> Array:
    """Return an RGB grid of the objects' best views in the given order, captioned with id, score and size."""
    column_count = max(1, min(len(objects), math.ceil(math.sqrt(2 * len(objects)))))
    row_count = max(1, math.ceil(len(objects) / column_count))
    cell_width, cell_height = _TILE_SIDE + _MARGIN, _TILE_SIDE + _CAPTION_HEIGHT + _MARGIN
    shape = row_count * cell_height + _MARGIN, column_count * cell_width + _MARGIN, 3
    sheet = np.full(shape, _BACKGROUND_GREY, np.uint8)
    for index, scene_object in enumerate(objects):
        row, column = divmod(index, column_count)
        left, top = _MARGIN + column * cell_width, _MARGIN + row * cell_height
        _draw_tile(sheet[top : top + cell_height, left : left + _TILE_SIDE], scene_object)
    return sheet


def _draw_tile(tile: Array, scene_object: "SceneObject") -> None:
    view = scene_object.best_view
    scale = _TILE_SIDE / max(view.mask.shape)
    height, width = (max(1, round(side * scale)) for side in view.mask.shape)
    rgb = cv2.resize(view.rgb, (width, height), interpolation=cv2.INTER_CUBIC)
    mask = resize_nearest(view.mask, (width, height))
    rgb[~mask] = rgb[~mask] * _CONTEXT_BRIGHTNESS
    colour = get_id_colours(np.array([scene_object.id]))[0].tolist()
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(rgb, contours, -1, colour, 1, cv2.LINE_AA)
    left, top = (_TILE_SIDE - width) // 2, (_TILE_SIDE - height) // 2
    tile[top : top + height, left : left + width] = rgb
    size_text = " x ".join(f"{100 * side:.0f}" for side in scene_object.box.size) + " cm"
    for line, text in enumerate((f"id {scene_object.id}, score {scene_object.score:.2f}", size_text), 1):
        cv2.putText(
            tile, text, (0, _TILE_SIDE + 15 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.42, _TEXT_COLOUR, 1, cv2.LINE_AA
        )
