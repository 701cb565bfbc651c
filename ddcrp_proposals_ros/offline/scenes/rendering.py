"""Rendering a scene as a labelled RGB-D frame."""

import json
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from ...core.arrays import Array
from ...core.geometry.camera import Intrinsics
from ..io.images import write_image
from .layout import sample_scene
from .lighting import render_radiance
from .primitives import Scene
from .raycast import SolidArrays, cast_rays
from .sensors import simulate_colour_camera, simulate_depth_sensor

_SUPERSAMPLING = 1.5


class Rendering(NamedTuple):
    """One synthetic RGB-D frame with its ground truth."""

    rgb: Array  # H x W x 3 uint8
    depth: Array  # H x W uint16 millimetres with sensor noise, 0 without a reading
    labels: Array  # H x W uint16: k on the visible pixels of `Scene.objects[k - 1]`, else 0
    intrinsics: Intrinsics
    exact_depth: Array  # H x W float32 metres, infinite where the ray hits nothing
    camera_pose: Array  # 4 x 4, from the optical frame to the world

    def save(self, directory: Path, name: str = "0", quality: int = 95) -> None:
        """Write the frame as `name` into a scene `directory` of a data set, with JPEG `quality`."""
        for subdirectory in "rgb", "label", "depth":
            (directory / subdirectory).mkdir(parents=True, exist_ok=True)
        Image.fromarray(self.rgb).save(directory / "rgb" / f"{name}.jpg", quality=quality)
        write_image(directory / "label" / f"{name}.png", self.labels)
        write_image(directory / "depth" / f"{name}.png", self.depth)
        (directory / "camera.json").write_text(json.dumps(self.intrinsics._asdict()))


def render(scene: Scene, seed: int | tuple[int, ...] = 0, drop_solids: bool = True) -> Rendering:
    """Render `scene` from its camera.

    Args:
        scene: The objects, background and camera.
        seed: Selects the lights and the sensor noise.
        drop_solids: Whether random solids have no depth readings, as dark or transparent ones do.
    """
    rng, camera = np.random.default_rng(seed), scene.camera
    exact_depth, solid_index = cast_rays(SolidArrays.from_solids(scene.object_parts + scene.background), camera)
    part_labels = [label for label, model in enumerate(scene.objects, 1) for _ in model]
    labels = np.array(part_labels + [0] * (len(scene.background) + 1), np.uint16)[solid_index]
    radiance = cv2.resize(render_radiance(scene, camera.rescale(_SUPERSAMPLING), rng), camera.size)
    rgb = simulate_colour_camera(radiance, exact_depth, rng)
    depth = simulate_depth_sensor(exact_depth, solid_index, camera.intrinsics.fx, rng, drop_solids)
    return Rendering(rgb, depth, labels, camera.intrinsics, exact_depth, camera.pose)


def generate_scene(index: int, seed: int = 0, size: tuple[int, int] = (640, 480)) -> Rendering:
    """Render the random scene that `index` and `seed` determine, at `size` (width, height)."""
    return render(sample_scene(np.random.default_rng((seed, index, 1)), size), (seed, index, 2))


def write_generated_scene(directory: Path, index: int, seed: int = 0) -> None:
    """Add `generate_scene(index, seed)` to the data set in `directory`, with a random JPEG quality."""
    quality = int(np.random.default_rng((seed, index, 3)).integers(70, 99))
    generate_scene(index, seed).save(directory / f"{index:05d}", quality=quality)
