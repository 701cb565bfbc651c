"""`Proposer.propose` over many frames."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .mapping import Item, map_loaded

if TYPE_CHECKING:
    from ...core.proposals import Proposals
    from ...core.proposer import Proposer


def propose_frames(
    items: Iterable[Item],
    load: Callable[[Item], Sequence[Any]],
    settings: Mapping[str, Any],
    jobs: int = 1,
    scheduler: str | None = None,
    fit_boxes: bool = False,
) -> Iterator[tuple[Item, "Proposals | Exception"]]:
    """Yield each item with its proposals, or with the ValueError or OSError that makes its frame invalid.

    Args:
        items: The frames, in any form.
        load: Returns the positional arguments of `Proposer.propose` for an item.
        settings: The keyword arguments of `Proposer`. Invalid ones raise ValueError.
        jobs: See `map_ordered`.
        scheduler: See `map_ordered`.
        fit_boxes: Compute and cache the objects' 3D boxes and the support plane on the worker.
    """
    worker = _Worker(get_worker_settings(settings, jobs, scheduler), fit_boxes)
    return map_loaded(worker.propose, items, load, jobs, scheduler)


def get_worker_settings(settings: Mapping[str, Any], jobs: int, scheduler: str | None) -> dict[str, Any]:
    """Set `threads` to 1 for parallel jobs: parallel frames use the cores better than threads within a frame."""
    return {**settings, "threads": 1} if jobs != 1 or scheduler else dict(settings)


@dataclass
class _Worker:
    """Threads share one `Proposer`. A Dask worker receives only the settings, and builds one per frame."""

    settings: dict[str, Any]
    fit_boxes: bool

    @cached_property
    def _proposer(self) -> "Proposer":
        from ...core.proposer import Proposer

        return Proposer(**self.settings)

    def propose(self, *arguments: Any) -> "Proposals | Exception":
        proposer = self._proposer  # outside the `try`: invalid settings must abort the run, not skip the frame
        try:
            proposals = proposer.propose(*arguments)
        except ValueError as error:
            return error
        if self.fit_boxes and proposals.frame.depth is not None:
            _ = proposals.support_plane, [proposals.box_3d(index) for index in proposals.objects]
        return proposals
