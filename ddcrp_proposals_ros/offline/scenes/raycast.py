"""Ray casting: the solid that each pixel sees, and its point, normal and albedo."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ...core.arrays import Array
from ...core.kernels import kernel, noalloc_subroutine
from .primitives import Camera, Solid

_BOX, _CLOSED, _HOLLOW = range(3)

Vector = tuple[float, float, float]


class SolidArrays(NamedTuple):
    """S solids as arrays. In its unit coordinates, each solid is inscribed in the cube from -1 to 1."""

    kinds: Array  # S: _BOX, _CLOSED or _HOLLOW
    centers: Array  # S x 3
    world_to_unit: Array  # S x 3 x 3
    half_sizes: Array  # S x 3
    profiles: Array  # S x 3, as `Solid.get_profile`
    corners: Array  # S x 8 x 3

    @classmethod
    def from_solids(cls, solids: list[Solid]) -> "SolidArrays":
        """Pack `solids` for the kernels."""
        half_sizes = np.array([solid.size for solid in solids], float) / 2
        return cls(
            np.array([_BOX if not solid.radii else _HOLLOW if solid.hollow else _CLOSED for solid in solids], int),
            np.array([solid.center for solid in solids], float),
            np.array([solid.rotation.T for solid in solids]) / half_sizes[:, :, None],
            half_sizes,
            np.array([solid.get_profile() for solid in solids], float),
            np.array([solid.get_corners() for solid in solids]),
        )


class GeometryBuffer(NamedTuple):
    """The visible surface at each pixel."""

    solid_index: Array  # H x W, -1 where the ray hits nothing
    point: Array  # H x W x 3, world coordinates
    normal: Array  # H x W x 3
    albedo: Array  # H x W x 3, linear RGB


class _TextureAtlas(NamedTuple):
    texels: Array
    offsets: Array
    sides: Array
    periods: Array
    bevels: Array


def cast_rays(solids: SolidArrays, camera: Camera) -> tuple[Array, Array]:
    """Return each pixel's depth in metres and its solid's index (H x W each); infinity and -1 without a hit."""
    projected = (solids.corners - camera.position) @ camera.projection.T
    pixels = projected[..., :2] / np.maximum(projected[..., 2:], 1e-6)
    windows = np.hstack([pixels.min(axis=1), pixels.max(axis=1) + 1]).clip(0, camera.size * 2).astype(int)
    windows[(projected[..., 2] <= 0).any(axis=1)] = 0, 0, *camera.size
    depth, solid_index = np.full(camera.size[::-1], np.inf, np.float32), np.full(camera.size[::-1], -1, np.int32)
    origins = np.einsum("sij,sj->si", solids.world_to_unit, camera.position - solids.centers)
    pixel_to_ray = solids.world_to_unit @ np.linalg.inv(camera.projection)
    _intersect_solids(solids, origins, pixel_to_ray, windows, depth, solid_index)
    return depth, solid_index


def render_geometry_buffer(solids: list[Solid], camera: Camera) -> GeometryBuffer:
    """Return the surface of `solids` that each pixel of `camera` sees."""
    arrays = SolidArrays.from_solids(solids)
    depth, solid_index = cast_rays(arrays, camera)
    periods = np.array([solid.material.period or max(solid.size) for solid in solids])
    pixel_periods = periods * camera.intrinsics.fx / np.linalg.norm(arrays.centers - camera.position, axis=1)
    textures = [_select_mipmap(solid.material.texture, period) for solid, period in zip(solids, pixel_periods)]
    sides = np.array([len(texture) for texture in textures])
    bevels = np.array([solid.material.bevel + 1e-6 for solid in solids])
    texels = np.concatenate([texture.reshape(-1, 3) for texture in textures])
    atlas = _TextureAtlas(texels, np.cumsum(sides**2) - sides**2, sides, periods, bevels)
    buffer = GeometryBuffer(solid_index, *np.zeros((3, *solid_index.shape, 3), np.float32))
    _fill_geometry_buffer(arrays, atlas, camera.position, np.linalg.inv(camera.projection), depth, buffer)
    return buffer


def _select_mipmap(texture: Array, pixel_period: float) -> Array:
    """Downsample `texture` to about `pixel_period` texels a side, against aliasing."""
    while len(texture) > max(1.5 * pixel_period, 8):
        texture = cv2.pyrDown(texture)
    return texture


@noalloc_subroutine
def _multiply_vector(matrix: Array, x: float, y: float, z: float) -> Vector:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z,
    )


@kernel
def _intersect_solids(
    solids: SolidArrays, origins: Array, pixel_to_ray: Array, windows: Array, depth: Array, solid_index: Array
) -> None:
    for index in range(len(windows)):
        x, y, z = origins[index, 0], origins[index, 1], origins[index, 2]
        a, b, c = solids.profiles[index, 0], solids.profiles[index, 1], solids.profiles[index, 2]
        kind, ray_matrix = solids.kinds[index], pixel_to_ray[index]
        for row in range(windows[index, 1], windows[index, 3]):
            for column in range(windows[index, 0], windows[index, 2]):
                dx, dy, dz = _multiply_vector(ray_matrix, column, row, 1.0)
                t_hit = np.inf
                if kind == _BOX:  # slab test
                    inv_x, inv_y, inv_z = 1 / (dx + 1e-12), 1 / (dy + 1e-12), 1 / (dz + 1e-12)
                    t_near = max(-x * inv_x - abs(inv_x), -y * inv_y - abs(inv_y), -z * inv_z - abs(inv_z))
                    t_far = min(-x * inv_x + abs(inv_x), -y * inv_y + abs(inv_y), -z * inv_z + abs(inv_z))
                    if 0 < t_near <= t_far:
                        t_hit = t_near
                else:
                    quadratic = dx * dx + dy * dy - a * dz * dz
                    linear = x * dx + y * dy - (a * z + b / 2) * dz
                    discriminant = linear * linear - quadratic * (x * x + y * y - (a * z + b) * z - c)
                    for sign in (-1.0, 1.0):
                        if discriminant >= 0:
                            t_wall = (sign * math.sqrt(discriminant) - linear) / quadratic
                            if 0 < t_wall < t_hit and abs(z + t_wall * dz) <= 1:
                                t_hit = t_wall
                        t_cap = (sign - z) / dz
                        is_on_cap = (x + t_cap * dx) ** 2 + (y + t_cap * dy) ** 2 < a + b * sign + c
                        if is_on_cap and 0 < t_cap < t_hit and (sign < 0 or kind == _CLOSED):
                            t_hit = t_cap
                if t_hit < depth[row, column]:
                    depth[row, column], solid_index[row, column] = t_hit, index


@noalloc_subroutine
def _compute_bevel_normal(coordinate: float, half_size: float, bevel: float) -> float:
    """Return a normal component whose magnitude rises from 0 to 1 over the last `bevel` metres before a face."""
    distance = (1 - abs(coordinate)) * half_size
    return math.copysign(max(0.0, 1 - distance / min(bevel + 1e-4 * half_size, half_size)), coordinate)


@noalloc_subroutine
def _locate_texels(coordinate: float, side: int) -> tuple[int, int, float]:
    """Return the two texel indices around a coordinate under mirrored tiling, and the second's weight."""
    position = abs(coordinate - 2 * math.floor(coordinate / 2 + 0.5)) * (side - 1)
    return int(position), min(int(position) + 1, side - 1), position - int(position)


@kernel
def _fill_geometry_buffer(
    solids: SolidArrays, atlas: _TextureAtlas, origin: Array, pixel_to_ray: Array, depth: Array, buffer: GeometryBuffer
) -> None:
    kinds, centers, world_to_unit, half_sizes, profiles, _ = solids
    texels, offsets, sides, periods, bevels = atlas
    solid_index, point, normal, albedo = buffer
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            index, t_hit = solid_index[row, column], depth[row, column]
            if index < 0:
                continue
            ray = _multiply_vector(pixel_to_ray, column, row, 1.0)
            world = origin[0] + t_hit * ray[0], origin[1] + t_hit * ray[1], origin[2] + t_hit * ray[2]
            matrix, bevel = world_to_unit[index], bevels[index]
            x, y, z = _multiply_vector(
                matrix, world[0] - centers[index, 0], world[1] - centers[index, 1], world[2] - centers[index, 2]
            )
            half_x, half_y, half_z = half_sizes[index, 0], half_sizes[index, 1], half_sizes[index, 2]
            nz = _compute_bevel_normal(z, half_z, bevel) * half_z
            u, v, u_offset = x * half_x, -y * half_y, 0.3
            if kinds[index] == _BOX:
                nx = _compute_bevel_normal(x, half_x, bevel) * half_x
                ny = _compute_bevel_normal(y, half_y, bevel) * half_y
                if abs(y) > max(abs(x), abs(z)):
                    v, u_offset = -z * half_z, 0.5
                elif abs(x) > abs(z):
                    u, v, u_offset = y * half_y, -z * half_z, 0.85
            elif abs(z) > 0.999:
                nx, ny = 0.0, 0.0
            else:
                nx, ny = x, y
                nz = nz / half_x - profiles[index, 0] * z - profiles[index, 1] / 2
                u, v, u_offset = math.atan2(x, -y) * half_x, -z * half_z, 0.5
            outward = _multiply_vector(matrix.T, nx, ny, nz)
            is_back_face = outward[0] * ray[0] + outward[1] * ray[1] + outward[2] * ray[2] > 0
            scale = 1 / math.sqrt(outward[0] ** 2 + outward[1] ** 2 + outward[2] ** 2 + 1e-12)
            if is_back_face and kinds[index] == _HOLLOW:  # the interior is untextured
                scale, u, v = -scale, 0.0, -0.49 * periods[index]
            side = sides[index]
            left, right, u_weight = _locate_texels(u / periods[index] + u_offset, side)
            top, bottom, v_weight = _locate_texels(v / periods[index] + 0.5, side)
            top, bottom = offsets[index] + top * side, offsets[index] + bottom * side
            for axis in range(3):
                upper = texels[top + left, axis] * (1 - u_weight) + texels[top + right, axis] * u_weight
                lower = texels[bottom + left, axis] * (1 - u_weight) + texels[bottom + right, axis] * u_weight
                albedo[row, column, axis] = ((upper * (1 - v_weight) + lower * v_weight) / 255) ** 2
                point[row, column, axis] = world[axis]
                normal[row, column, axis] = outward[axis] * scale
