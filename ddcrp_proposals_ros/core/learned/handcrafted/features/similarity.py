"""Similarity measures between two regions."""

import numpy as np

from ....arrays import Array
from ....kernels import Scalar, noalloc_subroutine
from .. import columns as col
from ..numerics import EPSILON, ONE
from ..regions import RegionGraph

EMBEDDING_GROUP_SIZE = 16  # embeddings are compared in groups of this many dimensions


@noalloc_subroutine
def compute_colour_distance(values: Array, first: Scalar, second: Scalar) -> np.float32:
    distance = np.float32(0)
    for column in range(3):
        distance += abs(values[first, column] - values[second, column])
    return distance


@noalloc_subroutine
def compute_palette_overlap(sums: Array, first: Scalar, second: Scalar) -> np.float32:
    overlap, area, other_area = np.float32(0), sums[first, col.AREA], sums[second, col.AREA]
    for colour in range(col.PALETTE, col.PALETTE + col.PALETTE_SIZE):
        first_mass, second_mass = sums[first, colour] * other_area, sums[second, colour] * area
        overlap += first_mass if first_mass < second_mass else second_mass
    return overlap / (area * other_area)


@noalloc_subroutine
def compare_embeddings(
    regions: RegionGraph, first: Scalar, second: Scalar, group: int
) -> tuple[np.float32, np.float32]:
    """Return the Euclidean distance and cosine similarity of one group of two regions' mean embeddings."""
    first_norm = dot_product = second_norm = np.float32(0)
    first_values = regions.embeddings[first, group * EMBEDDING_GROUP_SIZE :]
    second_values = regions.embeddings[second, group * EMBEDDING_GROUP_SIZE :]
    inverse_first, inverse_second = ONE / regions.sums[first, col.AREA], ONE / regions.sums[second, col.AREA]
    for column in range(EMBEDDING_GROUP_SIZE):
        first_norm += first_values[column] * first_values[column]
        dot_product += first_values[column] * second_values[column]
        second_norm += second_values[column] * second_values[column]
    first_norm, second_norm = first_norm * inverse_first * inverse_first, second_norm * inverse_second * inverse_second
    dot_product *= inverse_first * inverse_second
    return np.sqrt(abs(first_norm + second_norm - 2 * dot_product)), dot_product / np.sqrt(
        first_norm * second_norm + EPSILON
    )
