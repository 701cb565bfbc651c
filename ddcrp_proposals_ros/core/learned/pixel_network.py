"""The pixel network: an ONNX graph from an RGB image to cells of instance features."""

import math
from functools import lru_cache
from typing import Protocol

import cv2
import numpy as np
from onnxruntime import InferenceSession

from ..arrays import Array
from ..images import resize_rgb
from . import channels
from .onnx_session import create_session

MODEL_KEY = "pixel_network"  # in a model file: the bytes of the ONNX graph, as uint8

_SIDE_MULTIPLE = 32
_MAX_ENLARGEMENT = 2.0


@lru_cache(maxsize=2)
def _get_session(graph: bytes, thread_count: int) -> InferenceSession:
    """Sessions cannot be pickled, so they are kept here."""
    return create_session(graph, thread_count, {})


class PixelNetwork(Protocol):
    def get_arrays(self) -> dict[str, Array]:
        """Return the network as arrays of a model file."""

    def run(self, rgb: Array, pixel_count: int) -> Array:
        """Return h x w x `channels.CHANNEL_COUNT` float32 cells for H x W x 3 uint8, resized to about `pixel_count`."""


class OnnxPixelNetwork:
    """Implements `PixelNetwork`."""

    def __init__(self, graph: bytes, thread_count: int = 1) -> None:
        """Raises ValueError unless `graph` is a pixel network."""
        self.graph, self.thread_count = graph, thread_count
        if (shape := _get_session(graph, thread_count).get_outputs()[0].shape)[3:] != [channels.CHANNEL_COUNT]:
            raise ValueError(
                f"the pixel network's output has shape {shape}, expected {channels.CHANNEL_COUNT} channels"
            )

    def get_arrays(self) -> dict[str, Array]:
        return {MODEL_KEY: np.frombuffer(self.graph, np.uint8)}

    def run(self, rgb: Array, pixel_count: int) -> Array:
        feed = {"rgb": resize_for_network(rgb, pixel_count)[None]}
        return _get_session(self.graph, self.thread_count).run(None, feed)[0][0]


def load_pixel_network(arrays: dict[str, Array], thread_count: int = 1) -> PixelNetwork:
    """Return the network in a model file's arrays. Raise ValueError if there is none."""
    if MODEL_KEY in arrays:
        return OnnxPixelNetwork(arrays[MODEL_KEY].tobytes(), thread_count)
    from .handcrafted.unet_cells import UnetCells

    return UnetCells(arrays)


def resize_for_network(rgb: Array, pixel_count: int) -> Array:
    """Resize to about `pixel_count` pixels, with sides that are multiples of the encoder's stride."""
    height, width = rgb.shape[:2]
    scale = min(math.sqrt(pixel_count / (height * width)), _MAX_ENLARGEMENT) / _SIDE_MULTIPLE
    max_multiple = max(pixel_count // _SIDE_MULTIPLE**2, 1)
    columns, rows = (min(max(round(side * scale), 1), max_multiple) * _SIDE_MULTIPLE for side in (width, height))
    return resize_rgb(rgb, (columns, rows), cv2.INTER_AREA if width > 2 * columns else cv2.INTER_LINEAR)
