import numpy as np
import pytest

from ddcrp_proposals_ros.core.frame import Frame
from ddcrp_proposals_ros.core.geometry.camera import CameraModel
from ddcrp_proposals_ros.offline.training.augmentation import augment_view
from ddcrp_proposals_ros.offline.training.views import View


@pytest.mark.parametrize("model", ["plumb_bob", "equidistant"])
def test_augmented_camera_preserves_the_ray_of_each_pixel(model):
    camera = CameraModel.from_calibration(
        [130, 0, 82, 0, 130, 58, 0, 0, 1], [-0.1, 0.02, 0.01, 0.03], size=(160, 120), distortion_model=model
    )
    frame = Frame.from_arrays(np.zeros((120, 160, 3), np.uint8), np.ones((120, 160), np.float32), camera)
    pixel_ids = 1 + np.arange(120 * 160, dtype=np.int32).reshape(120, 160)
    pixels = np.dstack(np.meshgrid(np.arange(160), np.arange(120)))
    views = [augment_view(View(frame, pixel_ids), np.random.default_rng(seed)) for seed in range(12)]
    x_signs = set()
    for view in (view for view in views if view.frame.depth is not None):
        labels = view.labels[2:-2, 2:-2]
        x_sign = np.sign(labels[0, -1] - labels[0, 0])
        x_signs.add(x_sign)
        points = view.frame.camera.back_project(pixels[2:-2, 2:-2], 1) * (x_sign, 1, 1)
        expected = pixels.reshape(-1, 2)[labels - 1]
        assert np.abs(camera.project(points) - expected).max() < 0.6  # the error of nearest-neighbour interpolation
    assert x_signs == {-1, 1}
