"""Generated scenes and recorded frames for the geometry tests."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from ddcrp_proposals_ros.core.frame import Frame
from ddcrp_proposals_ros.core.geometry.frame_geometry import FrameGeometry
from ddcrp_proposals_ros.offline.evaluation.box_metrics import compute_box_errors
from ddcrp_proposals_ros.offline.scenes import Camera, standing
from ddcrp_proposals_ros.offline.scenes.raycast import SolidArrays, cast_rays

RED = 200, 40, 40
INTRINSICS = 525, 525, 319.5, 239.5
DATA_DIRECTORY = Path(__file__).resolve().parents[3] / "shared/data"
requires_data = pytest.mark.skipif(not DATA_DIRECTORY.is_dir(), reason="the recorded frames are not in ../shared/data")


def create_geometry(depth, intrinsics=INTRINSICS, **options):
    return FrameGeometry(Frame.from_arrays(np.zeros((*depth.shape, 3), np.uint8), depth, intrinsics, **options))


def create_box(size, at=(0, 0), elevation=0.0, **options):
    return standing(size, at, RED, **options).transform(np.eye(3), (0, 0, elevation))


def create_camera(pitch=45, roll=0, distance=0.8):
    return Camera.looking_at((0, 0, 0.05), distance, np.radians(pitch), roll=np.radians(roll))


def dilate_mask(mask, radius):
    return cv2.dilate(mask.astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2))


def read_recorded_frames(pattern):
    """Yield the depth, intrinsics and labels of each frame in the scene directories that match `pattern`."""
    for path in sorted(DATA_DIRECTORY.glob(f"{pattern}/depth/*.png")):
        camera = json.loads((path.parents[1] / "camera.json").read_text())
        depth, labels = (cv2.imread(str(path.parents[1] / name / path.name), -1) for name in ("depth", "label"))
        yield depth, [camera[name] for name in ("fx", "fy", "cx", "cy")], labels


class DepthScene:
    """A scene of single-solid objects, with true masks and 3 mm of noise on every depth pixel."""

    def __init__(self, scene, has_gravity=False):
        self.scene, self.up = scene, scene.camera.rotation[2]
        depth, solid_indices = cast_rays(SolidArrays.from_solids(scene.object_parts + scene.background), scene.camera)
        self.labels = solid_indices + 1
        self.depth = depth + np.random.default_rng(0).normal(0, 0.003, depth.shape)
        self.geometry = create_geometry(self.depth, scene.camera.intrinsics, up=self.up if has_gravity else None)

    def fit_object(self, label=1, dilation=0):
        return self.geometry.fit_object(dilate_mask(self.labels == label, dilation))

    def assert_box_fits(self, box, label=1):
        center_error, side_error = compute_box_errors(box, self.scene.objects[label - 1][0], self.scene.camera)
        assert center_error < 0.015
        assert side_error < 0.02

    def assert_support_is_table(self):
        assert self.geometry.support.normal == pytest.approx(self.up, abs=0.003)
        assert self.geometry.support.offset == pytest.approx(self.scene.camera.position[2], abs=0.003)
