"""The --point and --box options of `ddcrp propose`."""

import argparse
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from ..core.arrays import Array
from ..core.overlays import draw_labels
from ..offline.io.tables import format_table
from .options import parse_coordinates

if TYPE_CHECKING:
    from ..core.proposals import Proposals
    from ..core.selection import Selection

_PROMPT_COLOUR = 255, 255, 255


class Prompt(NamedTuple):
    type: str  # "point" or "box"
    coordinates: tuple[float, ...]  # (x, y) or (x0, y0, x1, y1), in pixels of the upright image

    def select_object(self, proposals: "Proposals") -> "Selection | None":
        """Return the prompted object, or None. Raise ValueError if the prompt is empty or outside the image."""
        select = proposals.select_by_point if self.type == "point" else proposals.select_by_box
        return select(self.coordinates)


PromptResult = tuple[Prompt, "Selection | None"]


def add_prompt_options(parser: argparse.ArgumentParser) -> None:
    """Add --point and --box, which append to `args.prompts` in the order given."""
    group = parser.add_argument_group("selection", "Each may be repeated, and applies to every frame.")
    add = partial(group.add_argument, action="append", dest="prompts", default=[])
    add("--point", type=_parse_point, metavar="X,Y", help="Select the object at this pixel.")
    add("--box", type=_parse_box, metavar="X0,Y0,X1,Y1", help="Select the object that this box encloses.")


def format_selections(results: Sequence[PromptResult]) -> str:
    """Return a table with a row per prompt."""
    header = ["prompt", "score", "x0", "y0", "x1", "y1", "pixels", "3D center (m)", "3D size (m)"]
    rows = []
    for prompt, selection in results:
        row: list[object] = [f"{prompt.type} {','.join(f'{value:g}' for value in prompt.coordinates)}"]
        if selection is None:
            row.append("no object")
        else:
            row += [float(selection.score), *selection.box, np.count_nonzero(selection.mask)]
            if box := selection.box_3d:
                row += [" ".join(f"{value:.3f}" for value in vector) for vector in (box.center, box.size)]
        rows.append(row + [None] * (len(header) - len(row)))
    return format_table(header, rows)


def draw_selections(rgb: Array, results: Sequence[PromptResult]) -> Array:
    """Return a copy of the full-size image with the selected masks and the prompts drawn on it."""
    labels = np.zeros(rgb.shape[:2], np.uint16)
    for label, (_, selection) in enumerate(results, 1):
        if selection is not None:
            labels[selection.mask] = label
    overlay, line_width = draw_labels(rgb, labels), max(1, round(max(labels.shape) / 400))
    for prompt, _ in results:
        pixels = np.rint(prompt.coordinates).clip(-1, max(labels.shape)).astype(int).tolist()
        if prompt.type == "point":
            cv2.drawMarker(overlay, pixels, _PROMPT_COLOUR, cv2.MARKER_CROSS, 7 * line_width, line_width)
        else:
            cv2.rectangle(overlay, pixels[:2], pixels[2:], _PROMPT_COLOUR, line_width)
    return overlay


def _parse_point(text: str) -> Prompt:
    return Prompt("point", parse_coordinates(2, text))


def _parse_box(text: str) -> Prompt:
    x0, y0, x1, y1 = coordinates = parse_coordinates(4, text)
    if x1 <= x0 or y1 <= y0:
        raise argparse.ArgumentTypeError(f"the box {text} is empty: X1 must exceed X0, and Y1 must exceed Y0")
    return Prompt("box", coordinates)
