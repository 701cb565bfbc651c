"""The training pipeline: reading, augmentation, feature extraction and fitting."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.config import Config
from ...core.learned.pixel_network import PixelNetwork
from ..datasets import LabelledFrame
from ..parallel import map_ordered
from .augmentation import augment_view
from .examples import Example
from .learned import train_learned
from .paper import measure_candidates, train_paper
from .sources import MAX_VIEWS_PER_FRAME, Progress, is_fully_labelled
from .views import View


class TrainingSet:
    """Examples that are computed once, so that models can be fitted with any one source held out.

    Args:
        frames: Unreadable ones are reported to `progress` and skipped.
        config: The configuration that the model will run with.
        partly_labelled: See `is_fully_labelled`.
        background_polygons: A result of `read_background_polygons`.
        views_per_source: The approximate number of augmented views of each source. Unused by preset "paper".
        pixel_network: None for preset "paper".
        progress: Advanced once per frame.
    """

    def __init__(
        self,
        frames: Sequence[LabelledFrame],
        config: Config,
        partly_labelled: Collection[str],
        background_polygons: Mapping[str, list[Array]],
        views_per_source: float,
        pixel_network: PixelNetwork | None,
        progress: Progress,
    ) -> None:
        self.config, self._pixel_network = config, pixel_network
        frame_counts = Counter(frame.source for frame in frames)

        def build_examples(index: int) -> list[Any] | Exception:
            frame = frames[index]
            polygons = background_polygons.get(f"{frame.source}/{frame.scene}/{frame.name}", [])
            try:
                view = View.from_frame(
                    frame, is_fully_labelled(frame, partly_labelled), polygons, config.working_pixels
                )
            except (ValueError, OSError) as error:
                return error
            if pixel_network is None:
                return [measure_candidates(view, config)]
            rng = np.random.default_rng([config.seed, index])
            view_count = min(max(round(views_per_source / frame_counts[frame.source]), 1), MAX_VIEWS_PER_FRAME)
            return [Example.from_view(augment_view(view, rng), config, pixel_network, rng) for _ in range(view_count)]

        self._examples: list[tuple[str, Any]] = []
        for frame, examples in zip(frames, map_ordered(build_examples, range(len(frames)), config.threads)):
            if isinstance(examples, Exception):
                progress.skip(examples)
            else:
                self._examples += [(frame.source, example) for example in examples]
                progress.advance()

    def fit_model(self, held_out_source: str | None, report: Callable[[str], None]) -> dict[str, Array]:
        """Fit the model of the configured preset.

        Args:
            held_out_source: The source to exclude, or None to use all.
            report: Called with a status line before each MLP is fitted.

        Returns:
            The arrays of a model file.

        Raises:
            ValueError: No frames remain, or they contain too few labelled objects.
        """
        examples = [example for source, example in self._examples if source != held_out_source]
        if not examples:
            raise ValueError(f"no frames remain for training without the source '{held_out_source}'")
        if self._pixel_network is None:
            return train_paper(examples, self.config)
        return train_learned(examples, self.config, self._pixel_network, report)
