"""Evaluation of `Proposer` on labelled frames."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from ..datasets import LabelledFrame
from ..parallel import propose_frames
from .frame_metrics import FrameScore, score_frame


def score_proposer(
    frames: Sequence[LabelledFrame],
    settings: Mapping[str, Any],
    use_depth: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    warn: Callable[[str], None] | None = None,
) -> Iterator[tuple[LabelledFrame, FrameScore | Exception]]:
    """Yield each frame with its score, or with the exception that prevented scoring it.

    Args:
        frames: The labelled frames.
        settings: The keyword arguments of `Proposer`. `{source}` in `model_file` is replaced by the frame's source,
            for leave-one-source-out evaluation.
        use_depth: Whether to pass depth where a frame has it.
        jobs: The number of worker processes.
        scheduler: The address of a Dask scheduler, to use instead of local processes.
        warn: Called with the `depth_error` of each frame that has one.
    """

    def get_model_file(frame: LabelledFrame) -> str:
        return settings.get("model_file", "").replace("{source}", frame.source)

    load_inputs = partial(_load_inputs, use_depth)
    for model_file, group in groupby(frames, get_model_file):
        group_settings = {**settings, "model_file": model_file}
        for frame, proposals in propose_frames(group, load_inputs, group_settings, jobs, scheduler):
            if warn and not isinstance(proposals, Exception) and proposals.depth_error:
                warn(proposals.depth_error)
            result: FrameScore | Exception
            try:
                result = (
                    proposals if isinstance(proposals, Exception) else score_frame(proposals, frame.read_ground_truth())
                )
            except ValueError as error:
                result = error
            yield frame, result


def _load_inputs(use_depth: bool, frame: LabelledFrame) -> tuple[Any, ...]:
    return frame.read_inputs() if use_depth else (frame.rgb(),)
