"""Random variations of a view, as another camera might have recorded it."""

from dataclasses import replace

import cv2
import numpy as np

from ...core.arrays import Array
from ...core.geometry.camera import CameraModel, Intrinsics
from .views import IGNORED, View


def augment_view(view: View, rng: np.random.Generator) -> View:
    """Vary the framing, colour balance, focus and noise. About half of the views lose their depth."""
    if view.frame.depth is not None and rng.random() < 0.45:
        view = View(replace(view.frame, depth=None), view.labels)
    view = _warp_view(view, rng)
    rgb, depth = _augment_colours(view.frame.rgb, rng), view.frame.depth
    if depth is not None:
        depth = _augment_depth(depth, view.labels, rng)
        if rng.random() < 0.1:  # otherwise the MLPs would never learn to rely on depth alone
            rgb = _reduce_contrast(rgb, rng)
    return View(replace(view.frame, rgb=rgb, depth=depth), view.labels)


def _warp_view(view: View, rng: np.random.Generator) -> View:
    """Flip, zoom and rotate. A view with depth is only flipped and cropped, which a camera model can describe."""
    frame, (height, width) = view.frame, view.frame.shape
    is_colour_only = frame.depth is None
    zoom = float(np.exp(rng.uniform(-0.25 if is_colour_only else 0.0, 0.3)))
    angle = rng.normal(0, 8) * is_colour_only * (rng.random() < 0.3)
    matrix: Array = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, zoom)
    matrix[:, 2] += rng.uniform(-0.5, 0.5, 2) * abs(zoom - 1) * (width, height)
    if rng.random() < 0.5:
        matrix[0] = (0, 0, width - 1) - matrix[0]

    def warp_image(image: Array, flags: int = cv2.INTER_NEAREST, border: int = cv2.BORDER_REPLICATE) -> Array:
        return cv2.warpAffine(image, matrix, (width, height), flags=flags, borderMode=border, borderValue=(IGNORED,))

    depth, camera = None, None
    if frame.depth is not None and frame.camera:
        depth, camera = warp_image(frame.depth), _warp_camera(frame.camera, matrix)
    frame = replace(frame, rgb=warp_image(frame.rgb, cv2.INTER_LINEAR), depth=depth, camera=camera)
    return View(frame, warp_image(view.labels, border=cv2.BORDER_CONSTANT))


def _warp_camera(camera: CameraModel, matrix: Array) -> CameraModel:
    """Return the camera of the image warped by the 2 x 3 `matrix`: a zoom, a shift and optionally a horizontal flip."""
    (fx, fy, cx, cy), zoom, distortion = camera.intrinsics, float(matrix[1, 1]), list(camera.distortion)
    if matrix[0, 0] < 0 and distortion and camera.distortion_model != "equidistant":
        distortion[3] *= -1  # the tangential coefficient p2 is the only one that is asymmetric in x
    intrinsics = Intrinsics(fx * zoom, fy * zoom, *(matrix @ (cx, cy, 1)))
    return replace(camera, intrinsics=intrinsics, distortion=tuple(distortion))


def _augment_colours(rgb: Array, rng: np.random.Generator) -> Array:
    """The variation is mild, because scores must be calibrated on ordinary images."""
    saturation = np.exp(rng.normal(-0.05, 0.2))
    gains = np.exp(rng.normal(0, 0.04, 3) + rng.normal(-0.05, 0.12))
    tone_curve = np.rint(255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.15))).astype(np.uint8)
    rgb = cv2.LUT(cv2.transform(rgb, np.diag(gains) @ (saturation * np.eye(3) + (1 - saturation) / 3)), tone_curve)
    if rng.random() < 0.3:
        sharpness = rng.uniform(0, 1.8)  # below 1 blurs, above 1 sharpens
        rgb = cv2.addWeighted(rgb, sharpness, cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.7, 1.6)), 1 - sharpness, 0)
    return rgb


def _reduce_contrast(rgb: Array, rng: np.random.Generator) -> Array:
    noise = rng.uniform(10, 140) + rng.uniform(1, 6) * rng.standard_normal(rgb.shape, np.float32)
    return (0.15 * rng.random() ** 2 * rgb + noise).clip(0, 255).astype(np.uint8)


def _augment_depth(depth: Array, labels: Array, rng: np.random.Generator) -> Array:
    """Add noise, and remove patches and whole objects, so that missing depth does not come to mean background."""

    def sample_smooth_noise(column_count: int) -> Array:
        noise = rng.standard_normal((column_count * 3 // 4, column_count), np.float32)
        return cv2.resize(noise, depth.shape[::-1], interpolation=cv2.INTER_LINEAR)

    depth = depth * np.float32(np.exp(rng.normal(0.05, 0.2)))
    noise_scale = np.float32(rng.uniform(0, 0.002) * rng.integers(2))
    depth += noise_scale * depth**2 * sample_smooth_noise(int(rng.integers(40, 200)))
    if rng.random() < 0.3:  # a registration error
        depth = np.roll(depth, np.rint(rng.normal(0, 2.5, 2)).astype(int), (0, 1))
    if rng.random() < 0.3:
        depth[sample_smooth_noise(int(rng.integers(6, 50))) > rng.uniform(0.8, 2)] = np.nan
    if rng.random() < 0.3:
        depth[(rng.random(labels.max() - IGNORED + 1) < 0.2)[labels - IGNORED] & (labels > 0)] = np.nan
    return depth
