"""Properties of data sources. The argument parsers import this module, so it must not import Numba or scikit-learn."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Protocol

import numpy as np

from ...core.arrays import Array
from ..datasets import LabelledFrame
from ..io.files import read_json

PARTLY_LABELLED_PATTERNS = ("coco*", "instances_*20??", "ycbv*")  # the source names of COCO and YCB-Video
VIEWS_PER_SOURCE = 600
MAX_VIEWS_PER_FRAME = 12


class Progress(Protocol):
    """Receives one call per frame."""

    def advance(self) -> None: ...

    def skip(self, reason: object) -> None: ...


def validate_source_names(names: Iterable[str], frames: Iterable[LabelledFrame]) -> None:
    """Check source names against a data set.

    Args:
        names: The source names to check.
        frames: The data set.

    Raises:
        ValueError: A name is not the source of any frame.
    """
    sources = {frame.source for frame in frames}
    for name in names:
        if name not in sources:
            raise ValueError(f"unknown source '{name}': the data contains {', '.join(sorted(sources))}")


def is_fully_labelled(frame: LabelledFrame, partly_labelled: Collection[str]) -> bool:
    """Determine whether a frame's unlabelled pixels are background.

    Args:
        frame: Only its source name is used.
        partly_labelled: Glob patterns of partly labelled sources, in addition to `PARTLY_LABELLED_PATTERNS`.

    Returns:
        False if a pattern matches the source name.
    """
    return not any(fnmatchcase(frame.source, pattern) for pattern in (*PARTLY_LABELLED_PATTERNS, *partly_labelled))


def read_background_polygons(path: Path) -> dict[str, list[Array]]:
    """Read the polygons that mark background in partly labelled frames.

    Args:
        path: A JSON file of the form {"SOURCE/SCENE/NAME": [[x, y, x, y, ...], ...], ...}.

    Returns:
        The polygons of each frame key, as N x 2 int32 pixels (x, y).

    Raises:
        ValueError: The file is not of that form.
        OSError: The file is unreadable.
    """
    polygons = read_json(path)
    try:
        return {key: [np.array(polygon, np.int32).reshape(-1, 2) for polygon in polygons[key]] for key in polygons}
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: expected a list of polygons [x, y, x, y, ...] per frame key ({error})") from None
