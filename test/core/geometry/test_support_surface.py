"""Plane detection, and the choice and extent of the support surface."""

from dataclasses import replace

import numpy as np
import pytest
from support.geometry import (
    DepthScene,
    create_box,
    create_camera,
    create_geometry,
    read_recorded_frames,
    requires_data,
)

from ddcrp_proposals_ros.core.geometry.boxes import SUPPORT_THICKNESS
from ddcrp_proposals_ros.offline.scenes import CYLINDER, Camera, on_table

WALL = create_box((5, 0.1, 3), (0, 0.35), -0.75)
SHELF = [
    *(create_box((0.8, 0.3, 0.02), elevation=elevation) for elevation in (-0.34, -0.02, 0.3)),
    *(create_box((0.02, 0.3, 1.8), (x, 0), -0.75) for x in (-0.4, 0.4)),
    create_box((0.8, 0.02, 1.8), (0, 0.16), -0.75),
]
COUNTER = [create_box((1.2, 0.4, 0.03), elevation=-0.03), create_box((5, 0.1, 3), (0, 0.2), -0.75)]


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1), (120, 160)])
@pytest.mark.parametrize("valid_fraction", [0, 0.002, 1])
def test_random_depth_has_no_plane(shape, valid_fraction):
    rng = np.random.default_rng(0)
    depth = rng.uniform(0.3, 5, shape) * (rng.random(shape) < valid_fraction)
    geometry = create_geometry(depth, (200, 200, shape[1] / 2, shape[0] / 2))
    assert geometry.planes == []
    assert geometry.support_box is None


@pytest.mark.parametrize("roll", [0, 90, 180, 235])
@pytest.mark.parametrize("pitch", [15, 45])
def test_table_is_preferred_to_larger_wall_floor_and_box_face_at_any_roll(roll, pitch):
    solids = [create_box((0.3, 0.1, 0.25), (-0.1, 0.1)), create_box((0.08, 0.06, 0.1), (0.15, -0.05))]
    scene = on_table(solids, create_camera(pitch, roll), table=(0.8, 0.6))
    depth_scene = DepthScene(replace(scene, background=[*scene.background, WALL]))
    depth_scene.assert_support_is_table()
    depth_scene.assert_box_fits(depth_scene.fit_object(2, dilation=2).box, 2)


@pytest.mark.parametrize(
    ("background", "pitch", "roll"),
    [(SHELF, 12, 0), (SHELF, 25, 0), (COUNTER, 12, 0), (COUNTER, 25, 90), (COUNTER, 25, 180)],
)
def test_back_panel_close_behind_objects_is_not_the_support(background, pitch, roll):
    solids = [
        create_box((0.12, 0.08, 0.1), (-0.12, 0), yaw=0.4),
        create_box((0.07, 0.07, 0.2), (0.1, 0.03), radii=CYLINDER),
    ]
    depth_scene = DepthScene(replace(on_table(solids, create_camera(pitch, roll)), background=background))
    assert depth_scene.geometry.support.normal == pytest.approx(depth_scene.up, abs=0.02)
    depth_scene.assert_box_fits(depth_scene.fit_object().box)


@pytest.mark.parametrize("pitch", [0, 5])
def test_object_on_shelf_seen_edge_on_is_supported(pitch):
    scene = on_table([create_box((0.07, 0.07, 0.2), (0.1, 0.03), radii=CYLINDER)], create_camera(pitch))
    box, supported = DepthScene(replace(scene, background=SHELF), has_gravity=True).fit_object()
    assert supported > 0.5
    assert box.size[2] == pytest.approx(0.2, abs=0.015)


@pytest.mark.parametrize(("roll", "has_gravity"), [(0, False), (180, True)])
def test_empty_table_is_the_support(roll, has_gravity):
    DepthScene(on_table([], create_camera(roll=roll), table=(0.8, 0.6)), has_gravity).assert_support_is_table()


@pytest.mark.parametrize(("gap", "yaw", "has_gravity"), [(0.25, 0, False), (0.25, 0.5, False), (0.02, 0, True)])
def test_wall_is_not_a_support(gap, yaw, has_gravity):
    solid = create_box((0.15, 0.05, 0.1), (0, 0.275 - gap), 1.0)
    scene = replace(on_table([solid], Camera.looking_at(solid.center, 0.7, 0, yaw)), background=[WALL])
    depth_scene = DepthScene(scene, has_gravity)
    box, supported = depth_scene.fit_object(dilation=1)
    assert depth_scene.geometry.support_box is None
    assert box.center == pytest.approx((0, 0, 0.7), abs=0.03)
    assert supported < 0.5


def test_support_box_spans_table_behind_objects_and_excludes_distant_coplanar_surface():
    scene = on_table([create_box((0.1, 0.5, 0.05))], table=(0.7, 0.5))
    shelf = create_box((0.5, 0.3, 0.03), (0.3, 0.8), -0.03)
    geometry = DepthScene(replace(scene, background=[*scene.background, shelf])).geometry
    box, camera = geometry.support_box, scene.camera
    assert box.size == pytest.approx((0.7, 0.5, SUPPORT_THICKNESS), abs=0.025)
    assert camera.rotation @ box.center + camera.position == pytest.approx((0, 0, -SUPPORT_THICKNESS / 2), abs=0.01)
    assert geometry.support.compute_heights(box.corners).max() == pytest.approx(0, abs=1e-6)


@requires_data
@pytest.mark.parametrize("quarter_turns", [1, 2])
def test_recorded_support_is_invariant_to_camera_roll(quarter_turns):
    matches = []
    for depth, (fx, fy, cx, cy), _ in list(read_recorded_frames("objects/*/*"))[::5]:
        expected = create_geometry(depth, (fx, fy, cx, cy)).support
        normal = expected.normal
        for _ in range(quarter_turns):
            fx, fy, cx, cy = fy, fx, cy, depth.shape[1] - 1 - cx
            depth, normal = np.rot90(depth), (normal[1], -normal[0], normal[2])
        actual = create_geometry(depth, (fx, fy, cx, cy)).support
        matches.append(actual.normal @ normal > 0.999 and abs(actual.offset - expected.offset) < 0.01)
    assert np.mean(matches) >= 0.97


@requires_data
def test_support_box_of_still_scene_is_stable():
    frames = read_recorded_frames("sequences/ycbv_0050")
    sizes = np.array([create_geometry(depth, intrinsics).support_box.size for depth, intrinsics, _ in frames])
    assert np.abs(sizes / np.median(sizes, axis=0) - 1).max() < 0.1
