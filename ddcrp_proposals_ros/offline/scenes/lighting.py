"""Shading. Lamps and the sky consist of several point lights with one shadow map each, which softens shadows."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from ...core.arrays import Array
from ...core.kernels import kernel
from .primitives import Camera, Scene, Solid
from .raycast import GeometryBuffer, SolidArrays, cast_rays, render_geometry_buffer

_SHADOW_MAP_SIDE = 256
_LIGHTS_PER_LAMP = 5
_SKY_LIGHT_COUNT = 12


class _PointLights(NamedTuple):
    positions: Array
    colours: Array
    projections: Array
    shadow_maps: Array
    texel_sizes: Array  # metres that one texel of the shadow map covers
    is_specular: Array


def render_radiance(scene: Scene, camera: Camera, rng: Generator) -> Array:
    """Return `scene` as `camera` sees it under random lights: H x W x 3 float32, linear RGB."""
    parts = scene.object_parts
    solids = parts + scene.background
    buffer = render_geometry_buffer(solids, camera)
    glosses = np.array([solid.material.gloss for solid in solids])
    image = np.zeros_like(buffer.albedo)
    ambient = rng.uniform(0.02, 0.35) * _sample_tint(rng)
    _shade_pixels(buffer, glosses, _sample_lights(parts or solids, rng), ambient, camera.position, image)
    table_index = len(parts)
    if parts and glosses[table_index] > 0.25:
        reflectance = np.float32(0.3 * glosses[table_index]) * (buffer.solid_index == table_index)
        image += _render_table_reflection(parts, camera, rng) * reflectance[..., None]
    return image


def _sample_tint(rng: Generator) -> Array:
    return np.exp(rng.normal(0, 0.09) * np.array([1, 0, -1.2]))


def _sample_lights(shadow_casters: list[Solid], rng: Generator) -> _PointLights:
    solids = SolidArrays.from_solids(shadow_casters)
    center = solids.centers.mean(axis=0)
    radius = np.linalg.norm(solids.corners - center, axis=2).max()
    sources = []  # distance, pitch, yaw, colour, is_specular
    for power in rng.dirichlet(np.ones(rng.integers(1, 3))) * rng.uniform(0.4, 1.4):
        distance, pitch, yaw = radius + rng.uniform(0.6, 2), rng.uniform(0.45, 1.5), rng.normal(0, 1.7)
        colour, angular_size = power * _sample_tint(rng) / _LIGHTS_PER_LAMP, rng.uniform(0.02, 0.22)
        for index, (pitch_offset, yaw_offset) in enumerate(rng.normal(0, angular_size, (_LIGHTS_PER_LAMP, 2))):
            sources.append((distance, pitch + pitch_offset, yaw + yaw_offset, colour, index < 2))
    sky_colour, first_yaw = rng.uniform(0.15, 1.3) * _sample_tint(rng) / _SKY_LIGHT_COUNT, rng.uniform(0, 7)
    for index in range(_SKY_LIGHT_COUNT):  # a golden-angle spiral covers the hemisphere evenly
        pitch = math.asin(0.2 + 0.8 * index / _SKY_LIGHT_COUNT)
        sources.append((radius + 4, pitch, first_yaw + 2.4 * index, sky_colour, index == 5))
    lights = []
    for distance, pitch, yaw, colour, is_specular in sources:
        focal = _SHADOW_MAP_SIDE / 2 * distance / radius
        view = Camera.looking_at(center, distance, pitch, yaw, focal=focal, size=(_SHADOW_MAP_SIDE, _SHADOW_MAP_SIDE))
        shadow_map = cast_rays(solids, view)[0]
        lights.append((view.position, colour * distance**2, view.projection, shadow_map, distance / focal, is_specular))
    return _PointLights(*(np.array(column) for column in zip(*lights)))


def _render_table_reflection(parts: list[Solid], camera: Camera, rng: Generator) -> Array:
    """Return the signed change of the table's radiance from the reflection of `parts`, attenuated with height."""
    buffer = render_geometry_buffer(parts, camera.reflect_in_table().rescale(0.25))
    attenuation = (buffer.solid_index >= 0) * np.exp(-np.abs(buffer.point[..., 2]) / np.float32(rng.uniform(0.04, 0.2)))
    blurred = cv2.GaussianBlur((buffer.albedo - 0.3) * attenuation[..., None], (0, 0), rng.uniform(0.6, 3))
    return cv2.resize(blurred, camera.size)


@kernel
def _shade_pixels(
    buffer: GeometryBuffer, glosses: Array, lights: _PointLights, ambient: Array, origin: Array, image: Array
) -> None:
    solid_index, point, normal, albedo = buffer
    positions, colours, projections, shadow_maps, texel_sizes, is_specular = lights
    for row in range(image.shape[0]):
        for column in range(image.shape[1]):
            x, y, z = point[row, column, 0], point[row, column, 1], point[row, column, 2]
            nx, ny, nz = normal[row, column, 0], normal[row, column, 1], normal[row, column, 2]
            gloss = glosses[solid_index[row, column]]
            vx, vy, vz = x - origin[0], y - origin[1], z - origin[2]
            double_dot, length = 2 * (vx * nx + vy * ny + vz * nz), math.sqrt(vx * vx + vy * vy + vz * vz)
            rx, ry = (vx - double_dot * nx) / length, (vy - double_dot * ny) / length
            rz = (vz - double_dot * nz) / length
            red, green, blue = ambient[0], ambient[1], ambient[2]
            specular = 0.15 * gloss * (1 - abs(double_dot) / (2 * length)) ** 4
            # Dithering hides the texels of the shadow maps.
            dither_x, dither_y = (column * 0.7549 + row * 0.5698) % 1 - 0.5, (column * 0.382 + row * 0.291) % 1 - 0.5
            for light in range(len(texel_sizes)):
                lx, ly, lz = positions[light, 0] - x, positions[light, 1] - y, positions[light, 2] - z
                incidence = lx * nx + ly * ny + lz * nz
                if incidence <= 0:
                    continue
                bias = 1.5 * texel_sizes[light]  # prevents self-shadowing
                ox, oy, oz = bias * nx - lx, bias * ny - ly, bias * nz - lz
                w = projections[light, 2, 0] * ox + projections[light, 2, 1] * oy + projections[light, 2, 2] * oz
                u = projections[light, 0, 0] * ox + projections[light, 0, 1] * oy + projections[light, 0, 2] * oz
                v = projections[light, 1, 0] * ox + projections[light, 1, 1] * oy + projections[light, 1, 2] * oz
                u, v = u / w + 0.5 + 1.5 * dither_x, v / w + 0.5 + 1.5 * dither_y
                is_in_map = 0 <= u < _SHADOW_MAP_SIDE and 0 <= v < _SHADOW_MAP_SIDE
                if is_in_map and shadow_maps[light, int(v), int(u)] < w - bias:
                    continue
                inverse_distance = 1 / math.sqrt(lx * lx + ly * ly + lz * lz + 0.01)
                irradiance = incidence * inverse_distance**3
                red += irradiance * colours[light, 0]
                green += irradiance * colours[light, 1]
                blue += irradiance * colours[light, 2]
                if is_specular[light]:
                    cosine_distance = 1 - (lx * rx + ly * ry + lz * rz) * inverse_distance
                    lobe = 1 / (1 + cosine_distance * (2 + 60 * gloss * gloss)) ** 3
                    specular += 9 * gloss * gloss * lobe * colours[light, 1] * inverse_distance**2
            image[row, column, 0] = albedo[row, column, 0] * red + specular
            image[row, column, 1] = albedo[row, column, 1] * green + specular
            image[row, column, 2] = albedo[row, column, 2] * blue + specular
