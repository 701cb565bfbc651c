"""Conversion between the trainable pixel network and the ONNX graph in a model file."""

import io
import logging
import tempfile
import warnings
from collections.abc import Iterable
from copy import deepcopy
from itertools import pairwise
from pathlib import Path

import onnx
import torch
from numpy.typing import NDArray
from onnx import numpy_helper
from onnxruntime import quantization
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from .architecture import PixelModule

_OPSET, _IR_VERSION = 13, 7  # within reach of the oldest ONNX Runtime that supported systems install


class InferenceModule(nn.Module):
    """From 1 x H x W x 3 uint8 RGB to the H/4 x W/4 cells that `core.learned.channels` describes."""

    def __init__(self, network: PixelModule) -> None:
        super().__init__()
        self.network = network

    def forward(self, rgb: Tensor) -> Tensor:
        cells, boxes = self.network((rgb.permute(0, 3, 1, 2).float() - 128) / 64)
        boxes = functional.interpolate(boxes, scale_factor=2, mode="bilinear")
        probabilities = torch.cat([boxes[:, 4:], cells[:, 4:5], cells[:, :4]], 1).sigmoid()
        distances = (boxes[:, :4] + 2).clamp(max=6).exp()
        return torch.cat([cells[:, 4:] * self.network.embedding_scales, distances, probabilities], 1).permute(
            0, 2, 3, 1
        )


def fold_batch_norms(network: PixelModule) -> PixelModule:
    """Return a copy in which each batch normalisation is part of the convolution before it."""
    network = deepcopy(network).cpu().eval().to(memory_format=torch.contiguous_format)
    for parent in list(network.modules()):
        children = list(parent.named_children())
        for (name, convolution), (norm_name, norm) in pairwise(children):
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, name, fuse_conv_bn_eval(convolution, norm))
                setattr(parent, norm_name, getattr(norm, "act", nn.Identity()))  # timm's include the activation
    return network


def export_network(network: PixelModule, calibration_images: Iterable[NDArray]) -> bytes:
    """Return the ONNX graph of a network, with 8-bit weights and activations.

    Args:
        network: The trained network.
        calibration_images: H x W x 3 uint8 network inputs, which determine the ranges of the activations.
    """
    model = _quantize_model(_export_float(network), [{"rgb": image[None]} for image in calibration_images])
    model.ir_version = _IR_VERSION
    return model.SerializeToString()


def import_network(graph: bytes) -> PixelModule:
    """Return the trainable form of a graph from `export_network`. Its batch normalisations stay folded."""
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load_from_string(graph).graph.initializer}
    network = fold_batch_norms(PixelModule())
    for name, parameter in network.named_parameters(prefix="network"):
        if name not in arrays:
            scales = arrays[f"{name}_scale" if f"{name}_scale" in arrays else f"{name}_quantized_scale"]
            arrays[name] = arrays[f"{name}_quantized"] * scales.reshape(-1, *[1] * (parameter.ndim - 1))
        parameter.data = torch.tensor(arrays[name], dtype=torch.float32)
    return network


class _FeedReader(quantization.CalibrationDataReader):
    def __init__(self, feeds: list[dict[str, NDArray]]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> dict[str, NDArray] | None:
        return next(self._feeds, None)


def _quantize_model(model: onnx.ModelProto, feeds: list[dict[str, NDArray]]) -> onnx.ModelProto:
    """Quantise everything but the two heads and the decoding after them, whose precision limits that of outlines."""
    nodes = [node.name for node in model.graph.node if node.name.startswith("/network/") and "_head" not in node.name]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "network.onnx")
        logging.disable(logging.WARNING)  # ONNX Runtime advises a preprocessing step that the export makes unnecessary
        # 7-bit weights: without VNNI instructions, products of 8-bit weights can saturate.
        quantization.quantize_static(
            model, path, _FeedReader(feeds), per_channel=True, reduce_range=True, nodes_to_quantize=nodes,
            activation_type=quantization.QuantType.QUInt8, weight_type=quantization.QuantType.QInt8,
            extra_options={"CalibMovingAverage": True, "CalibMovingAverageConstant": 0.1},
        )  # fmt: skip
        logging.disable(logging.NOTSET)
        return onnx.load(path)


def _export_float(network: PixelModule) -> onnx.ModelProto:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            InferenceModule(fold_batch_norms(network)).eval(),
            (torch.zeros(1, 96, 128, 3, dtype=torch.uint8),),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=_OPSET,
            input_names=["rgb"],
            output_names=["cells"],
            dynamic_axes={"rgb": {1: "height", 2: "width"}, "cells": {1: "rows", 2: "columns"}},
        )
    return onnx.load_from_string(file.getvalue())
