"""Noise models of a colour camera and a depth sensor."""

import cv2
import numpy as np
from numpy.random import Generator

from ...core.arrays import Array
from .sampling import choose_option, sample_log_uniform, sample_smooth_noise


def simulate_colour_camera(radiance: Array, depth: Array, rng: Generator) -> Array:
    """Apply blur, uneven illumination, exposure, white balance, gamma, noise and sharpening.

    Args:
        radiance: H x W x 3 float32, linear RGB.
        depth: H x W float32 metres, for defocus.
        rng: Selects the camera's parameters and noise.

    Returns:
        H x W x 3 uint8 RGB.
    """
    size = depth.shape[1], depth.shape[0]
    image: Array = cv2.GaussianBlur(radiance, (0, 0), sample_log_uniform(rng, 0.35, 1.1))
    if rng.random() < 0.4:
        defocus = np.abs(1 - np.median(depth[::8, ::8]) / depth).clip(0, 1)
        defocus = cv2.blur(np.nan_to_num(defocus), (5, 5))
        image = cv2.blendLinear(image, cv2.GaussianBlur(image, (0, 0), rng.uniform(1, 3)), 1 - defocus, defocus)
    if rng.random() < 0.1:
        image = cv2.blur(image, choose_option(rng, ((5, 1), (1, 4), (3, 2))))
    image *= np.exp(rng.uniform(0.03, 0.25) * sample_smooth_noise(rng, size, 4, 3))[..., None]
    subsampled = image[::8, ::8]
    exposure = rng.uniform(0.55, 1.4) / (0.6 * np.percentile(subsampled, 97) + 0.9 * subsampled.mean() + 0.02)
    white_balance = np.exp(rng.normal(0, 0.05, 3) + rng.normal(0, 0.08) * np.array([1, 0, -1]))
    saturation = rng.uniform(0.75, 1.15)
    colour_matrix = (saturation * np.eye(3) + (1 - saturation) / 3) * white_balance * exposure
    image = cv2.pow(np.maximum(cv2.transform(image, colour_matrix), 1e-4), rng.uniform(0.42, 0.65))
    noise: Array = rng.standard_normal((*depth.shape, 3), np.float32)
    noise = cv2.GaussianBlur(noise, (3, 3), rng.uniform(0.3, 0.9))
    image = cv2.add(image, cv2.transform(noise, sample_log_uniform(rng, 0.003, 0.025) * (0.6 * np.eye(3) + 0.4)))
    sharpening = choose_option(rng, (0, 0, 0.5, 1.2))
    image = cv2.addWeighted(image, 1 + sharpening, cv2.GaussianBlur(image, (0, 0), 1.3), -sharpening, 0)
    return cv2.convertScaleAbs(np.maximum(image, 0), alpha=255)


def simulate_depth_sensor(depth: Array, solid_index: Array, focal: float, rng: Generator, drop_solids: bool) -> Array:
    """Apply the dropouts, noise, quantisation and misregistration of a stereo or structured-light sensor.

    Args:
        depth: H x W float32 metres.
        solid_index: H x W, the solid at each pixel or -1.
        focal: The focal length, in pixels.
        rng: Selects the sensor's parameters and noise.
        drop_solids: Whether random solids lose their readings.

    Returns:
        H x W uint16 millimetres, 0 without a reading.
    """
    size = width, height = depth.shape[1], depth.shape[0]

    def sample_noise(wavelength: float) -> Array:
        return sample_smooth_noise(rng, size, int(width / wavelength) + 2, int(height / wavelength) + 2)

    baseline = rng.uniform(0.03, 0.075)
    disparity: Array = np.float32(focal * baseline) / depth
    # Dark, specular and transparent solids lose some or all of their readings.
    solid_count = solid_index.max() + 2 if drop_solids else 1
    has_dropout = rng.random(solid_count) < choose_option(rng, (0.02, 0.08, 0.2))
    dropout_thresholds = np.where(has_dropout & drop_solids, rng.uniform(-1, 2, solid_count), -3.2)
    is_invalid = sample_noise(rng.uniform(6, 30)) < dropout_thresholds.take(solid_index, mode="wrap")
    gradient = cv2.morphologyEx(disparity, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    is_invalid |= gradient * (1 + 0.6 * sample_noise(4)) > sample_log_uniform(rng, 0.6, 8)
    rows, columns = np.indices(depth.shape, np.float32)
    if rng.random() < 0.7:  # the shadow of the projector, which is beside the camera
        projector_columns = columns + np.float32(rng.uniform(0.3, 1)) * disparity
        is_invalid |= projector_columns < np.maximum.accumulate(projector_columns, axis=1) - 0.5
    if rng.random() < 0.4:  # block matching dilates the foreground
        disparity = cv2.blur(cv2.dilate(disparity, np.ones((3, 3), np.uint8)), (choose_option(rng, (1, 3, 5)),) * 2)
    disparity += sample_log_uniform(rng, 0.012, 0.14) * (sample_noise(2.5) + sample_noise(rng.uniform(6, 25)))
    subpixel_steps = choose_option(rng, (8, 8, 32))
    metres = focal * baseline * subpixel_steps / np.maximum(np.round(disparity * subpixel_steps), 1)
    max_range = np.median(metres[::8, ::8]) * sample_log_uniform(rng, 1.5, 8)
    is_invalid |= (metres < 0.2) | (metres > max_range) | (metres > 10)
    millimetres = np.where(is_invalid, 0, metres * 1000 + 0.5).astype(np.uint16)
    jitter, (x_offset, y_offset) = rng.uniform(0.3, 1.4), rng.normal(0, 1.3, 2).tolist()
    map_x, map_y = columns + jitter * sample_noise(4) + x_offset, rows + jitter * sample_noise(4) + y_offset
    return cv2.remap(millimetres, map_x, map_y, cv2.INTER_NEAREST)
