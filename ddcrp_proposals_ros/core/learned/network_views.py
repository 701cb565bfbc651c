"""Views of a frame: the pixel network's output for mirrored and smaller inputs, on one grid of cells."""

import cv2
import numpy as np

from ..arrays import Array
from ..config import Config
from . import channels
from .pixel_network import PixelNetwork

_AREA_FACTOR = 0.5  # from one pair of views to the next
# Mirroring swaps the left and right box sides and boundary quadrants. Only distances between embeddings matter.
_MIRRORED_CHANNELS = np.arange(channels.CHANNEL_COUNT)
_MIRRORED_CHANNELS[channels.BOX : channels.BOX + 4] = channels.BOX + np.array([2, 1, 0, 3])
_MIRRORED_CHANNELS[channels.BOUNDARY :] = channels.BOUNDARY + np.array([1, 0, 3, 2])


def compute_views(rgb: Array, network: PixelNetwork, config: Config) -> list[Array]:
    """Return `config.network_views` arrays of cells, each of the first one's shape. Odd views are mirrored inputs."""

    def run_network(index: int) -> Array:
        pixel_count = int(config.network_pixels * _AREA_FACTOR ** (index // 2))
        cells = network.run(rgb[:, ::-1].copy() if index % 2 else rgb, pixel_count)
        return cells[:, ::-1].take(_MIRRORED_CHANNELS, axis=2) if index % 2 else cells

    first, *others = map(run_network, range(config.network_views))
    return [first, *(_resize_cells(cells, first.shape[1::-1]) for cells in others)]


def _resize_cells(cells: Array, size: tuple[int, ...]) -> Array:
    resized = cv2.resize(cells, size)
    resized[..., channels.BOX : channels.BOX + 4] *= np.tile(np.divide(size, cells.shape[1::-1]), 2)
    return resized
