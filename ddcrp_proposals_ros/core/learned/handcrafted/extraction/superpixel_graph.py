"""The region graph of a frame's superpixels, with colour and depth statistics."""

from functools import partial

import numpy as np

from ....arrays import Array
from ....frame import Frame
from ....sampler.segments import hash_superpixels
from ....superpixels.boundaries import Boundaries
from ....superpixels.extraction import Superpixels
from ....threads import ThreadPool
from .. import columns as col
from ..geometry.patches import SurfacePatches, fit_surface_patches
from ..geometry.planes import Plane, detect_planes
from ..regions import RegionGraph
from .boundary_logits import add_boundary_logits
from .colour import compute_region_sums
from .depth import add_depth_sums
from .embeddings import prepend_embeddings
from .gradients import compute_edge_sums
from .pixel_network import NetworkOutput


def build_superpixel_graph(
    frame: Frame,
    superpixels: Superpixels,
    network_output: NetworkOutput | None,
    thread_pool: ThreadPool,
) -> RegionGraph:
    """Return the graph without backbone embeddings, and before the edge MLP is applied."""
    lab = superpixels.lab
    sum_count = col.COLOUR_SUM_COUNT if frame.depth is None else col.DEPTH_SUM_COUNT
    edge_sum_count = col.COLOUR_EDGE_SUM_COUNT if frame.depth is None else col.DEPTH_EDGE_SUM_COUNT

    def extract_edges() -> tuple[Boundaries, Array]:
        boundaries = superpixels.find_boundaries()
        edge_sums = compute_edge_sums(lab, boundaries, edge_sum_count)
        if network_output:
            logits = network_output.boundary_logits
            add_boundary_logits(logits.ravel(), boundaries.pixel_pairs, logits.size**-0.5, edge_sums)
        return boundaries, edge_sums

    def fit_geometry() -> tuple[SurfacePatches, list[Plane]]:
        patches = fit_surface_patches(frame, superpixels.labels, len(superpixels))
        return patches, [] if frame.depth is None else detect_planes(patches)

    (boundaries, edge_sums), (sums, maxima), (patches, planes) = thread_pool.run(
        extract_edges, partial(compute_region_sums, lab, superpixels, sum_count), fit_geometry
    )
    embeddings = np.empty((len(sums), 0), np.float32)
    regions = RegionGraph(sums, maxima, embeddings, hash_superpixels(len(sums)), boundaries.edges, edge_sums)
    if frame.depth is not None:
        add_depth_sums(regions, frame.depth, boundaries.pixel_pairs, patches, planes)
    return prepend_embeddings(regions, frame.shape, network_output.embeddings) if network_output else regions
