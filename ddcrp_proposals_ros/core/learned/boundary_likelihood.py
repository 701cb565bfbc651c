"""The boundary likelihood: a table's log likelihood is the sum of the affinities of the edges inside it."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..kernels import noalloc_subroutine, subroutine
from ..sampler.gibbs import build_sweep, create_chain
from ..sampler.prior import LinkPrior, build_link_prior

_LINK_SHARPNESS, _MAX_LINK_LOGIT = 0.7, 3.0
_MIN_MERGE_FRACTION = 0.35
_BIAS_STEP, _MAX_BIAS_STEPS = 0.1, 40


class SamplingParameters(NamedTuple):
    alpha: float  # the prior weight of a self-link
    beta: float  # the inverse temperature
    sweep_count: int


class _BoundaryLikelihood(NamedTuple):
    prior: LinkPrior  # also serves as the adjacency list
    edge_affinities: Array
    table_affinities: Array  # per table: the summed affinity of its edges to the detached table
    update_steps: Array  # per table: the step at which that sum was computed; the last entry is the current step


@noalloc_subroutine
def _detach(
    likelihood: _BoundaryLikelihood, members: Array, assignments: Array, old_table: np.uint32, table: np.uint32
) -> None:
    prior, table_affinities, update_steps = likelihood.prior, likelihood.table_affinities, likelihood.update_steps
    update_steps[-1] += 1
    step = update_steps[-1]
    for member in members:
        for link in range(prior.offsets[member], prior.offsets[member + 1]):
            other_table = assignments[prior.targets[np.uint32(link)]]
            total = table_affinities[other_table] if update_steps[other_table] == step else 0.0
            table_affinities[other_table] = total + likelihood.edge_affinities[prior.edge_indices[np.uint32(link)]]
            update_steps[other_table] = step


@noalloc_subroutine
def _compute_log_gain(likelihood: _BoundaryLikelihood, table: np.uint32, other_table: np.uint32) -> float:
    return likelihood.table_affinities[other_table]


@noalloc_subroutine
def _attach(likelihood: _BoundaryLikelihood, table: np.uint32, other_table: np.uint32, rng_state: Array) -> None:
    """This likelihood has no persistent per-table state."""


_run_sweep = build_sweep(_detach, _compute_log_gain, _attach)


@subroutine
def sample_partition(
    node_count: int, edges: Array, logits: Array, bias: float, parameters: SamplingParameters, rng_state: Array
) -> Array:
    """Run a chain from self-links, and return its last state as uint16 table indices, consecutive from 0.

    `edges` is E x 2 int32, and `logits` gives each edge's log odds of joining parts of one object. With
    w = logit + bias, prior(i, j) = exp(0.7 min(w, 3)) and likelihood(table) = exp(beta * sum of w inside the table).
    """
    weights, affinities = np.empty(len(edges)), np.empty(len(edges))
    for edge in range(len(edges)):
        weights[edge] = math.exp(_LINK_SHARPNESS * min(logits[edge] + bias, _MAX_LINK_LOGIT))
        affinities[edge] = parameters.beta * (logits[edge] + bias)
    prior = build_link_prior(node_count, edges, weights, parameters.alpha)
    chain = create_chain(node_count, rng_state)
    update_steps, new_indices = np.empty(node_count + 1, np.uint32), np.empty(node_count + 1, np.uint32)
    for node in range(node_count + 1):  # np.zeros and np.full would each add to the compile time
        update_steps[node], new_indices[node] = 0, node_count
    likelihood = _BoundaryLikelihood(prior, affinities, np.empty(node_count), update_steps)
    for _ in range(parameters.sweep_count):
        _run_sweep(chain, prior, likelihood)
    assignments, table_count = np.empty(node_count, np.uint16), 0
    for node in range(node_count):
        if new_indices[chain.assignments[node]] == node_count:
            new_indices[chain.assignments[node]] = table_count
            table_count += 1
        assignments[node] = new_indices[chain.assignments[node]]
    return assignments


@subroutine
def adjust_bias(node_count: int, edges: Array, logits: Array, bias: float) -> float:
    """Increase `bias` until `_MIN_MERGE_FRACTION` of the nodes have an edge with a positive biased logit.

    Otherwise cluttered frames stay over-segmented.
    """
    max_logits = np.empty(node_count)
    for node in range(node_count):
        max_logits[node] = -np.inf
    for edge in range(len(edges)):
        max_logits[edges[edge, 0]] = max(max_logits[edges[edge, 0]], logits[edge])
        max_logits[edges[edge, 1]] = max(max_logits[edges[edge, 1]], logits[edge])
    for _ in range(_MAX_BIAS_STEPS):
        mergeable_count = 0
        for node in range(node_count):
            mergeable_count += max_logits[node] + bias > 0
        if mergeable_count >= _MIN_MERGE_FRACTION * node_count:
            break
        bias += _BIAS_STEP
    return bias
