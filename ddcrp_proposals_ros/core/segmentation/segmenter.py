"""The segmentation pipeline: superpixels, histograms, link prior, sampling, consensus."""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import coo_matrix

from ..arrays import Array
from ..config import Config
from ..frame import Frame
from ..geometry.frame_geometry import FrameGeometry
from ..presets import load_model
from ..sampler.rng import create_rng_state
from ..superpixels.extraction import Superpixels, extract_superpixels
from ..threads import SINGLE_THREAD, ThreadPool, limit_opencv_threads
from ..uncertainty import compute_coassignment
from .config import SegmentationConfig
from .hierarchy import RegionLikelihood, sample_regions
from .histograms import Histograms
from .multinomial import Observations, TableLikelihood, sample_tables
from .priors import WindowLinks, find_window_links, sample_prior_regions, sample_prior_tables
from .result import Segmentations

_SLIC_BLUR = 0.7  # pixels
_MIN_LINK_PROBABILITY = 0.01  # keeps a link possible across a boundary that no sample merges


def segment(
    rgb: Array, model: str = "rddcrp", window: int = 1, links: str = "window", seed: int = 0, **settings: Any
) -> Array:
    """Segment an image with a spatial ddCRP (Ghosh et al. 2011). The result does not depend on the thread count.

    Args:
        rgb: H x W x 3 uint8.
        model: "ddcrp", or the hierarchical "rddcrp".
        window: The maximum length of a link, in hops between superpixels.
        links: "window" for uniform link weights, or "learned" for those of the boundary model.
        seed: Seed of the sampler.
        settings: Other fields of `SegmentationConfig`.

    Returns:
        H x W int32 region labels, from 0 in order of descending area.

    Raises:
        ValueError: If the image or a setting is invalid.
    """
    return sample_segmentations(rgb, model=model, window=window, links=links, seed=seed, **settings).labels


def sample_segmentations(rgb: Array, **settings: Any) -> Segmentations:
    """Return `chains` x `samples` posterior samples. The arguments and exceptions are those of `segment`."""
    config = SegmentationConfig.from_settings(**settings)
    limit_opencv_threads(config.threads)
    thread_pool = ThreadPool(config.threads)
    frame, superpixels = prepare_superpixels(rgb, config)
    histograms, links = thread_pool.run(
        partial(Histograms, frame.rgb, superpixels.labels, len(superpixels)),
        partial(_build_links, frame, superpixels, config),
    )
    chains = thread_pool.map(partial(_sample_chain, links, histograms, superpixels.boxes, config), range(config.chains))
    return _build_result(np.concatenate(chains), frame, superpixels, config)


def sample_prior(rgb: Array, **settings: Any) -> Segmentations:
    """Return `chains` x `samples` independent prior samples. The arguments and exceptions are those of `segment`.

    Here `log_gamma` defaults to 0. The tuned value compensates for the likelihood, and alone would group no tables.
    """
    config = SegmentationConfig.from_settings(**settings)
    frame, superpixels = prepare_superpixels(rgb, config)
    prior = _build_links(frame, superpixels, config).build_prior(np.arange(len(superpixels)))
    rng = np.random.default_rng(config.seed)
    samples = [sample_prior_tables(prior, rng) for _ in range(config.chains * config.samples)]
    if config.model == "rddcrp":
        samples = [sample_prior_regions(tables, settings.get("log_gamma") or 0.0, rng) for tables in samples]
    return _build_result(np.array(samples, np.uint16), frame, superpixels, config)


def prepare_superpixels(rgb: Array, config: SegmentationConfig) -> tuple[Frame, Superpixels]:
    """Validate an H x W x 3 uint8 image, and return it at the working resolution with its superpixels."""
    slic_config = Config.from_settings(
        preset="paper", superpixels=config.superpixels, compactness=config.compactness, blur=_SLIC_BLUR
    )
    frame = Frame.from_arrays(rgb, working_pixels=slic_config.working_pixels)
    return frame, extract_superpixels(frame, slic_config)


def _build_links(frame: Frame, superpixels: Superpixels, config: SegmentationConfig) -> WindowLinks:
    edges, costs = superpixels.find_boundaries().edges, None
    if config.links == "learned":
        # Coassignment over all scales predicts boundaries better than the edge logits of the finest scale.
        coassignment = compute_coassignment(_sample_learned_partitions(frame, superpixels, config.seed), *edges.T)
        costs = -config.link_sharpness * np.log(np.maximum(coassignment, _MIN_LINK_PROBABILITY))
    return find_window_links(len(superpixels), edges, config.window, math.exp(config.log_alpha), costs)


def _sample_learned_partitions(frame: Frame, superpixels: Superpixels, seed: int) -> Array:
    """Return the `default` model's K x S samples. It has its own superpixels, which are matched by largest overlap."""
    model = load_model(Config.from_settings(seed=seed), SINGLE_THREAD)
    model_superpixels, network_output = model.process_pixels(FrameGeometry(frame))
    graph = model.build_graph(frame, model_superpixels, network_output)
    label_pairs = superpixels.labels.ravel(), model_superpixels.labels.ravel()
    overlaps = coo_matrix((np.ones(superpixels.labels.size, np.int32), label_pairs)).tocsr()
    return model.sample_partitions(graph).partitions[:, np.asarray(overlaps.argmax(axis=1)).ravel()]


def _sample_chain(
    links: WindowLinks, histograms: Histograms, boxes: Array, config: SegmentationConfig, chain_index: int
) -> Array:
    order = _compute_sweep_order(boxes, chain_index)
    positions = np.argsort(order)
    counts = histograms.count_colours(chain_index)[order], histograms.texton_counts[order]
    observations = Observations.from_histograms(counts, config.concentration, config.likelihood_power)
    tables = TableLikelihood.from_observations(observations)
    prior, rng_state = links.build_prior(positions), create_rng_state(config.seed, chain_index)
    if config.model == "ddcrp":
        return sample_tables(prior, tables, config.burn_in, config.samples, rng_state)[:, positions]
    regions = RegionLikelihood.from_tables(tables, config.likelihood_power * config.log_gamma)
    return sample_regions(prior, regions, config.burn_in, config.samples, rng_state)[1][:, positions]


def _compute_sweep_order(boxes: Array, chain_index: int) -> Array:
    """Return a raster order from one of the four corners. Alternating them cancels the bias of the sweep direction."""
    left, top, right, bottom = boxes.T
    return np.lexsort((-right if chain_index % 2 else left, -bottom if chain_index // 2 % 2 else top))


def _build_result(samples: Array, frame: Frame, superpixels: Superpixels, config: SegmentationConfig) -> Segmentations:
    is_connected = config.model == "ddcrp" and config.window <= 1
    return Segmentations(samples, superpixels.labels, frame.input_shape, is_connected)
