"""Object proposals from a distance dependent Chinese restaurant process."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .core.geometry.camera import CameraModel as CameraModel
    from .core.mapping import SceneMap as SceneMap
    from .core.mapping import SceneObject as SceneObject
    from .core.proposals import Proposals as Proposals
    from .core.proposer import Proposer as Proposer
    from .core.segmentation.segmenter import sample_prior as sample_prior
    from .core.segmentation.segmenter import sample_segmentations as sample_segmentations
    from .core.segmentation.segmenter import segment as segment
    from .core.selection import Selection as Selection

__version__ = "0.2.0"

# Lazy imports: a planner can import the ROS client without loading Numba.
_MODULE_BY_NAME = {
    "CameraModel": ".core.geometry.camera",
    "Proposals": ".core.proposals",
    "Proposer": ".core.proposer",
    "SceneMap": ".core.mapping",
    "SceneObject": ".core.mapping",
    "Selection": ".core.selection",
    "sample_prior": ".core.segmentation.segmenter",
    "sample_segmentations": ".core.segmentation.segmenter",
    "segment": ".core.segmentation.segmenter",
}
__all__ = sorted(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_NAME[name], __name__), name)
