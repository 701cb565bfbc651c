"""The U-Net that predicts object boundaries and instance embeddings."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np

from ....arrays import Array
from ....images import resize_rgb
from ....mlp import check_layer_shape
from ....model_file import PACKAGED_MODEL_DIRECTORY
from ...onnx_session import create_session
from ..features.similarity import EMBEDDING_GROUP_SIZE

GRAPH_PATH = PACKAGED_MODEL_DIRECTORY / "format_2_unet.onnx"  # written by scripts/write_unet_graph.py
MAX_INPUT_PIXELS = 320 * 240  # approximate; larger images are downscaled
_LEVEL_CHANNELS, _LEVEL_DEPTHS = (16, 32, 48, 96), (1, 1, 2, 3)  # each level halves the resolution
_MAX_STRIDE = 2 ** len(_LEVEL_CHANNELS)
_MAX_CELLS_PER_SIDE = MAX_INPUT_PIXELS // (2 * _MAX_STRIDE**2)  # when the other side has the minimum of 2 cells
_KEY_PREFIX = "pixels_"


class Layer(NamedTuple):
    input_channels: int
    output_channels: int
    kernel_size: int = 3
    stride: int = 1
    has_relu: bool = True

    @property
    def matrix_shape(self) -> tuple[int, int]:
        return 1 + self.kernel_size**2 * self.input_channels, self.output_channels


def _define_layers() -> dict[str, Layer]:
    """The names are model file keys."""
    layers = {}
    for level, (previous, channels) in enumerate(zip((3, *_LEVEL_CHANNELS), _LEVEL_CHANNELS)):
        layers[f"down{level}"] = Layer(previous, channels, stride=2)
        layers |= {f"level{level}_{index}": Layer(channels, channels) for index in range(_LEVEL_DEPTHS[level])}
        if level:
            layers |= {f"narrow{level}": Layer(channels, previous, 1), f"up{level}": Layer(previous, previous)}
    layers["embeddings"] = Layer(_LEVEL_CHANNELS[1], EMBEDDING_GROUP_SIZE, 1, has_relu=False)
    layers["outlines"] = Layer(_LEVEL_CHANNELS[0], 4, 1, has_relu=False)
    return layers


LAYERS = _define_layers()


def run_layers(
    image: Any, apply_layer: Callable[[str, Any], Any], add_upsampled: Callable[[Any, Any], Any]
) -> list[Any]:
    """Return embeddings at stride 4, and boundary logits at stride 2 with 2 x 2 pixels in the channels.

    The caller supplies the tensor operations. `add_upsampled(fine, coarse)` is the skip connection.
    """
    levels = []
    for level, depth in enumerate(_LEVEL_DEPTHS):
        image = apply_layer(f"down{level}", image)
        for index in range(depth):
            image = apply_layer(f"level{level}_{index}", image)
        levels.append(image)
    for level in range(len(levels) - 1, 0, -1):
        merged = add_upsampled(levels[level - 1], apply_layer(f"narrow{level}", levels[level]))
        levels[level - 1] = apply_layer(f"up{level}", merged)
    return [apply_layer("embeddings", levels[1]), apply_layer("outlines", levels[0])]


def normalize_input(rgb: Any) -> Any:
    """Map 0 to 255 to about -2 to 2."""
    return rgb / 64 - 2


class NetworkOutput(NamedTuple):
    boundary_logits: Array  # H x W
    embeddings: Array  # rows x columns x EMBEDDING_GROUP_SIZE, similar within one object


class PixelNetwork:
    """Each layer is a matrix: the bias in row 0, then the weights by kernel row, kernel column and input channel."""

    def __init__(self, layers: dict[str, Array]) -> None:
        for name, layer in LAYERS.items():
            check_layer_shape(_KEY_PREFIX + name, layers[name], layer.matrix_shape)
        self._layers = {name: np.ascontiguousarray(layers[name], np.float32) for name in LAYERS}
        self._session = create_session(GRAPH_PATH.read_bytes(), 1, self._layers)
        self.arrays = {_KEY_PREFIX + name: layers[name] for name in LAYERS}  # keyed as in a model file

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "PixelNetwork | None":
        """Return the network in a model file's arrays, or None if there is none, as in format 1."""
        if not any(name.startswith(_KEY_PREFIX) for name in arrays):
            return None
        return cls({name: arrays[_KEY_PREFIX + name] for name in LAYERS})

    def __call__(self, rgb: Array) -> NetworkOutput:
        """Run the network on an H x W x 3 uint8 image."""
        height, width = rgb.shape[:2]
        scale = min(1.0, math.sqrt(MAX_INPUT_PIXELS / (height * width)))
        size = [
            _MAX_STRIDE * min(max(round(side * scale / _MAX_STRIDE), 2), _MAX_CELLS_PER_SIDE)
            for side in (width, height)
        ]
        image = normalize_input(resize_rgb(rgb, size, cv2.INTER_AREA).astype(np.float32))
        logits, embeddings = self._session.run(None, {"image": image[None]})
        return NetworkOutput(cv2.resize(logits[0, 0], (width, height)), embeddings[0])

    def __reduce__(self) -> tuple[type["PixelNetwork"], tuple[dict[str, Array]]]:
        return PixelNetwork, (self._layers,)  # a session cannot be pickled
