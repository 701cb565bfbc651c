"""The model of presets `default` and `accurate`: a ddCRP whose distances and likelihood come from a pixel network."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..config import Config
from ..frame import Frame
from ..geometry.frame_geometry import FrameGeometry
from ..images import resize_rgb
from ..mlp import Mlp
from ..ranking import ScoredCandidates
from ..sampler.segments import Segments
from ..superpixels.extraction import Superpixels
from ..threads import SINGLE_THREAD, ThreadPool
from ..timing import timed_stage
from .boundary_likelihood import SamplingParameters
from .cell_superpixels import label_pixels
from .consistency import compute_consistency_features
from .depth_cells import DepthCells
from .multiscale import EvaluatedSamples, MultiscaleGraph, MultiscaleModel, MultiscaleSamples
from .network_views import compute_views
from .pixel_network import PixelNetwork
from .prompts import LearnedPromptModel
from .regions import RegionGraph
from .scales import Scale, build_scale, sample_scales
from .superpixel_graph import build_superpixel_graph
from .weights import Weights

_PRESELECTION_FACTOR = 1.6  # with one view; more views give more near-duplicates


@dataclass(frozen=True)
class LearnedGraph(MultiscaleGraph[Scale]):
    view_scales: tuple[Scale, ...]  # the finest scale of each view; the first is `finest_scale`
    pixels_per_cell: tuple[float, float]

    def get_initial_scale(self, chain_index: int) -> Scale:
        """The chains take the views in turn, so that the posterior is a mixture over them."""
        return self.view_scales[chain_index % len(self.view_scales)]


class CellGrid(NamedTuple):
    """A frame on the pixel network's h x w grid of cells."""

    views: list[Array]  # each h x w x `channels.CHANNEL_COUNT`
    colours: Array  # h x w x 3 float32
    depth: DepthCells

    @classmethod
    def from_geometry(cls, geometry: FrameGeometry, network: PixelNetwork, config: Config) -> "CellGrid":
        frame = geometry.frame
        views = compute_views(frame.rgb, network, config)
        rows, columns = views[0].shape[:2]
        depth = DepthCells.from_geometry(geometry, (rows, columns))
        return cls(views, resize_rgb(frame.rgb, (columns, rows)).astype(np.float32), depth)

    def extract_superpixels(self, frame: Frame, config: Config, thread_pool: ThreadPool) -> Superpixels:
        """Return superpixels that follow the network's boundaries, and jumps in depth."""
        labels = label_pixels(
            frame, self.views[0], self.colours, self.depth.inverse_depth, config.superpixels, thread_pool
        )
        return Superpixels.from_labels(labels, np.empty((3, 0, 0), np.uint8), frame.ignore)


class FrameFeatures(NamedTuple):
    """What the model extracts from a frame before it applies any MLP."""

    view_regions: tuple[RegionGraph, ...]
    superpixels: Superpixels
    pixels_per_cell: tuple[float, float]
    has_depth: bool

    @classmethod
    def from_grid(cls, grid: CellGrid, superpixels: Superpixels, thread_pool: ThreadPool) -> "FrameFeatures":
        (height, width), (rows, columns) = superpixels.labels.shape, grid.colours.shape[:2]
        regions = thread_pool.map(
            lambda cells: build_superpixel_graph(cells, grid.colours, grid.depth, superpixels, thread_pool), grid.views
        )
        return cls(regions, superpixels, (width / columns, height / rows), grid.depth.has_depth)

    def build_graph(self, edge_mlp: Mlp, thread_pool: ThreadPool = SINGLE_THREAD) -> LearnedGraph:
        indices = np.arange(len(self.superpixels), dtype=np.uint16)
        scales = thread_pool.map(lambda regions: build_scale(regions, indices, edge_mlp), self.view_regions)
        return LearnedGraph(scales[0], self.superpixels.areas, self.has_depth, scales, self.pixels_per_cell)


class LearnedModel(MultiscaleModel[Scale]):
    """Implements `presets.Model`."""

    def __init__(self, config: Config, thread_pool: ThreadPool, weights: Weights) -> None:
        super().__init__(config, thread_pool, weights.region, weights.rescoring)
        self.weights, self.preselection_factor = weights, _PRESELECTION_FACTOR * config.network_views**0.5
        self.pair_network: Mlp | None = weights.pair

    @timed_stage("superpixels")
    def process_pixels(self, geometry: FrameGeometry) -> tuple[Superpixels, CellGrid]:
        """Run the network, and derive the superpixels from its output."""
        grid = CellGrid.from_geometry(geometry, self.weights.pixel_network, self.config)
        return grid.extract_superpixels(geometry.frame, self.config, self.thread_pool), grid

    @timed_stage("features")
    def build_graph(self, frame: Frame, superpixels: Superpixels, network_output: CellGrid) -> LearnedGraph:
        """Return the superpixel graph with its edge logits."""
        return FrameFeatures.from_grid(network_output, superpixels, self.thread_pool).build_graph(
            self.weights.edge, self.thread_pool
        )

    def sample_scales(
        self,
        scale: Scale,
        biases: Array,
        parameters: SamplingParameters,
        area_range: tuple[float, float],
        rng_state: Array,
    ) -> MultiscaleSamples:
        return sample_scales(scale, biases, parameters, self.weights.edge, area_range, rng_state)

    def preselect_candidates(self, samples: EvaluatedSamples, candidates: Segments) -> tuple[Segments, Array]:
        candidates, features = super().preselect_candidates(samples, candidates)
        graph = samples.graph
        consistency = np.mean(
            [
                compute_consistency_features(candidates, scale.descriptors, graph.superpixel_areas, self.thread_pool)
                for scale in graph.view_scales
            ],
            axis=0,
        )
        return candidates, np.concatenate([features, consistency], axis=1)

    def build_prompt_model(
        self, superpixels: Superpixels, samples: EvaluatedSamples, scored: ScoredCandidates
    ) -> LearnedPromptModel:
        graph, weights = samples.graph, self.weights
        return LearnedPromptModel(
            superpixels, graph.finest_scale, graph.pixels_per_cell, samples.partitions, scored.segments,
            scored.scores, scored.priorities % 1, weights.point, weights.box, weights.split,
        )  # fmt: skip
