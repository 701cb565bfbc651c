import numpy as np
import pytest

from ddcrp_proposals_ros.core.frame import Frame
from ddcrp_proposals_ros.core.learned.handcrafted.geometry.patches import fit_surface_patches
from ddcrp_proposals_ros.core.learned.handcrafted.geometry.planes import detect_planes


def fit_grid_patches(depth):
    height, width = depth.shape
    intrinsics = 525, 525, (width - 1) / 2, (height - 1) / 2
    frame = Frame.from_arrays(np.zeros((*depth.shape, 3), np.uint8), depth, intrinsics)
    rows, columns = np.indices(depth.shape) // 11
    labels = (rows * (columns.max() + 1) + columns).astype(np.uint16)
    return fit_surface_patches(frame, labels, int(labels.max()) + 1)


def test_slanted_plane_is_recovered_from_quantised_depth():
    normal = np.array([0.3, -0.6, -0.74]) / np.linalg.norm([0.3, -0.6, -0.74])
    y, x = np.indices((480, 640))
    depth = -0.7 / (np.dstack([(x - 319.5) / 525, (y - 239.5) / 525, np.ones(x.shape)]) @ normal)
    patches = fit_grid_patches(350 / np.round(350 / depth))
    assert np.nanmean(np.degrees(np.arccos((patches.normal @ normal).clip(max=1)))) < 3
    assert np.abs(patches.centroid @ normal + 0.7).mean() < 0.0005
    (plane,) = detect_planes(patches)
    assert [*plane.normal, plane.offset] == pytest.approx([*normal, 0.7], abs=0.002)


def test_depth_discontinuity_does_not_tilt_patch():
    depth = np.ones((480, 638))
    depth[:, np.arange(638) % 11 < 2] = 1.05
    patches = fit_grid_patches(depth)
    assert patches.normal[:, 2].max() < -0.999
    assert patches.centroid[:, 2] == pytest.approx(1, abs=1e-4)


def test_patches_without_depth_are_nan():
    depth = np.ones((22, 22))
    depth[:11, :11] = depth[11:, :5] = 0
    patches = fit_grid_patches(depth)
    assert np.isnan(patches.centroid[0]).all() and np.isnan(patches.normal[0]).all()
    assert patches.coverage == pytest.approx([0, 1, 6 / 11, 1], abs=0.1)


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (20, 20)])
def test_tiny_frame_has_no_plane(shape):
    assert detect_planes(fit_grid_patches(np.random.default_rng(0).uniform(0.3, 5, shape))) == []
