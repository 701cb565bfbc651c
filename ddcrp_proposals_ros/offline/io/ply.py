"""Point clouds as binary PLY files."""

from pathlib import Path

import numpy as np

from ...core.arrays import Array

_VERTEX_DTYPE = np.dtype([("position", "<f4", 3), ("colour", "u1", 3), ("label", "<i4")])
_PROPERTIES = ("float x", "float y", "float z", "uchar red", "uchar green", "uchar blue", "int label")


def write_ply(path: Path, points: Array, colours: Array, labels: Array | int) -> None:
    """Write M x 3 points in metres, with M x 3 uint8 RGB colours and one label per point or for all."""
    vertices = np.empty(len(points), _VERTEX_DTYPE)
    vertices["position"], vertices["colour"], vertices["label"] = points, colours, labels
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    header += [*(f"property {declaration}" for declaration in _PROPERTIES), "end_header\n"]
    path.write_bytes("\n".join(header).encode() + vertices.tobytes())
