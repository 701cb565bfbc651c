"""The `paper` model: histogram distances as the link prior, a Gaussian colour likelihood, and shape-based scores."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..config import Config
from ..frame import Frame
from ..geometry.frame_geometry import FrameGeometry
from ..mlp import Mlp
from ..ranking import ScoredCandidates
from ..sample_prompts import SamplePromptModel
from ..sampler.gibbs import create_chain
from ..sampler.prior import LinkPrior, build_link_prior
from ..sampler.rng import create_rng_state
from ..sampler.segments import Segments, find_distinct_segments
from ..superpixels.extraction import Superpixels, extract_superpixels
from ..threads import ThreadPool
from ..timing import timed_stage
from .appearance import compute_appearance, compute_distances
from .gaussian import advance_gaussian_chain, create_gaussian_likelihood
from .gestalt import MEASURE_NAMES, Contours, build_contours, compute_gestalt_measures
from .regression import SupportVectorRegressor

_SCORING_BATCH_COUNT = 2
_EARLY_SAMPLE_FRACTION = 0.6  # measuring their segments takes about as long as drawing the other samples


class PaperGraph(NamedTuple):
    superpixels: Superpixels
    prior: LinkPrior
    colours: Array  # S x 3 mean RGB


class PaperSamples(NamedTuple):
    partitions: Array  # K x S uint16 table indices
    superpixels: Superpixels
    contours: Contours
    early_hashes: Array  # sorted: the segments of each chain's first samples
    early_measures: Array  # their Gestalt measures


class PaperModel:
    """Implements `presets.Model` for `preset="paper"`."""

    def __init__(self, config: Config, thread_pool: ThreadPool, regressor: SupportVectorRegressor) -> None:
        self.config, self.thread_pool, self.regressor = config, thread_pool, regressor
        self.pair_network: Mlp | None = None

    @timed_stage("superpixels")
    def process_pixels(self, geometry: FrameGeometry) -> tuple[Superpixels, None]:
        """Return SLIC superpixels. This model has no pixel network."""
        return extract_superpixels(geometry.frame, self.config, self.thread_pool), None

    @timed_stage("features")
    def build_graph(self, frame: Frame, superpixels: Superpixels, network_output: None = None) -> PaperGraph:
        """Return the link prior and the superpixels' mean colours. Depth is not used."""
        config = self.config
        (colours, histograms), boundaries = self.thread_pool.run(
            partial(compute_appearance, frame.rgb, superpixels.labels, superpixels.areas, config.histogram_bins),
            superpixels.find_boundaries,
        )
        weights = config.intensity_weight, config.red_green_weight, config.blue_yellow_weight
        decay = np.exp(-compute_distances(histograms, boundaries.edges, weights) / config.a)
        prior = build_link_prior(len(superpixels), boundaries.edges, decay, math.exp(config.log_alpha))
        return PaperGraph(superpixels, prior, colours)

    @timed_stage("sampling")
    def sample_partitions(self, graph: PaperGraph) -> PaperSamples:
        """Run the chains. A chain is sequential, so another thread meanwhile starts on the Gestalt measures."""
        config, superpixels = self.config, graph.superpixels
        partitions = np.empty((config.chains, config.samples, len(superpixels)), np.uint16)
        early_count = math.ceil(_EARLY_SAMPLE_FRACTION * config.samples)
        early_samples, late_samples = partitions[:, :early_count], partitions[:, early_count:]
        chains = [self._start_chain(graph, chain_index) for chain_index in range(config.chains)]

        def advance_chains(burn_in: int, samples: Array) -> None:
            self.thread_pool.map(lambda index: chains[index](burn_in, samples[index]), range(config.chains))

        def measure_early_segments() -> tuple[Array, Array]:
            segments = find_distinct_segments(
                np.concatenate(early_samples), superpixels.areas, config, superpixels.ignored_label
            )
            return segments.hashes, compute_gestalt_measures(segments, superpixels, contours)

        _, contours = self.thread_pool.run(
            partial(advance_chains, config.burn_in, early_samples), partial(build_contours, superpixels)
        )
        _, (hashes, measures) = self.thread_pool.run(partial(advance_chains, 0, late_samples), measure_early_segments)
        return PaperSamples(partitions.reshape(-1, len(superpixels)), superpixels, contours, hashes, measures)

    def build_prompt_model(
        self, superpixels: Superpixels, samples: PaperSamples, scored: ScoredCandidates
    ) -> SamplePromptModel:
        return SamplePromptModel(superpixels, samples.partitions, scored, scores_are_probabilities=False)

    @timed_stage("scoring")
    def score_candidates(self, samples: PaperSamples, candidates: Segments) -> ScoredCandidates:
        """Score each candidate by s(o), or by P(o) s(o) if `ranking` is "weighted"."""

        def score_batch(indices: Array) -> Array:
            batch, measures = candidates[indices], np.empty((len(indices), len(MEASURE_NAMES)))
            rows = np.searchsorted(samples.early_hashes, batch.hashes)
            is_early = np.append(samples.early_hashes, np.uint64(0))[rows] == batch.hashes
            measures[is_early] = samples.early_measures[rows[is_early]]
            measures[~is_early] = compute_gestalt_measures(batch[~is_early], samples.superpixels, samples.contours)
            return self.regressor.predict(measures)

        batches = np.array_split(np.arange(len(candidates)), _SCORING_BATCH_COUNT)
        scores = np.concatenate(self.thread_pool.map(score_batch, batches))
        if self.config.ranking == "weighted":
            scores *= candidates.likelihoods
        return ScoredCandidates(candidates, scores, scores)

    def _start_chain(self, graph: PaperGraph, chain_index: int) -> Callable[[int, Array], None]:
        """Return `advance(burn_in, samples)` for a new chain."""
        config = self.config
        likelihood = create_gaussian_likelihood(graph.colours, config.m0, config.kappa0, config.s0, config.nu0)
        chain = create_chain(len(graph.colours), create_rng_state(config.seed, chain_index))
        return partial(advance_gaussian_chain, chain, graph.prior, likelihood)
