"""Sampled segmentations of an image, and their consensus."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from ..arrays import Array
from ..images import resize_nearest
from ..superpixels.boundaries import find_boundaries
from ..uncertainty import compute_coassignment
from .priors import label_components

# A fraction of the samples. It exceeds 0.5 because short chains over-segment more often than they under-segment.
_MAX_LINKAGE_DISTANCE = 0.7


@dataclass(frozen=True)
class Segmentations:
    """K partitions of one image's S superpixels. Label images are H x W int32, in order of descending area."""

    samples: Array  # K x S: each superpixel's region; indices are not comparable between samples
    working_superpixels: Array  # superpixel labels at the working resolution
    input_shape: tuple[int, int]
    connected: bool  # whether the model allows only connected regions

    def __len__(self) -> int:
        return len(self.samples)

    @cached_property
    def superpixels(self) -> Array:
        """H x W: each pixel's column in `samples`."""
        return resize_nearest(self.working_superpixels, self.input_shape[::-1])

    def sample(self, index: int) -> Array:
        """Return the sample `index` as a label image."""
        return self._render_labels(self.samples[index])

    @cached_property
    def labels(self) -> Array:
        """The consensus label image: average linkage on the fraction of samples that separate two superpixels."""
        if self.samples.shape[1] == 1:
            return self.sample(0)
        regions = fcluster(linkage(self.samples.T, "average", "hamming"), _MAX_LINKAGE_DISTANCE, "distance")
        if self.connected:
            edges = find_boundaries(self.working_superpixels, len(regions)).edges
            regions = label_components(len(regions), edges[regions[edges[:, 0]] == regions[edges[:, 1]]])
        return self._render_labels(regions)

    def boundary_probability(self) -> Array:
        """Return H x W float32: on both sides of each superpixel boundary, the fraction of samples that split there."""
        edges, pixel_pairs = find_boundaries(self.superpixels, self.samples.shape[1])
        edge_probabilities = (1 - compute_coassignment(self.samples, *edges.T)).astype(np.float32)
        probability = np.zeros(self.superpixels.size, np.float32)
        np.maximum.at(probability, pixel_pairs[:, :2], edge_probabilities[pixel_pairs[:, 2:]])
        return probability.reshape(self.input_shape)

    def _render_labels(self, regions: Array) -> Array:
        areas = np.bincount(regions, np.bincount(self.working_superpixels.ravel()))
        ranks = np.argsort(np.argsort(-areas, kind="stable")).astype(np.int32)
        return ranks[regions][self.superpixels]
