"""The table likelihood: superpixel mean colours under a Gaussian with a normal-inverse-Wishart prior."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..kernels import noalloc_kernel, noalloc_subroutine
from ..sampler.gibbs import Chain, build_chain_runner, build_sweep
from ..sampler.prior import LinkPrior

# The sums of 1, x, y, z, xx, xy, xz, yy, yz and zz, where (x, y, z) is a colour minus the prior mean.
_STATISTIC_COUNT = 10


class GaussianLikelihood(NamedTuple):
    """The likelihood state of one chain."""

    colours: Array  # S x 3, minus the prior mean
    statistics: Array  # per table: sufficient statistics; the last row stays zero
    log_marginals: Array  # per table
    merged_log_marginals: Array  # per table: the log marginal of its union with the detached table
    old_table: Array  # one entry: the table that the detached one split from, whose union is already known
    count_terms: Array  # per superpixel count: the terms of the log marginal that depend only on it
    kappa0: float
    s0: float
    nu0: float


def create_gaussian_likelihood(colours: Array, m0: float, kappa0: float, s0: float, nu0: float) -> GaussianLikelihood:
    """Return the initial state for S x 3 `colours`, one per table. The prior is NIW(m0, kappa0, s0 I, nu0)."""
    colours = np.ascontiguousarray(colours - m0, float)
    x, y, z = colours.T
    statistics = np.column_stack([np.ones_like(x), x, y, z, x * x, x * y, x * z, y * y, y * z, z * z])
    statistics = np.vstack([statistics, np.zeros(_STATISTIC_COUNT)])
    log_marginals, merged_log_marginals, count_terms = np.empty((3, len(statistics)))
    likelihood = GaussianLikelihood(
        colours, statistics, log_marginals, merged_log_marginals, np.zeros(1, np.uint32), count_terms, kappa0, s0, nu0
    )
    _initialize_marginals(likelihood)
    return likelihood


@noalloc_kernel
def _initialize_marginals(likelihood: GaussianLikelihood) -> None:
    kappa0, nu0, superpixel_count = likelihood.kappa0, likelihood.nu0, len(likelihood.colours)
    for count in range(len(likelihood.count_terms)):
        term = 1.5 * (nu0 * math.log(likelihood.s0) + math.log(kappa0 / (kappa0 + count)) - count * math.log(math.pi))
        for axis in range(3):
            term += math.lgamma((nu0 + count - axis) / 2) - math.lgamma((nu0 - axis) / 2)
        likelihood.count_terms[count] = term
    for table in range(superpixel_count):
        likelihood.log_marginals[table] = _compute_log_marginal(
            likelihood, np.uint32(table), np.uint32(superpixel_count)
        )


@noalloc_subroutine
def _compute_log_marginal(likelihood: GaussianLikelihood, table: np.uint32, other_table: np.uint32) -> float:
    """Return the log marginal likelihood of the union of two tables."""
    a, b, s0 = likelihood.statistics[table], likelihood.statistics[other_table], likelihood.s0
    count, x, y, z = a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]
    inverse_kappa = 1 / (likelihood.kappa0 + count)
    xx = s0 + a[4] + b[4] - inverse_kappa * x * x
    xy = a[5] + b[5] - inverse_kappa * x * y
    xz = a[6] + b[6] - inverse_kappa * x * z
    yy = s0 + a[7] + b[7] - inverse_kappa * y * y
    yz = a[8] + b[8] - inverse_kappa * y * z
    zz = s0 + a[9] + b[9] - inverse_kappa * z * z
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    determinant = max(determinant, s0**3)  # the exact lower bound, which rounding can violate on greyscale images
    return likelihood.count_terms[np.uint32(count)] - 0.5 * (likelihood.nu0 + count) * math.log(determinant)


@noalloc_subroutine
def _detach(
    likelihood: GaussianLikelihood, members: Array, assignments: Array, old_table: np.uint32, table: np.uint32
) -> None:
    likelihood.old_table[0], likelihood.merged_log_marginals[old_table] = old_table, likelihood.log_marginals[old_table]
    if old_table == table:
        return
    x = y = z = xx = xy = xz = yy = yz = zz = 0.0
    for member in members:
        r, g, b = likelihood.colours[member, 0], likelihood.colours[member, 1], likelihood.colours[member, 2]
        x, y, z = x + r, y + g, z + b
        xx, xy, xz, yy, yz, zz = xx + r * r, xy + r * g, xz + r * b, yy + g * g, yz + g * b, zz + b * b
    member_statistics = (float(len(members)), x, y, z, xx, xy, xz, yy, yz, zz)
    for column in range(_STATISTIC_COUNT):
        likelihood.statistics[table, column] = member_statistics[column]
        likelihood.statistics[old_table, column] -= member_statistics[column]
    empty_table = np.uint32(len(likelihood.colours))
    likelihood.log_marginals[table] = _compute_log_marginal(likelihood, table, empty_table)
    likelihood.log_marginals[old_table] = _compute_log_marginal(likelihood, old_table, empty_table)


@noalloc_subroutine
def _compute_log_gain(likelihood: GaussianLikelihood, table: np.uint32, other_table: np.uint32) -> float:
    merged = likelihood.merged_log_marginals
    if other_table != likelihood.old_table[0]:
        merged[other_table] = _compute_log_marginal(likelihood, table, other_table)
    return merged[other_table] - likelihood.log_marginals[table] - likelihood.log_marginals[other_table]


@noalloc_subroutine
def _attach(likelihood: GaussianLikelihood, table: np.uint32, other_table: np.uint32, rng_state: Array) -> None:
    if other_table != table:
        likelihood.log_marginals[other_table] = likelihood.merged_log_marginals[other_table]
        for column in range(_STATISTIC_COUNT):
            likelihood.statistics[other_table, column] += likelihood.statistics[table, column]


_run_chain = build_chain_runner(build_sweep(_detach, _compute_log_gain, _attach))


@noalloc_kernel
def advance_gaussian_chain(
    chain: Chain, prior: LinkPrior, likelihood: GaussianLikelihood, burn_in: int, samples: Array
) -> None:
    """Run `burn_in` sweeps, then write one sweep's table indices to each row of `samples` (K x S uint16)."""
    _run_chain(chain, prior, likelihood, burn_in, samples)
