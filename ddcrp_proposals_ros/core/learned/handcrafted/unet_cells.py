"""A stored format-2 pixel network in the role of a current one, so that `ddcrp train --pixels` can build on it."""

import cv2
import numpy as np

from ...arrays import Array
from ...mlp import sigmoid
from .. import channels
from .extraction.pixel_network import PixelNetwork

_REGRESSION_SCALE = 8  # of embedding channels 0 to 3: objectness, the offset to the centroid, and the log size


class UnetCells:
    """Implements `learned.pixel_network.PixelNetwork`. Raises ValueError if `arrays` contain no valid U-Net."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        network = PixelNetwork.from_arrays(arrays)
        if network is None:
            raise ValueError("it contains no pixel network")
        self._network = network

    def get_arrays(self) -> dict[str, Array]:
        return self._network.arrays

    def run(self, rgb: Array, pixel_count: int) -> Array:
        """The U-Net has a fixed input area, and predicts no boxes: a square of the predicted size stands in."""
        boundary_logits, embeddings = self._network(rgb)
        rows, columns = embeddings.shape[:2]
        regressions = (_REGRESSION_SCALE * embeddings[..., :4]).clip(-10, 10)
        half_sides = np.exp(regressions[..., 3:] + 2) / 2
        offsets = regressions[..., 1:3] * half_sides
        cells = np.empty((rows, columns, channels.CHANNEL_COUNT), np.float32)
        cells[..., : channels.BOX] = embeddings
        cells[..., channels.BOX : channels.BOX_QUALITY] = (half_sides + np.dstack([-offsets, offsets])).clip(0.5)
        cells[..., channels.BOX_QUALITY : channels.BOUNDARY] = sigmoid(regressions[..., :1])
        quadrants = cv2.resize(
            sigmoid(boundary_logits.clip(-30)), (2 * columns, 2 * rows), interpolation=cv2.INTER_AREA
        )
        cells[..., channels.BOUNDARY :] = (
            quadrants.reshape(rows, 2, columns, 2).swapaxes(1, 2).reshape(rows, columns, 4)
        )
        return cells
