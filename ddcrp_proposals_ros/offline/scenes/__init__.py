"""Synthetic table-top scenes with exact labels, for training and tests."""

from .fixtures import on_table, standing
from .primitives import BALL, CYLINDER, Camera, Material, Scene, Solid
from .rendering import Rendering, generate_scene, render, write_generated_scene
from .sequences import generate_sequence, orbit_camera, render_sequence, sample_table_solids, write_sequence

__all__ = [
    "BALL",
    "CYLINDER",
    "Camera",
    "Material",
    "Rendering",
    "Scene",
    "Solid",
    "generate_scene",
    "generate_sequence",
    "on_table",
    "orbit_camera",
    "render",
    "render_sequence",
    "sample_table_solids",
    "standing",
    "write_generated_scene",
    "write_sequence",
]
