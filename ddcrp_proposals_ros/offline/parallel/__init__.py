"""Ordered parallel processing of frames in bounded memory. A Dask worker imports only this package and the core."""

from .mapping import map_loaded, map_ordered
from .proposing import get_worker_settings, propose_frames

__all__ = ["get_worker_settings", "map_loaded", "map_ordered", "propose_frames"]
