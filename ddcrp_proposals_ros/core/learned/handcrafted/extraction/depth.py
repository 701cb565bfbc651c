"""The depth statistics of each superpixel and each edge.

They stay zero where depth is missing, as in a frame without depth, so the MLPs rely on colour there.
"""

import math

import numpy as np

from ....arrays import Array
from ....kernels import kernel, noalloc_subroutine
from .. import columns as col
from ..geometry.patches import SurfacePatches
from ..geometry.planes import Plane, stack_plane_equations
from ..numerics import clamp_index, softsign
from ..regions import RegionGraph

_MIN_COVERAGE = 0.2
_MAX_DEPTH = 20.0  # metres; larger values are noise, and their squares could overflow


def add_depth_sums(
    regions: RegionGraph, depth: Array, pixel_pairs: Array, patches: SurfacePatches, planes: list[Plane]
) -> None:
    """Write the depth columns of the superpixel graph. `depth` is H x W float32 metres, NaN where missing."""
    is_valid = (patches.coverage >= _MIN_COVERAGE) & (patches.centroid[:, 2] < _MAX_DEPTH) & (patches.roughness >= 0)
    is_valid &= np.isfinite(patches.normal[:, 0])
    _add_region_depth(patches, is_valid, stack_plane_equations(planes), regions.sums, regions.maxima)
    _add_edge_depth(depth.ravel(), pixel_pairs, patches, is_valid, regions.edges, regions.edge_sums)


@noalloc_subroutine
def _estimate_depth_noise(distance: float) -> float:
    """Return the typical error of a depth camera at `distance`, in metres."""
    return 0.002 + 0.002 * distance * distance


@kernel
def _add_region_depth(patches: SurfacePatches, is_valid: Array, planes: Array, sums: Array, maxima: Array) -> None:
    for label in range(len(sums)):
        if not is_valid[label]:
            continue
        weight = sums[label, col.AREA] * patches.coverage[label]
        point, normal = patches.centroid[label], patches.normal[label]
        noise = _estimate_depth_noise(point[2])
        sums[label, col.DEPTH_AREA] = weight
        sums[label, col.ROUGHNESS] = weight * softsign(patches.roughness[label] / noise)
        for axis in range(3):
            sums[label, col.POINT + axis] = weight * point[axis]
            sums[label, col.POINT_SQUARED] += weight * point[axis] ** 2
            sums[label, col.NORMAL + axis] = weight * normal[axis]
        for plane in range(len(planes)):
            height, normal_up = planes[plane, 3], np.float32(0)
            for axis in range(3):
                height += planes[plane, axis] * point[axis]
                normal_up += planes[plane, axis] * normal[axis]
            inlier_weight = weight / (1 + (height / (1.5 * noise)) ** 2)
            sums[label, col.ON_PLANE] = max(sums[label, col.ON_PLANE], inlier_weight)
            if plane == 0:
                height = softsign(height / 0.06)
                sums[label, col.HEIGHT] = weight * height
                sums[label, col.ON_SUPPORT] = inlier_weight
                sums[label, col.NORMAL_UP] = weight * normal_up
                maxima[label, col.MAX_HEIGHT], maxima[label, col.NEGATED_MIN_HEIGHT] = height, -height


@kernel
def _add_edge_depth(
    depth: Array, pixel_pairs: Array, patches: SurfacePatches, is_valid: Array, edges: Array, sums: Array
) -> None:
    max_index = len(depth) - 1
    sample_counts = np.zeros(len(sums), np.float32)
    for pair in range(0, len(pixel_pairs), 2):
        first_pixel = np.int64(pixel_pairs[pair, 0])
        second_pixel = np.int64(pixel_pairs[pair, 1])
        edge = pixel_pairs[pair, 2]
        offset = 2 * (second_pixel - first_pixel)  # depth and colour edges are misaligned by 1 to 2 pixels
        first_depth = depth[clamp_index(first_pixel - offset, max_index)]
        second_depth = depth[clamp_index(second_pixel + offset, max_index)]
        jump = (second_depth - first_depth) / (
            np.float32(0.01) * (second_depth + first_depth) + abs(second_depth - first_depth)
        )
        if not math.isnan(jump):
            sample_counts[edge] += 1
            sums[edge, col.DEPTH_JUMP] += abs(jump)
            sums[edge, col.DEPTH_DELTA] += jump
    for edge in range(len(sums)):
        first, second, length = edges[edge, 0], edges[edge, 1], sums[edge, col.LENGTH]
        sums[edge, col.COVERAGE_DELTA] = length * (patches.coverage[first] - patches.coverage[second])
        if not (is_valid[first] and is_valid[second]):
            sums[edge, col.DEPTH_JUMP] = sums[edge, col.DEPTH_DELTA] = 0
            continue
        squared_distance = cosine = first_offset = second_offset = np.float32(0)
        for axis in range(3):
            delta = patches.centroid[second, axis] - patches.centroid[first, axis]
            squared_distance += delta * delta
            cosine += patches.normal[first, axis] * patches.normal[second, axis]
            first_offset += patches.normal[first, axis] * delta
            second_offset += patches.normal[second, axis] * delta
        if not sample_counts[edge]:  # the projector's shadow lies between the two superpixels
            first_depth, second_depth = patches.centroid[first, 2], patches.centroid[second, 2]
            jump = (second_depth - first_depth) / (
                0.02 * (second_depth + first_depth) + abs(second_depth - first_depth)
            )
            sample_counts[edge], sums[edge, col.DEPTH_JUMP], sums[edge, col.DEPTH_DELTA] = 1, abs(jump), jump
        convexity = (second_offset - first_offset) / math.sqrt(squared_distance + 1e-10)
        noise = _estimate_depth_noise(min(patches.centroid[first, 2], patches.centroid[second, 2]))
        sums[edge, col.DEPTH_LENGTH] = length
        sums[edge, col.DEPTH_JUMP] *= length / sample_counts[edge]
        sums[edge, col.DEPTH_DELTA] *= length / sample_counts[edge]
        sums[edge, col.NORMAL_ANGLE] = length * math.sqrt(abs(1 - cosine))
        sums[edge, col.CONVEXITY] = length * convexity
        sums[edge, col.CONCAVITY] = length * max(-convexity, 0)
        sums[edge, col.PLANE_OFFSET] = length * softsign(min(abs(first_offset), abs(second_offset)) / noise)
