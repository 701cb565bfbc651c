"""The Gibbs sampler of the distance dependent Chinese restaurant process (Blei and Frazier 2011).

A likelihood consists of a named tuple of arrays and three `@noalloc_subroutine` callbacks:

- `detach(likelihood, members, assignments, old_table, table)`: `members`, the nodes with a link path to the node being
  resampled, were at `old_table` and now form `table`. The two are equal if removing the link caused no split.
- `compute_log_gain(likelihood, table, other_table)`: the log likelihood ratio of merging the two tables.
- `attach(likelihood, table, other_table, rng_state)`: `table` merges into `other_table`, unless the two are equal.

Table indices are less than the node count, and node i starts alone at table i. The likelihood's module calls
`build_sweep(detach, compute_log_gain, attach)` and uses the result in its own kernel. This inlines the callbacks and,
unlike passing them as arguments, is compatible with Numba's disk cache.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..kernels import kernel, noalloc_subroutine
from .prior import LinkPrior
from .rng import draw_uniform

_MAX_EXPONENT = 500.0  # within this magnitude, exp neither overflows nor takes its slow path for subnormals
_UNSET = -1.0  # in `Chain.table_gains`


class Chain(NamedTuple):
    """The state of one Markov chain over S nodes. Unsigned indices avoid Numba's negative-index check on each access.

    The links form a left-child right-sibling tree. Index S is both the null pointer and the parent of self-linked
    nodes, so that updates and traversals need no branches, which would be mispredicted.
    """

    links: Array  # per node: its link's target
    assignments: Array  # per node: its table
    pointers: Array  # 2 (S + 1): node i's first child at 2i, and its next sibling at 2i + 1
    referrers: Array  # per node: the index of the entry of `pointers` that points to it
    next_free_table: Array  # a linked list of unused table indices, whose head is the last entry
    members: Array  # this and the next three are scratch buffers
    table_gains: Array
    adjacent_tables: Array
    cumulative_weights: Array
    rng_state: Array


@kernel
def create_chain(node_count: int, rng_state: Array) -> Chain:
    """Return a chain in which every node links to itself."""
    links, assignments = np.empty(node_count, np.uint32), np.empty(node_count, np.uint32)
    pointers, referrers = np.empty(2 * node_count + 2, np.uint32), np.empty(node_count + 1, np.uint32)
    next_free_table, gains = np.empty(node_count + 1, np.uint32), np.empty(node_count + 1)
    for node in range(node_count + 1):
        pointers[2 * node] = pointers[2 * node + 1] = node_count
        referrers[node], gains[node] = 2 * node_count + 1, _UNSET
    for node in range(node_count):
        links[node] = assignments[node] = node
    next_free_table[node_count] = node_count
    members, adjacent_tables = np.empty(node_count + 2, np.uint32), np.empty(node_count + 1, np.uint32)
    return Chain(
        links,
        assignments,
        pointers,
        referrers,
        next_free_table,
        members,
        gains,
        adjacent_tables,
        np.empty(node_count),
        rng_state,
    )


def build_sweep(
    detach: Callable[..., None], compute_log_gain: Callable[..., float], attach: Callable[..., None]
) -> Callable[[Chain, LinkPrior, Any], None]:
    """Return the subroutine `run_sweep(chain, prior, likelihood)`, which resamples every link once."""

    @noalloc_subroutine
    def run_sweep(chain: Chain, prior: LinkPrior, likelihood: Any) -> None:
        assignments, gains, adjacent_tables = chain.assignments, chain.table_gains, chain.adjacent_tables
        for node in range(len(assignments)):
            old_table = assignments[node]
            members = chain.members[: _remove_link(chain, node)]
            table = assignments[node]
            detach(likelihood, members, assignments, old_table, table)

            start, stop = np.uint64(prior.offsets[node]), np.uint64(prior.offsets[node + 1])
            adjacent_count, gains[table] = 0, 0.0
            for link in range(start, stop):
                other_table = assignments[prior.targets[link]]
                adjacent_tables[np.uint32(adjacent_count)] = other_table
                adjacent_count += gains[other_table] == _UNSET
                gains[other_table] = 0.0
            shift = 0.0
            for index in range(adjacent_count):
                gains[adjacent_tables[index]] = compute_log_gain(likelihood, table, adjacent_tables[index])
                shift = max(shift, gains[adjacent_tables[index]] - _MAX_EXPONENT)
            for index in range(adjacent_count):
                gains[adjacent_tables[index]] = math.exp(max(gains[adjacent_tables[index]] - shift, -_MAX_EXPONENT))
            gains[table] = math.exp(-shift) if shift else 1.0
            total = 0.0
            for link in range(start, stop):
                total += prior.weights[link] * gains[assignments[prior.targets[link]]]
                chain.cumulative_weights[link - start] = total
            threshold = draw_uniform(chain.rng_state) * (total + prior.alpha * gains[table])

            selected, gains[table] = start, _UNSET
            for link in range(start, stop):
                gains[assignments[prior.targets[link]]] = _UNSET
                selected += np.uint64(chain.cumulative_weights[link - start] <= threshold)
            target = prior.targets[selected] if selected < stop else np.uint32(node)
            attach(likelihood, table, assignments[target], chain.rng_state)
            _add_link(chain, node, target, members)

    return run_sweep


def build_chain_runner(
    run_sweep: Callable[[Chain, LinkPrior, Any], None],
) -> Callable[[Chain, LinkPrior, Any, int, Array], None]:
    """Return a subroutine that runs `burn_in` sweeps, then one per row of `samples`, which receives the assignments."""

    @noalloc_subroutine
    def run_chain(chain: Chain, prior: LinkPrior, likelihood: Any, burn_in: int, samples: Array) -> None:
        for sweep in range(-burn_in, len(samples)):
            run_sweep(chain, prior, likelihood)
            if sweep >= 0:
                for node in range(samples.shape[1]):
                    samples[sweep, node] = chain.assignments[node]

    return run_chain


@noalloc_subroutine
def _remove_link(chain: Chain, node: int) -> int:
    """Remove a node's link, store its subtree in `chain.members` and return that subtree's size.

    The subtree moves to a new table, unless the link was part of a cycle.
    """
    pointers, referrers, members, assignments = chain.pointers, chain.referrers, chain.members, chain.assignments
    null, sibling = len(assignments), pointers[2 * node + 1]
    pointers[referrers[node]], referrers[sibling] = sibling, referrers[node]

    old_table, table = assignments[node], chain.next_free_table[null]
    members[0], members[1], assignments[node] = node, pointers[2 * node], table
    member_count, index = 1 + (pointers[2 * node] != null), 1
    while index < member_count:
        member = members[np.uint64(index)]
        index += 1
        assignments[member] = table
        for side in range(2):
            members[np.uint64(member_count)] = pointers[np.uint64(2 * member + side)]
            member_count += pointers[np.uint64(2 * member + side)] != null
    if assignments[chain.links[node]] == table:
        for index in range(member_count):
            assignments[members[index]] = old_table
    else:
        chain.next_free_table[null] = chain.next_free_table[table]
    return member_count


@noalloc_subroutine
def _add_link(chain: Chain, node: int, target: np.uint32, members: Array) -> None:
    pointers, referrers, null = chain.pointers, chain.referrers, len(chain.links)
    chain.links[node] = target
    referrer = np.uint64(2 * (null if target == node else target))
    sibling = pointers[referrer]
    pointers[2 * node + 1], referrers[sibling] = sibling, 2 * node + 1
    pointers[referrer], referrers[node] = node, referrer
    table, other_table = chain.assignments[node], chain.assignments[target]
    if other_table != table:
        for index in range(len(members)):
            chain.assignments[members[index]] = other_table
        chain.next_free_table[table] = chain.next_free_table[null]
        chain.next_free_table[null] = table
