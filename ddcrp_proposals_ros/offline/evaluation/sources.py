"""Evaluation of a method on data sets, with one summary for each source."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from ..datasets import LabelledFrame
from .frame_metrics import Candidates, FrameScore, score_frame
from .summary import Summary, summarise_frames

if TYPE_CHECKING:
    from ...core.proposals import Proposals


def evaluate(
    frames: Iterable[LabelledFrame], find: Callable[[LabelledFrame], "Proposals | Candidates"]
) -> dict[str, Summary]:
    """Evaluate a proposal method.

    Args:
        frames: Labelled frames, as `read_dataset` returns them.
        find: The method, such as `lambda frame: proposer.propose(frame.rgb())`.

    Returns:
        The summary of each source, by name.

    Raises:
        ValueError: If a frame's masks and labels differ in size.
    """
    return summarise_sources((frame, score_frame(find(frame), frame.read_ground_truth())) for frame in frames)


def summarise_sources(scored_frames: Iterable[tuple[LabelledFrame, FrameScore]]) -> dict[str, Summary]:
    """Group (frame, score) pairs by source, and return the summary of each source by name."""
    sources: dict[str, list[FrameScore]] = defaultdict(list)
    sequences: dict[str, dict[str, list[FrameScore]]] = defaultdict(lambda: defaultdict(list))
    for frame, score in scored_frames:
        sources[frame.source].append(score)
        if frame.in_sequence:
            sequences[frame.source][frame.scene].append(score)
    return {source: summarise_frames(scores, list(sequences[source].values())) for source, scores in sources.items()}
