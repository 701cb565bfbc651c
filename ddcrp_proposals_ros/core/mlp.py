"""Multilayer perceptrons that kernels can evaluate.

BLAS is avoided, because its speed differs tenfold between installations and its threads busy-wait.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .arrays import Array
from .kernels import kernel

_TILE_ROWS, _TILE_COLUMNS = 6, 16  # one tile's accumulators fit in the registers of AVX2, AVX-512 and NEON
_BATCH_SIZE = 16 * _TILE_ROWS
_MIN_WEIGHT = 1e-6
_MIN_LOGIT = -30.0


class Mlp(NamedTuple):
    """Two hidden ReLU layers. Row 0 of each matrix is the bias, and the columns are padded to whole tiles."""

    first_layer: Array
    second_layer: Array
    output_layer: Array
    output_count: int

    @classmethod
    def from_layers(cls, layers: list[Array], input_count: int, output_count: int, name: str = "mlp") -> "Mlp":
        """Build an MLP from three (1 + inputs) x outputs matrices, called `name`_0 to `name`_2 in errors.

        Raises:
            ValueError: If the shapes are inconsistent. The kernel does not check bounds.
        """
        widths = [input_count, *(len(layer) - 1 for layer in layers[1:]), output_count]
        for index, (layer, (rows, columns)) in enumerate(zip(layers, pairwise(widths))):
            check_layer_shape(f"{name}_{index}", layer, (rows + 1, columns))
        padded, padding = [], 0
        for layer in _prune_layers(layers):
            padded.append(_pad_to_tiles(np.pad(layer, ((0, padding), (0, 0)))))
            padding = padded[-1].shape[1] - layer.shape[1]
        return cls(padded[0], padded[1], padded[2], output_count)


def check_layer_shape(name: str, layer: Array, expected: tuple[int, ...]) -> None:
    """Raise ValueError unless the array `name` of a model file has the expected shape."""
    if layer.shape != expected:
        raise ValueError(f"layer '{name}' has shape {layer.shape}, expected {expected}")


def _pad_to_tiles(layer: Array) -> Array:
    """Append zero columns up to a multiple of the tile width."""
    return np.ascontiguousarray(np.pad(layer, ((0, 0), (0, -layer.shape[1] % _TILE_COLUMNS))))


def _prune_layers(layers: list[Array]) -> list[Array]:
    """Remove near-zero weights and unused units. Their products are subnormal, which is slow on many CPUs."""
    layers = [np.where(np.abs(layer) < _MIN_WEIGHT, 0, layer).astype(np.float32) for layer in layers]
    for index in range(len(layers) - 1, 0, -1):
        is_used = layers[index][1:].any(axis=1)
        layers[index - 1], layers[index] = layers[index - 1][:, is_used], layers[index][np.append(True, is_used)]
    return [np.ascontiguousarray(layer) for layer in layers]


def sigmoid(logits: Array) -> Array:
    """Convert logits to probabilities."""
    return 1 / (1 + np.exp(-logits))


@intrinsic
def _multiply_tile(
    typing_context: Any, inputs: Any, first_row: Any, layer: Any, column: Any, outputs: Any, lower_bound: Any
) -> Any:
    """Write one tile of `max(bias + inputs @ weights, lower_bound)`. All arrays are C-contiguous float32 matrices.

    LLVM does not find this register blocking itself. The best plain loops, and NumPy, measured 1.7 times slower.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        inputs, layer, outputs = (
            context.make_array(signature.args[index])(context, builder, arguments[index]) for index in (0, 2, 4)
        )
        first_row, column, lower_bound = arguments[1::2]
        vector_type, index_type = ir.VectorType(ir.FloatType(), _TILE_COLUMNS), first_row.type

        def get_pointer(array: Any, row: Any, column: Any, value_type: Any) -> Any:
            offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
            return builder.bitcast(builder.gep(array.data, [offset]), value_type.as_pointer())

        def broadcast(value: Any) -> Any:
            vector = builder.insert_element(vector_type(ir.Undefined), value, ir.IntType(32)(0))
            return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), _TILE_COLUMNS)(None))

        row_count, input_count = cgutils.unpack_tuple(builder, inputs.shape)
        rows = [builder.add(first_row, index_type(offset)) for offset in range(_TILE_ROWS)]
        rows = [builder.select(builder.icmp_signed("<", row, row_count), row, first_row) for row in rows]
        bias = builder.load(get_pointer(layer, index_type(0), column, vector_type), align=4)
        accumulators = [cgutils.alloca_once_value(builder, bias) for _ in rows]
        with cgutils.for_range(builder, input_count) as loop:
            weight_row = builder.add(loop.index, index_type(1))
            weights = builder.load(get_pointer(layer, weight_row, column, vector_type), align=4)
            for row, accumulator in zip(rows, accumulators):
                value = broadcast(builder.load(get_pointer(inputs, row, loop.index, ir.FloatType())))
                product = builder.fmul(value, weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(accumulator), product, flags=["contract"]), accumulator)
        for row, accumulator in zip(rows, accumulators):
            value, bound = builder.load(accumulator), broadcast(lower_bound)
            value = builder.select(builder.fcmp_ordered(">", value, bound), value, bound)
            builder.store(value, get_pointer(outputs, row, column, vector_type), align=4)

    if any(array.layout != "C" or array.dtype != types.float32 for array in (inputs, layer, outputs)):
        return None
    return types.void(inputs, types.intp, layer, types.intp, outputs, types.float32), generate_code


@kernel
def predict_logits(mlp: Mlp, features: Array) -> Array:
    """Return N x `output_count` float32 logits for N x F C-contiguous float32 features. Missing inputs are 0."""
    first_layer, second_layer, output_layer, output_count = mlp
    logits = np.empty((len(features), output_count), np.float32)
    layers = (first_layer, second_layer, output_layer)
    activations = (
        np.empty((_BATCH_SIZE, first_layer.shape[1]), np.float32),
        np.empty((_BATCH_SIZE, second_layer.shape[1]), np.float32),
        np.empty((_BATCH_SIZE, output_layer.shape[1]), np.float32),
    )
    for start in range(0, len(features), _BATCH_SIZE):
        inputs = features[start : start + _BATCH_SIZE]
        row_count = len(inputs)
        for index in range(3):
            layer, lower_bound = layers[index], _MIN_LOGIT if index == 2 else 0.0
            for column in range(0, layer.shape[1], _TILE_COLUMNS):
                for row in range(0, row_count, _TILE_ROWS):
                    _multiply_tile(inputs, row, layer, column, activations[index], lower_bound)  # type: ignore[call-arg]
            inputs = activations[index][:row_count]
        for row in range(row_count):
            for output in range(output_count):
                logits[start + row, output] = inputs[row, output]
    return logits
