"""Training of the MLPs of `default` and `accurate`. Each learns from the actual output of those before it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ...core.arrays import Array
from ...core.config import Config
from ...core.learned.features import compute_descriptors, compute_edge_features, find_distant_edges
from ...core.learned.model import FrameFeatures, LearnedModel
from ...core.learned.multiscale import EvaluatedSamples
from ...core.learned.pixel_network import PixelNetwork
from ...core.learned.regions import RegionGraph, merge_regions
from ...core.learned.rescoring import IOU_THRESHOLDS
from ...core.learned.weights import MLP_SIZES, Weights
from ...core.mlp import Mlp
from ...core.ranking import rank_candidates
from ...core.sampler.segments import Segments, collect_segments
from ...core.threads import SINGLE_THREAD
from ...core.uncertainty import PosteriorSummary
from ..parallel import map_ordered
from .examples import Example
from .fitting import Rows, fit_layers
from .overlaps import BACKGROUND_COLUMN, FIRST_OBJECT_COLUMN, IGNORED_COLUMN

NamedRows = Iterator[tuple[str, Rows]]  # the name of an MLP, and training rows for it
RowCollector = Callable[[LearnedModel, Example, np.random.Generator], NamedRows]

_HIDDEN_SIZES = {"edge": (48, 32), "region": (64, 32), "rescoring": (48, 32), "pair": (16, 16)}
_DEFAULT_HIDDEN_SIZES = 32, 32
_EPOCH_COUNT = 10
_BACKGROUND_EDGE_FRACTION = 0.2  # edges inside the background would outnumber all others
_DISTANT_EDGE_WEIGHT = 3  # they are rare
_TYPICAL_OBJECT_AREA = 3000  # pixels
_FINEST_EDGE_ROWS, _EDGE_ROWS_PER_SAMPLE = 100, 35
_REGION_ROWS, _RESCORING_ROWS, _PAIR_ROWS, _ROWS_PER_PROMPT = 300, 100, 100, 60
_MAX_RELATIVE_AREA = 4  # a prompt gets all of its rows if its superpixels cover this multiple of the object
_PAIR_SPREAD, _BACKGROUND_PAIR_WEIGHT = 0.06, 0.02


def train_learned(
    examples: Sequence[Example], config: Config, pixel_network: PixelNetwork, report: Callable[[str], None]
) -> dict[str, Array]:
    """Return the arrays of a model file. `pixel_network` is the network that produced the examples."""
    arrays = dict(pixel_network.get_arrays())
    mlps: dict[str, Any] = dict.fromkeys(MLP_SIZES)

    def run_stage(collect_rows: RowCollector, step: int = 1, **settings: int) -> None:
        weights = Weights(pixel_network, **mlps)  # a stage never evaluates an MLP that is still None

        def collect_example(index: int) -> list[tuple[str, Rows]]:
            model = LearnedModel(replace(config, seed=index, **settings), SINGLE_THREAD, weights)  # type: ignore[arg-type]
            return list(collect_rows(model, examples[index], np.random.default_rng([config.seed, index, len(arrays)])))

        rows_by_name: dict[str, list[Rows]] = {}
        for named_rows in map_ordered(collect_example, range(0, len(examples), step), config.threads):
            for name, rows in named_rows:
                rows_by_name.setdefault(name, []).append(rows)
        for name, all_rows in rows_by_name.items():
            report(f"fitting the {name} MLP to {sum(len(targets) for _, targets in all_rows)} rows")
            layers = fit_layers(all_rows, _HIDDEN_SIZES.get(name, _DEFAULT_HIDDEN_SIZES), _EPOCH_COUNT, config.seed)
            mlps[name] = Mlp.from_layers(layers, *MLP_SIZES[name])
            arrays.update({f"{name}_{index}": layer for index, layer in enumerate(layers)})

    if not any(example.prompts for example in examples):
        raise ValueError("the frames contain too few labelled objects to train on")
    run_stage(_collect_finest_edge_rows)
    run_stage(_collect_edge_rows, step=3, chains=1, branches=1)
    run_stage(_collect_edge_rows, chains=1, branches=1)
    run_stage(_collect_region_rows, chains=1, branches=1)
    run_stage(_collect_rescoring_rows)
    run_stage(_collect_posterior_rows)
    return arrays


def _sample_indices(probabilities: Array, rng: np.random.Generator) -> Array:
    """Return each index with its own probability."""
    return np.flatnonzero(rng.random(len(probabilities)) < probabilities)


def _select_view(example: Example, rng: np.random.Generator) -> FrameFeatures:
    """Return the example's features with one random view of the network."""
    view_regions = example.features.view_regions
    return example.features._replace(view_regions=(view_regions[rng.integers(len(view_regions))],))


def _sample_edge_rows(regions: RegionGraph, counts: Array, row_count: int, rng: np.random.Generator) -> Rows:
    """A region takes the label of most of its pixels. An edge between two unlabelled regions has no target."""
    descriptors = compute_descriptors(regions)
    edges = find_distant_edges(regions, descriptors)
    low, high = np.sort(counts.argmax(axis=1)[edges], axis=1).T
    weights = np.where(
        high >= FIRST_OBJECT_COLUMN, low != IGNORED_COLUMN, _BACKGROUND_EDGE_FRACTION * (low == BACKGROUND_COLUMN)
    )
    # Recall counts objects, not edges, so the few edges of a small object weigh more.
    areas = counts.sum(axis=0)
    areas[:FIRST_OBJECT_COLUMN] = _TYPICAL_OBJECT_AREA
    weights *= np.sqrt(
        _TYPICAL_OBJECT_AREA / np.minimum(areas[np.where(low >= FIRST_OBJECT_COLUMN, low, high)], areas[high])
    )
    weights[len(regions.edges) :] *= _DISTANT_EDGE_WEIGHT
    indices = _sample_indices(weights * min(1, row_count / (weights.sum() + 1e-9)), rng)
    return compute_edge_features(regions, descriptors, edges)[indices], (low == high)[indices, None]


def _collect_finest_edge_rows(model: LearnedModel, example: Example, rng: np.random.Generator) -> NamedRows:
    (regions,) = _select_view(example, rng).view_regions
    yield "edge", _sample_edge_rows(regions, example.overlaps.counts.toarray(), _FINEST_EDGE_ROWS, rng)


def _collect_edge_rows(model: LearnedModel, example: Example, rng: np.random.Generator) -> NamedRows:
    yield from _collect_finest_edge_rows(model, example, rng)
    graph = _select_view(example, rng).build_graph(model.weights.edge)
    for samples, _ in model.sample_chain(graph, 0):
        for partition in samples.partitions:
            regions = merge_regions(graph.finest_scale.regions, partition)
            yield (
                "edge",
                _sample_edge_rows(regions, example.overlaps.count_regions(partition), _EDGE_ROWS_PER_SAMPLE, rng),
            )


def _collect_region_rows(model: LearnedModel, example: Example, rng: np.random.Generator) -> NamedRows:
    for samples, _ in model.sample_chain(_select_view(example, rng).build_graph(model.weights.edge), 0):
        counts = [example.overlaps.count_regions(partition) for partition in samples.partitions]
        starts = np.cumsum([0, *map(len, counts)])
        rows = starts[samples.locations[:, 0]] + samples.locations[:, 1]
        iou, is_labelled = example.overlaps.compute_best_iou(np.concatenate(counts)[rows], rng)
        negative_probability = min(0.5, _REGION_ROWS / 2 / (is_labelled.sum() + 1))
        indices = _sample_indices(is_labelled * np.where(iou > 0.25, 1, negative_probability), rng)
        yield "region", (samples.features[indices], iou[indices, None] >= IOU_THRESHOLDS)


def _collect_rescoring_rows(model: LearnedModel, example: Example, rng: np.random.Generator) -> NamedRows:
    candidates, features = model.preselect_candidates(*_sample_candidates(model, example))
    iou, is_labelled = example.overlaps.compute_best_iou(example.overlaps.count_segments(candidates), rng)
    # The sampling probability depends on the rank and not on the target, which keeps the scores calibrated.
    indices = _sample_indices(is_labelled * _RESCORING_ROWS / (_RESCORING_ROWS + np.arange(len(iou))), rng)
    yield "rescoring", (features[indices], iou[indices, None] >= IOU_THRESHOLDS)


def _collect_posterior_rows(model: LearnedModel, example: Example, rng: np.random.Generator) -> NamedRows:
    """Yield the rows of the MLPs that answer queries about the scored posterior."""
    samples, candidates = _sample_candidates(model, example)
    scored, overlaps, superpixels = (
        model.score_candidates(samples, candidates),
        example.overlaps,
        example.features.superpixels,
    )
    prompt_model, areas = model.build_prompt_model(superpixels, samples, scored), superpixels.areas
    ranked = rank_candidates(scored, areas, model.config)
    membership, counts = ranked.segments.compute_membership(len(areas)), overlaps.counts.toarray()
    posterior = PosteriorSummary(samples.partitions, membership, ranked.scores, ranked.is_object, None)
    yield "pair", _sample_pair_rows(posterior, example, counts.argmax(axis=1), rng)

    is_merged, is_labelled = overlaps.find_merged(membership @ counts)
    indices = _sample_indices(is_labelled * (ranked.scores + 0.1), rng)
    yield "split", (prompt_model.compute_split_features(membership[indices]), is_merged[indices, None])

    for prompt in example.prompts:
        object_overlaps = counts[:, prompt.column]
        indices, features = prompt_model.compute_point_features(prompt.superpixel)
        yield (
            "point",
            _sample_pixel_rows(features, areas[indices], object_overlaps[indices], object_overlaps.sum(), rng),
        )
        features = prompt_model.compute_box_features(prompt.pieces)
        yield (
            "box",
            _sample_pixel_rows(features, prompt.pieces.areas, prompt.piece_overlaps, object_overlaps.sum(), rng),
        )


def _sample_pixel_rows(
    features: Array, areas: Array, overlaps: Array, object_area: float, rng: np.random.Generator
) -> Rows:
    """Sample pixels of regions, at a density that is relative to the object's area, as IoU is."""
    weights = areas / max(areas.sum(), _MAX_RELATIVE_AREA * object_area)
    rows = np.repeat(np.arange(len(areas)), rng.poisson(_ROWS_PER_PROMPT * weights))
    return features[rows], (rng.random(len(rows)) * areas[rows] < overlaps[rows])[:, None]


def _sample_pair_rows(posterior: PosteriorSummary, example: Example, labels: Array, rng: np.random.Generator) -> Rows:
    """Sample pairs about a gripper's width apart. Most start on an object, as a planner's queries do."""
    superpixels = example.features.superpixels
    weights = superpixels.areas * np.where(labels >= FIRST_OBJECT_COLUMN, 1, _BACKGROUND_PAIR_WEIGHT)
    first = rng.choice(len(labels), _PAIR_ROWS, p=weights / weights.sum())
    centroids = superpixels.moments[:, 1:3] / superpixels.areas[:, None] / np.sqrt(superpixels.labels.size)
    second = KDTree(centroids).query(centroids[first] + rng.normal(0, _PAIR_SPREAD, (_PAIR_ROWS, 2)))[1]
    low, high = np.sort([labels[first], labels[second]], axis=0)
    is_object = np.isin(high, example.overlaps.get_object_columns())
    is_labelled = (low != IGNORED_COLUMN) & (is_object | (high == BACKGROUND_COLUMN))
    features = posterior.compute_pair_features(first[is_labelled], second[is_labelled])
    return features, ((low == high) & is_object)[is_labelled, None]


def _sample_candidates(model: LearnedModel, example: Example) -> tuple[EvaluatedSamples, Segments]:
    samples = model.sample_partitions(example.features.build_graph(model.weights.edge))
    return samples, collect_segments(samples.partitions, example.features.superpixels.areas, model.config)
