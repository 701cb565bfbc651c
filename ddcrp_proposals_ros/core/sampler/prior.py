"""The ddCRP prior over links."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..kernels import kernel


class LinkPrior(NamedTuple):
    """A CSR adjacency list: node i links to one of `targets[offsets[i]:offsets[i + 1]]`, or to itself."""

    offsets: Array  # S + 1 uint32
    targets: Array  # 2E uint32
    weights: Array  # 2E float64: the decay f(d) of each link, not its logarithm
    edge_indices: Array  # 2E uint32: the undirected edge of each link
    alpha: float  # the weight of a self-link


@kernel
def build_link_prior(node_count: int, edges: Array, edge_weights: Array, alpha: float) -> LinkPrior:
    """Allow links in both directions along `edges` (E x 2 int32), with `edge_weights` (E float64)."""
    offsets = np.empty(node_count + 1, np.uint32)
    for node in range(node_count + 1):
        offsets[node] = 0
    for edge in range(len(edges)):
        offsets[edges[edge, 0]] += 1
        offsets[edges[edge, 1]] += 1
    for node in range(node_count):
        offsets[node + 1] += offsets[node]
    link_count = 2 * len(edges)
    targets, weights = np.empty(link_count, np.uint32), np.empty(link_count)
    edge_indices = np.empty(link_count, np.uint32)
    for edge in range(len(edges)):
        for side in range(2):
            offsets[edges[edge, side]] -= 1
            link = offsets[edges[edge, side]]
            targets[link], weights[link], edge_indices[link] = edges[edge, 1 - side], edge_weights[edge], edge
    return LinkPrior(offsets, targets, weights, edge_indices, alpha)
