"""Multiscale sampling and two-stage scoring, shared by the learned models of every format."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from ..arrays import Array
from ..config import Config
from ..mlp import Mlp, predict_logits, sigmoid
from ..ranking import ScoredCandidates, argsort_descending, suppress_segments
from ..sampler.rng import create_rng_state
from ..sampler.segments import Segments
from ..threads import ThreadPool
from ..timing import timed_stage
from .boundary_likelihood import SamplingParameters
from .rescoring import compute_quality, compute_rescoring_features

ScaleType = TypeVar("ScaleType")

_SHARED_SCALE_FRACTION = 0.15  # of the scales, which a chain samples before it branches
_MIN_PRESELECTED_PROPOSALS = 200
_AREA_TOLERANCE = 1.001  # `collect_segments` applies the exact area limits later


@dataclass(frozen=True)
class MultiscaleGraph(Generic[ScaleType]):
    finest_scale: ScaleType
    superpixel_areas: Array
    has_depth: bool

    def get_initial_scale(self, chain_index: int) -> ScaleType:
        return self.finest_scale


class MultiscaleSamples(NamedTuple):
    """K samples and their M candidates. Features come from the coarsest sample that contains the candidate."""

    last_scale: Any  # the model's `ScaleType`
    partitions: Array  # K x S uint16 table indices
    features: Array  # M x F float32
    hashes: Array  # M uint64, as in `Segments`
    locations: Array  # M x 2: the sample index, and the table index in that sample


class EvaluatedSamples(NamedTuple):
    partitions: Array  # K x S uint16 table indices
    hashes: Array  # with the next two: one row per evaluation of a candidate
    logits: Array
    branch_counts: Array  # the number of branches that share the evaluation
    graph: Any  # the model's `MultiscaleGraph`


class MultiscaleModel(ABC, Generic[ScaleType]):
    """Implements the sampling and scoring stages of `presets.Model`."""

    preselection_factor: float  # candidates rescored per returned proposal, with up to four branches

    def __init__(self, config: Config, thread_pool: ThreadPool, region_mlp: Mlp, rescoring_mlp: Mlp) -> None:
        self.config, self.thread_pool = config, thread_pool
        self.region_mlp, self.rescoring_mlp = region_mlp, rescoring_mlp

    @abstractmethod
    def sample_scales(
        self,
        scale: ScaleType,
        biases: Array,
        parameters: SamplingParameters,
        area_range: tuple[float, float],
        rng_state: Array,
    ) -> MultiscaleSamples:
        """Draw one sample per bias, starting at `scale`. `area_range` limits candidates, as fractions of the image."""

    @timed_stage("sampling")
    def sample_partitions(self, graph: MultiscaleGraph[ScaleType]) -> EvaluatedSamples:
        """Run the chains, and evaluate the region MLP on each table that they visit."""

        def sample_and_evaluate(chain_index: int) -> list[tuple[Array, ...]]:
            return [
                (
                    samples.partitions,
                    samples.hashes,
                    predict_logits(self.region_mlp, samples.features),
                    np.full(len(samples.hashes), branch_count),
                )
                for samples, branch_count in self.sample_chain(graph, chain_index)
            ]

        rows = (row for chain in self.thread_pool.map(sample_and_evaluate, range(self.config.chains)) for row in chain)
        partitions, hashes, logits, branch_counts = map(np.concatenate, zip(*rows))
        return EvaluatedSamples(partitions, hashes, logits, branch_counts, graph)

    @timed_stage("scoring")
    def score_candidates(self, samples: EvaluatedSamples, candidates: Segments) -> ScoredCandidates:
        """Rescore the best candidates, given the candidates that overlap them."""
        preselected, features = self.preselect_candidates(samples, candidates)
        logits = predict_logits(self.rescoring_mlp, features)
        scores, priorities = sigmoid(logits[:, 0].astype(float)), compute_quality(logits)
        # Disjoint objects take priority. Otherwise a variant that overlaps a neighbouring object could suppress one.
        order = argsort_descending(priorities)
        order = order[scores[order] >= self.config.object_score]
        priorities[suppress_segments(preselected, order, samples.graph.superpixel_areas, 0.0)] += 1
        return ScoredCandidates(preselected, scores, priorities)

    def sample_chain(
        self, graph: MultiscaleGraph[ScaleType], chain_index: int
    ) -> Iterator[tuple[MultiscaleSamples, int]]:
        """Yield a chain's shared scales and then each branch, with the number of branches that each represents."""
        config, rng_state = self.config, create_rng_state(self.config.seed, chain_index)
        parameters = SamplingParameters(math.exp(config.log_alpha), config.beta, config.burn_in + 1)
        area_range = config.min_area / _AREA_TOLERANCE, config.max_area * _AREA_TOLERANCE
        first_bias = config.first_bias + config.depth_bias * graph.has_depth
        biases = np.linspace(first_bias, config.last_bias, config.scales)
        shared_count = math.ceil(_SHARED_SCALE_FRACTION * config.scales)
        arguments = parameters, area_range, rng_state
        shared = self.sample_scales(graph.get_initial_scale(chain_index), biases[:shared_count], *arguments)
        yield shared, config.branches
        for _ in range(config.branches):
            yield self.sample_scales(shared.last_scale, biases[shared_count:], *arguments), 1

    def preselect_candidates(self, samples: EvaluatedSamples, candidates: Segments) -> tuple[Segments, Array]:
        """Return the candidates with the highest mean region logits, and their rescoring features."""
        indices = np.searchsorted(candidates.hashes, samples.hashes)
        weights = samples.branch_counts * (np.append(candidates.hashes, np.uint64(0))[indices] == samples.hashes)

        def sum_by_candidate(values: Array) -> Array:
            return np.bincount(indices, values, len(candidates) + 1)[:-1]

        counts = sum_by_candidate(weights)
        logits = np.column_stack([sum_by_candidate(weights * column) / counts for column in samples.logits.T])
        logits = logits.astype(np.float32)
        branch_count = self.config.chains * self.config.branches
        proposal_count = max(self.config.max_proposals, _MIN_PRESELECTED_PROPOSALS)
        max_count = int(self.preselection_factor * proposal_count * math.sqrt(max(1, branch_count / 4)))
        best = argsort_descending(logits[:, 0] + logits[:, 2])[:max_count]
        agreement = np.minimum(counts[best] / branch_count, 1)
        return candidates[best], compute_rescoring_features(
            candidates[best], logits[best], agreement, samples.graph.superpixel_areas, self.thread_pool
        )
