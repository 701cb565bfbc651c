"""The `ddcrp` model: a table's likelihood is a product of Dirichlet-multinomial marginals, one per histogram."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ..arrays import Array
from ..kernels import noalloc_kernel, noalloc_subroutine
from ..sampler.gibbs import Chain, build_chain_runner, build_sweep, create_chain
from ..sampler.prior import LinkPrior


class Observations(NamedTuple):
    """The superpixels' concatenated histograms, with the pixel total as the last column."""

    counts: Array  # S x (bins + 1) uint32
    row_offsets: Array  # with the next two: the same matrix in CSR form, since most bins are empty
    bins: Array
    values: Array
    bin_terms: Array  # per count: one bin's term of the log marginal
    total_terms: Array  # per pixel total: the normalising term

    @classmethod
    def from_histograms(cls, histograms: Sequence[Array], concentration: float, power: float = 1.0) -> "Observations":
        """Each histogram is S x bins and counts the same pixels. The likelihood is raised to `power`."""
        counts = np.column_stack([*histograms, histograms[0].sum(axis=1)]).astype(np.uint32)
        rows, bins = np.nonzero(counts)
        row_offsets = np.searchsorted(rows, np.arange(len(counts) + 1)).astype(np.uint32)
        bin_counts = tuple(histogram.shape[1] for histogram in histograms)
        terms = _tabulate_log_gamma(int(counts[:, -1].sum()), bin_counts, concentration, power)
        return cls(counts, row_offsets, bins.astype(np.uint32), counts[rows, bins], *terms)


@lru_cache(maxsize=4)
def _tabulate_log_gamma(
    pixel_count: int, bin_counts: tuple[int, ...], concentration: float, power: float
) -> tuple[Array, Array]:
    counts = np.arange(pixel_count + 1)
    total_terms = np.sum([gammaln(counts + concentration * bin_count) for bin_count in bin_counts], axis=0)
    return power * gammaln(counts + concentration), -power * total_terms


class TableLikelihood(NamedTuple):
    """The likelihood state of one chain."""

    observations: Observations
    counts: Array  # per table; the last row stays zero
    detached_bins: Array  # with the next two: the detached table as a sparse row, whose last entry is its total
    detached_counts: Array
    detached_length: Array
    detached_log_marginal: Array

    @classmethod
    def from_observations(cls, observations: Observations) -> "TableLikelihood":
        """Return the initial state, with each superpixel at its own table."""
        column_count = observations.counts.shape[1]
        counts = np.vstack([observations.counts, np.zeros(column_count, np.uint32)])
        detached_bins, detached_counts = np.zeros((2, column_count), np.uint32)
        return cls(observations, counts, detached_bins, detached_counts, np.zeros(1, np.int64), np.zeros(1))


@noalloc_subroutine
def set_detached_table(likelihood: TableLikelihood, table: np.uint32) -> None:
    """Copy a table's counts to the `detached_*` fields."""
    counts, length = likelihood.counts, 0
    for column in range(counts.shape[1]):
        likelihood.detached_bins[np.uint32(length)] = column
        likelihood.detached_counts[np.uint32(length)] = counts[table, column]
        length += counts[table, column] != 0 or column == counts.shape[1] - 1
    likelihood.detached_length[0] = length
    likelihood.detached_log_marginal[0] = compute_log_predictive(likelihood, counts[-1])


@noalloc_subroutine
def compute_log_predictive(likelihood: TableLikelihood, given_counts: Array) -> float:
    """Return the log probability of the detached table, conditioned on a row of counts."""
    bin_terms, total_terms = likelihood.observations.bin_terms, likelihood.observations.total_terms
    last = likelihood.detached_length[0] - 1
    total = total_terms[given_counts[-1] + likelihood.detached_counts[last]] - total_terms[given_counts[-1]]
    for entry in range(last):
        given_count = given_counts[likelihood.detached_bins[entry]]
        total += bin_terms[given_count + likelihood.detached_counts[entry]] - bin_terms[given_count]
    return total


@noalloc_subroutine
def add_detached_counts(likelihood: TableLikelihood, row: Array, sign: int) -> None:
    """Add the detached table's counts, times `sign`, to `row`."""
    for entry in range(likelihood.detached_length[0]):
        row[likelihood.detached_bins[entry]] += sign * likelihood.detached_counts[entry]


@noalloc_subroutine
def detach_table(
    likelihood: TableLikelihood, members: Array, assignments: Array, old_table: np.uint32, table: np.uint32
) -> None:
    """The sampler's `detach` callback."""
    if old_table != table:
        observations, row = likelihood.observations, likelihood.counts[table]
        for column in range(len(row)):
            row[column] = 0
        for member in members:
            for entry in range(observations.row_offsets[member], observations.row_offsets[member + 1]):
                row[observations.bins[entry]] += observations.values[entry]
    set_detached_table(likelihood, table)
    if old_table != table:
        add_detached_counts(likelihood, likelihood.counts[old_table], -1)


@noalloc_subroutine
def _compute_log_gain(likelihood: TableLikelihood, table: np.uint32, other_table: np.uint32) -> float:
    return compute_log_predictive(likelihood, likelihood.counts[other_table]) - likelihood.detached_log_marginal[0]


@noalloc_subroutine
def attach_table(likelihood: TableLikelihood, table: np.uint32, other_table: np.uint32, rng_state: Array) -> None:
    """The sampler's `attach` callback."""
    if other_table != table:
        add_detached_counts(likelihood, likelihood.counts[other_table], 1)


run_table_sweep = build_sweep(detach_table, _compute_log_gain, attach_table)
_run_chain = build_chain_runner(run_table_sweep)


@noalloc_kernel
def _advance_chain(chain: Chain, prior: LinkPrior, likelihood: TableLikelihood, burn_in: int, samples: Array) -> None:
    _run_chain(chain, prior, likelihood, burn_in, samples)


def sample_tables(
    prior: LinkPrior, likelihood: TableLikelihood, burn_in: int, sample_count: int, rng_state: Array
) -> Array:
    """Return `sample_count` x S uint16 table indices, one row per sweep after the first `burn_in` sweeps."""
    samples = np.empty((sample_count, len(prior.offsets) - 1), np.uint16)
    _advance_chain(create_chain(samples.shape[1], rng_state), prior, likelihood, burn_in, samples)
    return samples
