"""The window prior over links, and sampling from the priors without a likelihood."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from ..arrays import Array
from ..kernels import noalloc_kernel
from ..sampler.prior import LinkPrior, build_link_prior


class WindowLinks(NamedTuple):
    """The pairs of nodes that may link in either direction."""

    pairs: Array  # E x 2
    weights: Array  # E
    alpha: float

    def build_prior(self, sweep_positions: Array) -> LinkPrior:
        """Return the prior with node i renumbered to `sweep_positions[i]`. Sweeps visit nodes in index order."""
        pairs = sweep_positions.astype(np.int32).take(self.pairs)
        return build_link_prior(len(sweep_positions), pairs, self.weights, self.alpha)


def find_window_links(
    node_count: int, edges: Array, window: int, alpha: float, costs: Array | None = None
) -> WindowLinks:
    """Link the nodes that are at most `window` hops apart.

    Args:
        node_count: The number of nodes.
        edges: E x 2 adjacent nodes.
        window: The maximum number of hops.
        alpha: The weight of a self-link.
        costs: E edge costs. A link weighs exp(-cost), for the cheapest path of at most `window` hops. None: all 0.
    """
    costs = np.zeros(len(edges)) if costs is None else costs
    if window == 1:
        return WindowLinks(edges, np.exp(-costs), alpha)
    graph = build_link_prior(node_count, edges.astype(np.int32), costs, alpha)  # only as an adjacency list
    distances, reached, pairs, path_costs = np.full((2, node_count), np.inf), np.empty(node_count, np.int32), [], []
    for source in range(node_count):
        nodes = np.sort(reached[: _search_window(graph, source, window, distances, reached)])
        targets = nodes[nodes > source]
        pairs.append(np.column_stack([np.full_like(targets, source), targets]))
        path_costs.append(distances[0, targets])
        distances[:, nodes] = np.inf
    return WindowLinks(np.concatenate(pairs), np.exp(-np.concatenate(path_costs)), alpha)


@noalloc_kernel
def _search_window(graph: LinkPrior, source: int, window: int, distances: Array, reached: Array) -> int:
    """Run at most `window` rounds of Bellman-Ford. List the visited nodes in `reached`, and return their count.

    `distances` is 2 x S and initially infinite. Row 0 receives the path costs, and row 1 has those of the last round.
    """
    reached[0], distances[0, source], distances[1, source], reached_count = source, 0.0, 0.0, 1
    for _ in range(window):
        is_converged = True
        for index in range(reached_count):
            node = reached[index]
            for link in range(graph.offsets[node], graph.offsets[node + 1]):
                target, distance = graph.targets[link], distances[1, node] + graph.weights[link]
                if distances[0, target] == np.inf:
                    reached[reached_count] = target
                    reached_count += 1
                if distance < distances[0, target]:
                    distances[0, target], is_converged = distance, False
        if is_converged:
            break
        for index in range(reached_count):
            distances[1, reached[index]] = distances[0, reached[index]]
    return reached_count


def sample_prior_tables(prior: LinkPrior, rng: Generator) -> Array:
    """Return each node's table. Without a likelihood, the links are independent."""
    links = np.arange(len(prior.offsets) - 1).repeat(2).reshape(-1, 2)
    for node, (start, stop) in enumerate(zip(prior.offsets, prior.offsets[1:])):
        weights = np.append(prior.weights[start:stop], prior.alpha)
        links[node, 1] = rng.choice(np.append(prior.targets[start:stop], node), p=weights / weights.sum())
    return label_components(len(links), links)


def sample_prior_regions(assignments: Array, log_gamma: float, rng: Generator) -> Array:
    """Return each node's region, given its table. A table opens a region, or joins that of a random earlier table."""
    table_regions = np.arange(assignments.max() + 1)
    for table in range(1, len(table_regions)):
        if rng.random() < expit(np.log(table) - log_gamma):
            table_regions[table] = table_regions[rng.integers(table)]
    return table_regions[assignments]


def label_components(node_count: int, edges: Array) -> Array:
    """Return each node's connected component, numbered from 0."""
    graph = coo_matrix((np.ones(len(edges)), tuple(edges.T)), (node_count, node_count))
    return connected_components(graph, directed=False)[1]
