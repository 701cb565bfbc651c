"""Points, boxes, support and occlusion of single objects, from true masks."""

from itertools import product

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.geometry import (
    DepthScene,
    create_box,
    create_camera,
    create_geometry,
    dilate_mask,
    read_recorded_frames,
    requires_data,
)

from ddcrp_proposals_ros.core.geometry.boxes import Box3D
from ddcrp_proposals_ros.core.geometry.projection import compute_point_cloud
from ddcrp_proposals_ros.offline.evaluation.box_metrics import (
    compute_box_errors,
    create_spaced_solids_scene,
    find_measurable_labels,
)
from ddcrp_proposals_ros.offline.scenes import BALL, CYLINDER, on_table, render

STACKED_BOX = create_box((0.1, 0.07, 0.08), elevation=0.06)
SUPPORTED_SCENES = {
    "low_pitch": on_table([create_box((0.12, 0.08, 0.1), yaw=0.4)], create_camera(15)),
    "top_down": on_table([create_box((0.12, 0.08, 0.1), yaw=0.4)], create_camera(90)),
    "sphere": on_table([create_box((0.16,) * 3, radii=BALL)], create_camera(70)),
    "occluded_base": on_table([create_box((0.1, 0.06, 0.2), (0, 0.05)), create_box((0.2, 0.04, 0.14), (0, -0.05))]),
    "on_wider_box": on_table([STACKED_BOX, create_box((0.25, 0.2, 0.06))]),
    "on_equal_box": on_table([STACKED_BOX, create_box((0.1, 0.07, 0.06))]),
    "on_wider_box_top_down": on_table([STACKED_BOX, create_box((0.25, 0.2, 0.06))], create_camera(90)),
    "on_floor": on_table(
        [create_box((0.3, 0.2, 0.2), (0.7, 0.8), -0.75), create_box((0.06, 0.06, 0.1))], table=(0.5, 0.5)
    ),
}


@pytest.fixture(scope="module")
def scene():
    return DepthScene(on_table([create_box((0.16, 0.07, 0.12), yaw=0.6)], table=(0.7, 0.5)))


@pytest.mark.parametrize("name", SUPPORTED_SCENES)
@pytest.mark.parametrize("has_gravity", [False, True])
def test_box_extends_to_its_support(name, has_gravity):
    depth_scene = DepthScene(SUPPORTED_SCENES[name], has_gravity)
    box, supported = depth_scene.fit_object(dilation=2)
    depth_scene.assert_box_fits(box)
    assert supported > 0.5
    assert box.rotation[:, 2] == pytest.approx(depth_scene.up, abs=1e-9 if has_gravity else 0.01)


@pytest.mark.parametrize("elevation", [0.05, 0.1, 0.25])
def test_unsupported_box_is_not_extended_to_plane(elevation):
    depth_scene = DepthScene(on_table([create_box((0.1, 0.07, 0.08), elevation=elevation, yaw=1)]))
    box, supported = depth_scene.fit_object(dilation=2)
    depth_scene.assert_box_fits(box)
    assert supported < 0.25


def test_tall_box_seen_from_above_extends_to_table_with_gravity():
    depth_scene = DepthScene(on_table([create_box((0.12, 0.08, 0.28))], create_camera(90)), has_gravity=True)
    depth_scene.assert_box_fits(depth_scene.fit_object().box)


@pytest.mark.parametrize("seed", range(3))
def test_boxes_fit_solids_with_sensor_noise(seed):
    scene = create_spaced_solids_scene(seed)
    rendering = render(scene, seed)
    geometry = create_geometry(rendering.depth, rendering.intrinsics)
    boxes = {k: geometry.compute_box(dilate_mask(rendering.labels == k, 2)) for k in find_measurable_labels(rendering)}
    errors = [compute_box_errors(box, scene.objects[label - 1][0], scene.camera) for label, box in boxes.items()]
    assert (np.max(errors, axis=0) < (0.015, 0.02)).all()


def test_box_rests_on_plane_with_x_along_longer_side(scene):
    box = scene.fit_object().box
    assert scene.geometry.support.compute_heights(box.corners).min() == pytest.approx(0, abs=1e-6)
    assert abs(box.transform(scene.scene.camera.pose).rotation[:, 0] @ (np.cos(0.6), np.sin(0.6), 0)) > 0.998


@pytest.mark.parametrize("dilation", [3, 7])
def test_background_at_mask_boundary_does_not_enlarge_box(scene, dilation):
    scene.assert_box_fits(scene.fit_object(dilation=dilation).box)


def test_distant_background_component_does_not_enlarge_box(scene):
    mask = scene.labels == 1
    mask[:30, 300:330] = True
    scene.assert_box_fits(scene.geometry.compute_box(mask))


def test_box_and_points_keep_small_part_beyond_an_occluder():
    solids = [create_box((0.4, 0.04, 0.05), yaw=1.0), create_box((0.085, 0.02, 0.35), (0.03, -0.12))]
    depth_scene = DepthScene(on_table(solids, create_camera(30)))
    mask = depth_scene.labels == 1
    assert (np.diff(np.flatnonzero(mask.any(axis=0))) > 20).any()
    depth_scene.assert_box_fits(depth_scene.fit_object().box)
    assert np.ptp(depth_scene.geometry.extract_points(mask)[:, 2]) > 0.9 * np.ptp(depth_scene.depth[mask])


def test_can_without_depth_on_its_lid_keeps_its_diameter():
    depth_scene = DepthScene(on_table([create_box((0.08, 0.08, 0.12), radii=CYLINDER)]))
    heights = depth_scene.geometry.support.compute_heights(compute_point_cloud(depth_scene.geometry.frame))
    geometry = create_geometry(np.where(heights > 0.113, 0, depth_scene.depth))
    depth_scene.assert_box_fits(geometry.compute_box(depth_scene.labels == 1))


def test_box_includes_side_without_depth():
    depth_scene = DepthScene(on_table([create_box((0.2, 0.06, 0.12))], create_camera(30)))
    mask = depth_scene.labels == 1
    geometry = create_geometry(np.where(mask & (np.arange(640) > 340), 0, depth_scene.depth))
    depth_scene.assert_box_fits(geometry.compute_box(mask))


@pytest.mark.parametrize("pitch", [15, 30])
def test_overhanging_object_is_supported(pitch):
    solids = [create_box((0.24, 0.08, 0.03), (0.03, 0), 0.1), create_box((0.1, 0.12, 0.1))]
    depth_scene = DepthScene(on_table(solids, create_camera(pitch)))
    box, supported = depth_scene.fit_object()
    depth_scene.assert_box_fits(box)
    assert supported > 0.5


@pytest.mark.parametrize("step", [2, 3, 10])
def test_box_fits_sparse_registered_depth(scene, step):
    sparse = np.zeros_like(scene.depth)
    sparse[::step, ::step] = scene.depth[::step, ::step]
    scene.assert_box_fits(create_geometry(sparse).compute_box(dilate_mask(scene.labels == 1, 2)))


def test_box_without_planes_contains_points():
    depth_scene = DepthScene(on_table([create_box((0.04,) * 3, radii=BALL)]))
    mask = depth_scene.labels == 1
    geometry = create_geometry(depth_scene.depth * mask)
    assert geometry.planes == []
    box, points = geometry.compute_box(mask), geometry.extract_points(mask)
    assert np.linalg.det(box.rotation) == pytest.approx(1)
    assert (np.abs((points - box.center) @ box.rotation) < box.size / 2 + 0.015).all()


def test_object_without_depth_has_no_box(scene):
    mask = dilate_mask(scene.labels == 1, 4)
    for depth in (scene.depth * (scene.labels != 1), scene.depth * 0):
        box, supported = create_geometry(depth).fit_object(mask)
        assert box is None and np.isnan(supported)
        assert create_geometry(depth).extract_points(mask).shape == (0, 3)
    assert scene.geometry.compute_box(0 * mask) is None


def test_cropped_mask_gives_same_box(scene):
    box = scene.geometry.compute_box((scene.labels == 1)[100:400, 200:500], origin=(200, 100))
    assert np.array_equal(box.corners, scene.fit_object().box.corners)


def test_points_are_the_cloud_on_the_object(scene):
    points = set(map(tuple, scene.geometry.extract_points(dilate_mask(scene.labels == 1, 3))))
    expected = set(map(tuple, compute_point_cloud(scene.geometry.frame)[scene.labels == 1]))
    assert len(points & expected) > 0.93 * len(expected)
    assert len(points - expected) < 0.002 * len(expected)


@pytest.mark.parametrize("origin", [(-1, 0), (0, -1), (631, 0), (0, 471)])
def test_mask_outside_frame_raises(scene, origin):
    with pytest.raises(ValueError, match="outside the working frame"):
        scene.geometry.compute_box(np.ones((10, 10), bool), origin)


def test_occlusion_counts_nearer_objects_and_not_the_table():
    depth_scene = DepthScene(SUPPORTED_SCENES["occluded_base"])
    assert depth_scene.geometry.compute_occlusion(depth_scene.labels == 1) == pytest.approx(0.25, abs=0.07)
    assert depth_scene.geometry.compute_occlusion(depth_scene.labels == 2) < 0.02


def test_occlusion_is_interpolated_where_occluder_has_no_depth():
    depth_scene = DepthScene(SUPPORTED_SCENES["occluded_base"])
    mask, is_hole = depth_scene.labels == 1, (depth_scene.labels == 2) & (np.abs(np.arange(640) - 320) < 25)
    actual = create_geometry(np.where(is_hole, 0, depth_scene.depth)).compute_occlusion(mask)
    assert actual == pytest.approx(depth_scene.geometry.compute_occlusion(mask), abs=0.02)


@requires_data
def test_boxes_of_still_scene_are_stable():
    labels, sizes = (2, 4, 5, 10), []  # the cracker box, the can, the mustard bottle and the banana
    for depth, intrinsics, label_image in read_recorded_frames("sequences/ycbv_0050"):
        geometry = create_geometry(depth, intrinsics)
        sizes.append([geometry.compute_box(label_image == label).size for label in labels])
    assert np.abs(sizes - np.median(sizes, axis=0)).max() < 0.015


@pytest.mark.parametrize("rotation_vector", [*np.pi * np.eye(3), (0, 0, 0), (0.3, -2, 1), (1, 0.2, -0.4)])
def test_quaternion_matches_rotation(rotation_vector):
    rotation = Rotation.from_rotvec(rotation_vector).as_matrix()
    quaternion = Box3D(np.zeros(3), rotation, np.ones(3)).quaternion
    assert Rotation.from_quat(quaternion).as_matrix() == pytest.approx(rotation, abs=1e-9)


@requires_data
def test_sparse_recorded_depth_gives_as_many_boxes_as_dense():
    depth, intrinsics, _ = next(read_recorded_frames("objects/osd/test_complex"))
    sparse = np.zeros_like(depth)
    sparse[::2, ::2] = depth[::2, ::2]
    origins, mask = list(product(range(0, 620, 40), range(0, 460, 40))), np.ones((20, 20), bool)
    dense_count, sparse_count = (
        sum(geometry.compute_box(mask, origin) is not None for origin in origins)
        for geometry in (create_geometry(depth, intrinsics), create_geometry(sparse, intrinsics))
    )
    assert sparse_count == pytest.approx(dense_count, rel=0.03)
