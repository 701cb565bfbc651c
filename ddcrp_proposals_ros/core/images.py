"""Validation and resizing of image arrays."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from .arrays import Array

MAX_PIXELS = 8192 * 8192  # covers 64-megapixel photos
ASPECT_RATIO_TOLERANCE = 0.02


def validate_image_size(height: int, width: int) -> None:
    """Raise ValueError unless the image has from 1 to `MAX_PIXELS` pixels."""
    if not 0 < height * width <= MAX_PIXELS:
        raise ValueError(f"a frame must have from 1 to {MAX_PIXELS} pixels (8192x8192), not {width}x{height}")


def convert_colour_to_uint8(image: Array) -> Array:
    """Scale a uint16 image of any channel count to uint8. An image of another dtype is returned unchanged.

    Cameras store 10, 12 or 14 bits in the low bits of 16 without stating the bit depth, so the smallest even bit
    depth that holds the maximum is assumed. An 8-bit image that was multiplied by 257 is restored, however dark.
    """
    if image.dtype.kind != "u" or image.dtype.itemsize != 2:
        return image
    bit_depth = max(8, 2 * math.ceil(int(image.max(initial=0)).bit_length() / 2))
    if bit_depth < 16 and np.array_equal(image >> 8, image & 255):
        bit_depth = 16
    return (image >> (bit_depth - 8)).astype(np.uint8)


def validate_rgb(rgb: Array) -> Array:
    """Return `rgb` as a uint8 array; see `convert_colour_to_uint8`.

    Raises:
        ValueError: It is not H x W x 3 uint8 or uint16, or its size is out of range.
    """
    rgb = np.asarray(rgb)
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype.kind != "u" or rgb.dtype.itemsize > 2:
        raise ValueError(f"rgb must be H x W x 3 uint8 or uint16, not {rgb.dtype} of shape {rgb.shape}")
    validate_image_size(*rgb.shape[:2])
    return convert_colour_to_uint8(rgb)


def validate_aligned_image(name: str, image: Array, rgb: Array) -> Array:
    """Return a single-channel image that is aligned with `rgb`, as a 2D array. Its resolution may differ.

    Raises:
        ValueError: `image` is not single-channel, or its aspect ratio differs. The message calls it `name`.
    """
    image = np.asarray(image)
    if image.ndim == 3 and image.shape[2] == 1:
        image = image[..., 0]
    if image.ndim != 2 or not image.size:
        raise ValueError(f"{name} must be H x W, not of shape {image.shape}")
    if not math.isclose(image.shape[1] * rgb.shape[0], image.shape[0] * rgb.shape[1], rel_tol=ASPECT_RATIO_TOLERANCE):
        raise ValueError(
            f"{name} is {image.shape[1]}x{image.shape[0]}, which does not have the aspect ratio of the "
            f"{rgb.shape[1]}x{rgb.shape[0]} colour image"
        )
    return image


def compute_nearest_indices(source_length: int, target_length: int) -> Array:
    """Return, for each target pixel along an axis, the index of the source pixel under its centre."""
    return (2 * np.arange(target_length) + 1) * source_length // (2 * target_length)


def scale_boxes(boxes: Array, source_shape: tuple[int, int], target_shape: tuple[int, int]) -> Array:
    """Return the N x 4 bounding boxes (x0, y0, x1, y1) that masks have after `resize_nearest` to a larger shape."""
    rows, columns = map(compute_nearest_indices, source_shape, target_shape)
    return np.column_stack([np.searchsorted(*pair) for pair in zip((columns, rows) * 2, boxes.T)])


def resize_rgb(rgb: Array, size: Sequence[int], interpolation: int = cv2.INTER_LINEAR) -> Array:
    """Resize H x W x 3 to `size` (width, height)."""
    rgb = rgb if rgb.size > 3 else rgb.repeat(2, axis=0)  # OpenCV 4.5 cannot resize one pixel
    return cv2.resize(rgb, size, interpolation=interpolation)


def resize_nearest(image: Array, size: tuple[int, int]) -> Array:
    """Resize an image of any dtype to `size` (width, height) by nearest-neighbour sampling, for labels and depth."""
    if image.shape[1::-1] == size:
        return np.ascontiguousarray(image)
    rows, columns = compute_nearest_indices(image.shape[0], size[1]), compute_nearest_indices(image.shape[1], size[0])
    if size[1] < image.shape[0]:
        return image.take(rows, axis=0).take(columns, axis=1)
    return image.take(columns, axis=1).take(rows, axis=0)


def downscale_rgb(rgb: Array, size: tuple[int, int]) -> Array:
    """Return a copy of an H x W x 3 image at `size` (width, height), without aliasing."""
    if rgb.shape[1::-1] == size:
        return rgb.copy()
    # INTER_AREA is fast only for a factor of two, and INTER_LINEAR is free of aliasing only up to that factor.
    while rgb.shape[1] > 2 * size[0] and min(rgb.shape[:2]) >= 2:
        rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(rgb, size, interpolation=cv2.INTER_LINEAR)
