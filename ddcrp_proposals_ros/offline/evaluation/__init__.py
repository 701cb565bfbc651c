"""Metrics of proposals, segmentations, 3D boxes and ids against ground truth."""

from .frame_metrics import Candidates, FrameScore, score_frame
from .sources import evaluate, summarise_sources
from .summary import Summary, summarise_frames

__all__ = ["Candidates", "FrameScore", "Summary", "evaluate", "score_frame", "summarise_frames", "summarise_sources"]
