"""The kernels that read depth under a mask. They have a module of their own so that they are rarely recompiled.

`depth` and `rays` are a frame's flattened depth (metres) and its P x 2 rays, with rows of `image_width` pixels.
"""

import math

import numpy as np

from ..arrays import Array
from ..kernels import noalloc_kernel

_BOUNDARY_WIDTH = 9  # pixels; the band inside a mask's contour that may be background
_MIN_HOLE_DISTANCE = 2.5  # pixels from the contour
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
_MASK_MARGIN = 3  # pixels beyond a mask that may still have the object's depth
_TANGENT_RADIUS = 3  # contour points
# Pixels from the contour at which depth is read, in order of preference. Depth edges lie a few pixels off colour
# edges, and a projector's shadow leaves holes beside them.
_EDGE_DISTANCES = 3, 4, 2, 6, 9, 13

# The states of a sample.
OUTSIDE, BOUNDARY_HOLE, HOLE, DISCONNECTED, CONNECTED = range(5)


@noalloc_kernel
def sample_surface(
    depth: Array, rays: Array, image_width: int, distances: Array, mask_width: int, origin: int, step: float,
    jump_coefficients: tuple[float, float, float], states: Array, indices: Array, samples: Array,
) -> None:  # fmt: skip
    """Sample one pixel of each `step` in a mask's crop, and test whether a depth jump separates it from the interior.

    Args:
        distances: The mask's flattened distance transform, with rows of `mask_width` and a border of zeros.
        origin: The flat image index of the crop's first pixel.
        jump_coefficients: (a, b, c); adjacent pixels of one surface differ by at most a + b z + c z^2 metres.
        states: Output: the state of each of M samples. It must be filled with `OUTSIDE`.
        indices: Output: their flat indices in the crop.
        samples: Output, 4 x M: x/z, y/z, the depth averaged with neighbours on the surface, and the measured depth.
    """
    offsets = (1, 1), (mask_width, image_width), (mask_width + 1, image_width + 1), (mask_width - 1, image_width - 1)
    for sample in range(len(states)):
        # Stratified sampling: a fixed stride could alias to a few columns.
        phase = sample * _GOLDEN_RATIO
        start = index = int(sample * step) + int((phase - int(phase)) * step)  # `% 1` would call fmod
        if distances[start] == 0:
            continue
        pixel = origin + start + start // mask_width * (image_width - mask_width)
        z = depth[pixel]
        indices[sample] = start
        samples[0, sample], samples[1, sample], samples[3, sample] = rays[pixel, 0], rays[pixel, 1], z
        if not z > 0:
            states[sample] = HOLE if distances[start] > _MIN_HOLE_DISTANCE else BOUNDARY_HOLE
            continue
        max_jump = jump_coefficients[0] + z * (jump_coefficients[1] + z * jump_coefficients[2])
        total, count, is_connected = z, 1, True
        for offset, pixel_offset in offsets:
            # Opposite neighbours are used in pairs, so that smoothing does not shorten a slope.
            if distances[start + offset] * distances[start - offset] > 0:
                pair = depth[pixel + pixel_offset] + depth[pixel - pixel_offset]
                if abs(pair - z - z) < max_jump:
                    total, count = total + pair, count + 2
        samples[2, sample] = total / count
        # Ascend the distance transform, to the end of the boundary band or to the medial axis of a thin part.
        while is_connected and distances[index] < _BOUNDARY_WIDTH:
            next_index, next_pixel = index, pixel
            for offset, pixel_offset in offsets:
                for sign in (1, -1):
                    if distances[index + sign * offset] > distances[next_index]:
                        next_index, next_pixel = index + sign * offset, pixel + sign * pixel_offset
            if next_index == index:
                break
            index, pixel = next_index, next_pixel
            is_connected = not abs(depth[pixel] - z) > max_jump
            z = depth[pixel] if depth[pixel] > 0 else z
        # Valid pixels that only border a hole are the background around glass.
        states[sample] = CONNECTED if is_connected and depth[pixel] > 0 else DISCONNECTED


@noalloc_kernel
def sample_contour_sides(
    depth: Array, rays: Array, image_width: int, mask: Array, left: int, top: int, contour: Array, points: Array
) -> None:
    """Find the first point with depth along the contour's normal, inside and outside the mask.

    Args:
        mask: The crop at (`left`, `top`).
        contour: K x 2 pixels (x, y) of the crop, as `cv2.findContours` orders them.
        points: Output, M x 2 x 3: the inner and the outer point at M evenly spaced contour points. It must be
            filled with NaN.
    """
    for sample in range(len(points)):
        index = sample * len(contour) // len(points)
        after, before = (index + _TANGENT_RADIUS) % len(contour), (index - _TANGENT_RADIUS) % len(contour)
        normal_x, normal_y = contour[before, 1] - contour[after, 1], contour[after, 0] - contour[before, 0]
        scale = 1 / math.sqrt(normal_x * normal_x + normal_y * normal_y + 1e-6)
        for side in range(2):
            for distance in _EDGE_DISTANCES:
                x = contour[index, 0] + int(np.rint((2 * side - 1) * distance * scale * normal_x))
                y = contour[index, 1] + int(np.rint((2 * side - 1) * distance * scale * normal_y))
                pixel = (y + top) * image_width + x + left
                is_in_mask = 0 <= x < mask.shape[1] and 0 <= y < mask.shape[0] and mask[y, x] > 0
                is_in_image = 0 <= x + left < image_width and 0 <= pixel < len(depth)
                if is_in_image and is_in_mask != side and depth[pixel] > 0:
                    points[sample, side, 0] = rays[pixel, 0] * depth[pixel]
                    points[sample, side, 1] = rays[pixel, 1] * depth[pixel]
                    points[sample, side, 2] = depth[pixel]
                    break


@noalloc_kernel
def measure_probes(
    depth_image: Array, mask: Array, left: int, top: int, probes: Array, pixels: Array,
    points: Array, clearances: Array, is_on_object: Array, is_outside: Array,
) -> None:  # fmt: skip
    """Read an H x W depth image on the rays through K points. The last four arguments are flattened outputs.

    Args:
        mask: The object's crop at (`left`, `top`).
        probes: The K x 3 points, flattened.
        pixels: Their K x 2 projections (x, y), flattened. They may be NaN.
    """
    for probe in range(len(clearances)):
        x, y, z = np.rint(pixels[2 * probe]), np.rint(pixels[2 * probe + 1]), probes[3 * probe + 2]
        is_inside = 0 <= x < depth_image.shape[1] and 0 <= y < depth_image.shape[0]
        measured, is_near_mask = depth_image[int(y), int(x)] if is_inside else np.nan, False
        if abs(x) + abs(y) < 1e6:
            row, column = int(y) - top, int(x) - left
            for mask_row in range(max(row - _MASK_MARGIN, 0), min(row + _MASK_MARGIN + 1, mask.shape[0])):
                for mask_column in range(max(column - _MASK_MARGIN, 0), min(column + _MASK_MARGIN + 1, mask.shape[1])):
                    is_near_mask |= mask[mask_row, mask_column] > 0
        clearances[probe], is_on_object[probe], is_outside[probe] = measured - z, is_near_mask, not is_inside
        for index in range(3 * probe, 3 * probe + 3):
            points[index] = np.nan if is_near_mask else probes[index] * measured / z
