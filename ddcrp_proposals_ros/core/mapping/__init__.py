"""The scene map: objects in a fixed frame, fused from the proposals of many views."""

from .scene_map import SceneMap
from .scene_object import ObjectView, SceneObject

__all__ = ["ObjectView", "SceneMap", "SceneObject"]
