"""The `rddcrp` model: an ordinary CRP groups tables into regions, and the likelihood is defined per region."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..kernels import kernel, noalloc_subroutine
from ..sampler.gibbs import Chain, build_sweep, create_chain
from ..sampler.prior import LinkPrior
from ..sampler.rng import draw_uniform
from .multinomial import (
    TableLikelihood,
    add_detached_counts,
    attach_table,
    compute_log_predictive,
    detach_table,
    run_table_sweep,
    set_detached_table,
)

# Each update evaluates every region, which is slow with one region per superpixel. `ddcrp` sweeps reduce their number.
_INITIAL_SWEEP_COUNT = 2
_MIN_EXPONENT = -500.0  # most regions are this improbable, and exp is slow where it underflows


class RegionLikelihood(NamedTuple):
    """The likelihood state of one chain."""

    tables: TableLikelihood
    log_gamma: float
    table_regions: Array  # per table: its region
    counts: Array  # per region: its histograms
    table_counts: Array  # per region: its number of tables
    log_predictives: Array  # per region: of the detached table
    region_list: Array  # a permutation of the region indices, with the occupied regions first
    region_count: Array  # one entry: the number of occupied regions
    cumulative_weights: Array  # along `region_list`: the detached table's region weights, ending with a new region
    log_mixture: Array  # one entry: the detached table's log likelihood, marginalised over its region

    @classmethod
    def from_tables(cls, tables: TableLikelihood, log_gamma: float) -> "RegionLikelihood":
        """Return the initial state, in which no table has a region."""
        node_count = len(tables.observations.counts)
        return cls(
            tables,
            log_gamma,
            table_regions=np.zeros(node_count, np.uint32),
            counts=np.zeros_like(tables.observations.counts),
            table_counts=np.zeros(node_count, np.int64),
            log_predictives=np.zeros(node_count),
            region_list=np.arange(node_count, dtype=np.uint32),
            region_count=np.zeros(1, np.int64),
            cumulative_weights=np.zeros(node_count),
            log_mixture=np.zeros(1),
        )


@noalloc_subroutine
def _remove_from_region(regions: RegionLikelihood, region: np.uint32, removed_table_count: int) -> None:
    """Subtract the detached table's counts from `region`, and compute the table's weight for every region."""
    tables, region_list = regions.tables, regions.region_list
    add_detached_counts(tables, regions.counts[region], -1)
    regions.table_counts[region] -= removed_table_count
    if not regions.table_counts[region]:
        regions.region_count[0] -= 1
        index = 0
        while region_list[index] != region:
            index += 1
        region_list[index], region_list[regions.region_count[0]] = region_list[regions.region_count[0]], region

    region_count, new_log_weight = regions.region_count[0], regions.log_gamma + tables.detached_log_marginal[0]
    shift = new_log_weight
    for other_region in region_list[:region_count]:
        regions.log_predictives[other_region] = compute_log_predictive(tables, regions.counts[other_region])
        shift = max(shift, regions.log_predictives[other_region])
    total, table_count = 0.0, 0
    for index in range(region_count):
        other_region = region_list[index]
        total += regions.table_counts[other_region] * math.exp(
            max(regions.log_predictives[other_region] - shift, _MIN_EXPONENT)
        )
        table_count += regions.table_counts[other_region]
        regions.cumulative_weights[index] = total
    regions.cumulative_weights[region_count] = total + math.exp(new_log_weight - shift)
    log_normaliser = np.logaddexp(np.log(table_count), regions.log_gamma)
    regions.log_mixture[0] = shift + math.log(regions.cumulative_weights[region_count]) - log_normaliser


@noalloc_subroutine
def _add_to_region(regions: RegionLikelihood, table: np.uint32, index: int) -> None:
    """Assign the detached table to `region_list[index]`, which may be the first unoccupied region."""
    region = regions.table_regions[table] = regions.region_list[index]
    regions.region_count[0] = max(regions.region_count[0], index + 1)
    regions.table_counts[region] += 1
    add_detached_counts(regions.tables, regions.counts[region], 1)


@noalloc_subroutine
def _sample_region(regions: RegionLikelihood, table: np.uint32, rng_state: Array) -> None:
    threshold, index = draw_uniform(rng_state) * regions.cumulative_weights[regions.region_count[0]], 0
    while index < regions.region_count[0] and regions.cumulative_weights[index] <= threshold:
        index += 1
    _add_to_region(regions, table, index)


@noalloc_subroutine
def _detach(
    regions: RegionLikelihood, members: Array, assignments: Array, old_table: np.uint32, table: np.uint32
) -> None:
    detach_table(regions.tables, members, assignments, old_table, table)
    # After a split, the remainder of the old table stays in its region.
    _remove_from_region(regions, regions.table_regions[old_table], int(old_table == table))


@noalloc_subroutine
def _compute_log_gain(regions: RegionLikelihood, table: np.uint32, other_table: np.uint32) -> float:
    return regions.log_predictives[regions.table_regions[other_table]] - regions.log_mixture[0]


@noalloc_subroutine
def _attach(regions: RegionLikelihood, table: np.uint32, other_table: np.uint32, rng_state: Array) -> None:
    attach_table(regions.tables, table, other_table, rng_state)
    if other_table == table:
        _sample_region(regions, table, rng_state)
    else:
        add_detached_counts(regions.tables, regions.counts[regions.table_regions[other_table]], 1)


_run_link_sweep = build_sweep(_detach, _compute_log_gain, _attach)


@noalloc_subroutine
def _run_region_sweep(chain: Chain, regions: RegionLikelihood, is_visited: Array, initialize: np.bool_) -> None:
    """Resample each table's region. With `initialize`, assign each table a new region instead."""
    for table in range(len(is_visited)):
        is_visited[table] = False
    for table in chain.assignments:
        if not is_visited[table]:
            is_visited[table] = True
            set_detached_table(regions.tables, table)
            if initialize:
                _add_to_region(regions, table, regions.region_count[0])
            else:
                _remove_from_region(regions, regions.table_regions[table], 1)
                _sample_region(regions, table, chain.rng_state)


@kernel
def sample_regions(
    prior: LinkPrior, regions: RegionLikelihood, burn_in: int, sample_count: int, rng_state: Array
) -> tuple[Array, Array]:
    """Return each superpixel's link and region: two `sample_count` x S arrays, one row per sweep after `burn_in`."""
    node_count = len(regions.table_regions)
    chain, is_visited = create_chain(node_count, rng_state), np.empty(node_count, np.bool_)
    links, samples = np.empty((sample_count, node_count), np.uint16), np.empty((sample_count, node_count), np.uint16)
    for _ in range(_INITIAL_SWEEP_COUNT):
        run_table_sweep(chain, prior, regions.tables)
    _run_region_sweep(chain, regions, is_visited, np.bool_(True))
    for sweep in range(-burn_in, sample_count):
        _run_region_sweep(chain, regions, is_visited, np.bool_(False))
        _run_link_sweep(chain, prior, regions)
        for node in range(node_count):
            links[max(sweep, 0), node] = chain.links[node]
            samples[max(sweep, 0), node] = regions.table_regions[chain.assignments[node]]
    return links, samples
