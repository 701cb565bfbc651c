import numpy as np
import pytest

from ddcrp_proposals_ros.offline.scenes import CYLINDER, Camera, generate_scene, on_table, render, standing

SMALL_SIZE = 160, 120
CAMERA = Camera.looking_at((0, 0, 0), 0.8, pitch=0.7, yaw=0.3, roll=0.1, focal=260, size=(320, 240))
BOX = standing((0.12, 0.06, 0.15), (-0.12, 0), (200, 30, 30), yaw=0.5)
CAN = standing((0.08, 0.08, 0.1), (0.12, 0.05), (30, 30, 200), radii=CYLINDER)


@pytest.fixture(scope="module")
def rendering():
    return render(on_table([BOX, CAN], CAMERA))


def compute_unit_coordinates(solid, rendering, label):
    """Return the points of `label` in the coordinates in which `solid` spans -1 to 1."""
    rows, columns = np.nonzero(rendering.labels == label)
    fx, fy, cx, cy = rendering.intrinsics
    rays = np.column_stack([(columns - cx) / fx, (rows - cy) / fy, np.ones(len(rows))])
    pose = rendering.camera_pose
    world_points = (rays * rendering.exact_depth[rows, columns, None]) @ pose[:3, :3].T + pose[:3, 3]
    return (world_points - solid.center) @ solid.rotation / solid.size * 2


def test_labelled_pixels_lie_on_their_solids(rendering):
    box, can = compute_unit_coordinates(BOX, rendering, 1), compute_unit_coordinates(CAN, rendering, 2)
    assert min(len(box), len(can)) > 500
    np.testing.assert_allclose(np.abs(box).max(axis=1), 1, atol=1e-4)
    np.testing.assert_allclose(np.maximum(np.hypot(can[:, 0], can[:, 1]), can[:, 2]), 1, atol=1e-4)


def test_colours_match_labels(rendering):
    assert (rendering.rgb[rendering.labels == 1].argmax(axis=1) == 0).mean() > 0.95
    assert (rendering.rgb[rendering.labels == 2].argmax(axis=1) == 2).mean() > 0.9


def test_sensor_depth_has_noise_and_dropouts(rendering):
    is_valid = rendering.depth > 0
    assert 0.3 < is_valid.mean() < 1
    assert 0 < np.median(np.abs(rendering.depth[is_valid] / 1000 - rendering.exact_depth[is_valid])) < 0.02


def test_empty_table_has_no_labels():
    assert not render(on_table([], CAMERA.rescale(0.25))).labels.any()


def test_scene_is_determined_by_index_and_seed():
    keys = (0, 0), (1, 0), (0, 1), (0, 0)
    first, other_index, other_seed, repeated = (generate_scene(*key, size=SMALL_SIZE) for key in keys)
    np.testing.assert_equal(tuple(first), tuple(repeated))
    assert (first.labels != other_index.labels).any() and (first.labels != other_seed.labels).any()


def test_random_scenes_contain_objects_and_background():
    for index in range(12):
        assert 2 < len(np.unique(generate_scene(index, size=SMALL_SIZE).labels)) <= 36
