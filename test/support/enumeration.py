"""The exact ddCRP posterior of a tiny graph, by enumerating every link configuration."""

import itertools
from collections import Counter

import numpy as np

from ddcrp_proposals_ros.core.sampler.prior import build_link_prior

# Node count and edges. Any edge allows a cycle of two links; the triangles and squares allow longer ones.
GRAPHS = {
    "square": (4, [(0, 1), (1, 2), (2, 3), (0, 3)]),
    "triangle with a leaf and an isolated node": (5, [(0, 1), (1, 2), (0, 2), (2, 3)]),
    "grid with a diagonal": (6, [(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5), (1, 3)]),
}


def build_prior(node_count, edges, weights, alpha):
    return build_link_prior(node_count, np.array(edges, np.int32), np.array(weights, float), alpha)


def to_partition(assignments):
    """Return a set of sets of nodes, which is independent of the table indices."""
    return frozenset(
        frozenset(node for node, node_table in enumerate(assignments) if node_table == table)
        for table in set(assignments)
    )


def enumerate_prior(node_count, edges, weights, alpha):
    """Return each partition's unnormalised prior weight."""
    links = [[(node, alpha)] for node in range(node_count)]
    for (first, second), weight in zip(edges, weights):
        links[first].append((second, weight))
        links[second].append((first, weight))
    totals = Counter()
    for state in itertools.product(*links):
        assignments = list(range(node_count))
        for node, (target, _) in enumerate(state):
            assignments = [assignments[target] if table == assignments[node] else table for table in assignments]
        totals[to_partition(assignments)] += np.prod([weight for _, weight in state])
    return totals


def enumerate_posterior(node_count, edges, weights, alpha, log_likelihood):
    """Return each partition's probability. `log_likelihood` takes a set of nodes."""
    priors = enumerate_prior(node_count, edges, weights, alpha)
    log_weights = np.array([np.log(prior) + sum(map(log_likelihood, partition)) for partition, prior in priors.items()])
    weights = np.exp(log_weights - log_weights.max())
    return dict(zip(priors, weights / weights.sum()))


def compute_frequencies(samples):
    totals = Counter()
    for row, count in Counter(map(tuple, samples.tolist())).items():
        totals[to_partition(row)] += count / len(samples)
    return totals


def compute_total_variation(first, second):
    return sum(abs(first.get(key, 0) - second.get(key, 0)) for key in {*first, *second}) / 2
