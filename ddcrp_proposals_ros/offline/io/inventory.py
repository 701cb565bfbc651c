"""Export of a scene map: scene.json, an image and a point cloud per object, and a contact sheet."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ... import __version__
from .contact_sheet import draw_contact_sheet
from .images import write_image
from .output_formats import INVENTORY_DESCRIPTION
from .ply import write_ply
from .serialization import serialize_box

if TYPE_CHECKING:
    from ...core.mapping import SceneObject


class FrameStamp(NamedTuple):
    """The `stamp` to pass to `SceneMap.update` for a map that will be exported."""

    seconds: float
    frame_name: str


def write_inventory(directory: Path, objects: Sequence["SceneObject"], info: Mapping[str, Any]) -> None:
    """Write the files into an existing directory.

    Args:
        directory: The output directory. Files that it already contains are listed in scene.json as part of the output.
        objects: `SceneMap.objects`, with `FrameStamp` stamps.
        info: Further entries for `info` in scene.json.
    """
    write_image(directory / "contact_sheet.png", draw_contact_sheet(objects))
    point_counts = np.array([len(scene_object.points) for scene_object in objects], np.intp)
    write_ply(
        directory / "scene.ply",
        np.vstack([np.empty((0, 3)), *(scene_object.points for scene_object in objects)]),
        np.vstack([np.empty((0, 3), np.uint8), *(scene_object.colours for scene_object in objects)]),
        np.repeat(np.array([scene_object.id for scene_object in objects], np.int32), point_counts),
    )
    file_names = sorted(path.name for path in directory.iterdir())
    (directory / "objects").mkdir()
    document = {
        "info": {"description": INVENTORY_DESCRIPTION, "version": __version__, "files": file_names, **info},
        "objects": [_write_object(directory, scene_object) for scene_object in objects],
    }
    (directory / "scene.json").write_text(json.dumps(document, indent=1) + "\n")


def _write_object(directory: Path, scene_object: "SceneObject") -> dict[str, Any]:
    """Write an object's image and points, and return its entry of scene.json."""
    view = scene_object.best_view
    image_name, points_name = f"objects/{scene_object.id}.png", f"objects/{scene_object.id}.ply"
    write_image(directory / image_name, view.rgb)
    write_ply(directory / points_name, scene_object.points, scene_object.colours, scene_object.id)
    return {
        "id": int(scene_object.id),
        "score": float(scene_object.score),
        "box": serialize_box(scene_object.box),
        "observation_count": int(scene_object.observation_count),
        "first_stamp": scene_object.first_stamp.seconds,
        "last_stamp": scene_object.last_stamp.seconds,
        "first_frame": scene_object.first_stamp.frame_name,
        "last_frame": scene_object.last_stamp.frame_name,
        "best_view": {
            "image": image_name,
            "stamp": view.stamp.seconds,
            "frame": view.stamp.frame_name,
            "crop": list(view.box),
        },
        "points": points_name,
    }
