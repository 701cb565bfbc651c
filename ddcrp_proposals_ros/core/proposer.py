"""The algorithm: superpixels, graph, posterior samples, candidates, ranking."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array
from .config import Config
from .filters import apply_filters
from .frame import Frame
from .geometry.camera import CameraModel
from .geometry.frame_geometry import FrameGeometry
from .presets import load_model
from .proposals import Proposals
from .ranking import rank_candidates
from .sampler.segments import collect_segments
from .threads import ThreadPool, limit_opencv_threads
from .timing import record_stage_durations


class Proposer:
    """Computes object proposals. It keeps no state between frames.

    Args:
        preset: "default", "paper" or "accurate".
        **settings: Any field of `Config`.

    Raises:
        ValueError: A setting is invalid, or the model file cannot be loaded.
    """

    def __init__(self, preset: str = "default", **settings: Any) -> None:
        self.config = Config.from_settings(preset=preset, **settings)
        limit_opencv_threads(self.config.threads)
        self.thread_pool = ThreadPool(self.config.threads)
        self.model = load_model(self.config, self.thread_pool)

    def propose(
        self,
        rgb: Array,
        depth: Array | None = None,
        intrinsics: CameraModel | Sequence[float] | None = None,
        ignore: Array | None = None,
        up: ArrayLike | None = None,
    ) -> Proposals:
        """Return the object proposals of one frame, sorted by descending score.

        Args:
            rgb: H x W x 3 uint8, or uint16 with 10 to 16 significant bits.
            depth: Registered to `rgb`, at any resolution, in integer millimetres or float metres.
            intrinsics: (fx, fy, cx, cy) of `rgb` in pixels, or a `CameraModel`. Required with `depth`.
            ignore: Aligned with `rgb`. No proposal contains a pixel where it is non-zero.
            up: The direction against gravity in the optical frame, if known. Planes and boxes align with it.

        Returns:
            If the calibration or the depth values are implausible, proposals from colour alone, without 3D output
            and with the cause in `depth_error`.

        Raises:
            ValueError: An argument has the wrong shape or dtype.
        """
        config, model = self.config, self.model
        with record_stage_durations() as timings:
            frame = Frame.from_arrays(rgb, depth, intrinsics, ignore, config.working_pixels, up)
            geometry = FrameGeometry(frame)
            superpixels, network_output = model.process_pixels(geometry)
            graph = model.build_graph(frame, superpixels, network_output)
            samples = model.sample_partitions(graph)
            candidates = collect_segments(samples.partitions, superpixels.areas, config, superpixels.ignored_label)
            scored = model.score_candidates(samples, candidates)
            ranked = rank_candidates(scored, superpixels.areas, config)
            prompt_model = model.build_prompt_model(superpixels, samples, scored)
            proposals = Proposals.from_candidates(
                ranked, samples.partitions, superpixels, prompt_model, geometry, model.pair_network, timings
            )
            return apply_filters(proposals, config)

    def warm_up(self, use_depth: bool = True) -> None:
        """Compile or load the kernels now, so that the first frame is as fast as later ones.

        Args:
            use_depth: Whether to include the kernels that only frames with depth need.
        """
        rgb, depth = np.full((96, 128, 3), 200, np.uint8), np.full((96, 128), 1.0)
        rgb[32:56, 48:80], depth[32:56, 48:80] = (200, 30, 30), 0.9
        geometry = self.propose(rgb, depth if use_depth else None, (120, 120, 64, 48)).geometry
        mask = geometry.frame.rgb[..., 1] < 100
        geometry.compute_box(mask)
        geometry.compute_occlusion(mask)
