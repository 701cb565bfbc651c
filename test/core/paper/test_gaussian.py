from collections import Counter

import numpy as np
import pytest
from scipy import stats
from support.enumeration import GRAPHS, build_prior, compute_frequencies, compute_total_variation, enumerate_posterior

from ddcrp_proposals_ros.core.config import Config
from ddcrp_proposals_ros.core.paper.gaussian import advance_gaussian_chain, create_gaussian_likelihood
from ddcrp_proposals_ros.core.sampler.gibbs import create_chain
from ddcrp_proposals_ros.core.sampler.rng import create_rng_state
from ddcrp_proposals_ros.core.sampler.segments import collect_segments

NIW = {"m0": 1.0, "kappa0": 0.1, "s0": 10.0, "nu0": 5.0}


def sample_gaussian_chain(prior, likelihood, burn_in, sample_count, rng_state):
    samples = np.empty((sample_count, len(likelihood.colours)), np.uint16)
    advance_gaussian_chain(create_chain(samples.shape[1], rng_state), prior, likelihood, burn_in, samples)
    return samples


def compute_reference_log_marginal(colours, m0, kappa0, s0, nu0):
    """p(x) = p(x | mean, covariance) p(mean, covariance) / p(mean, covariance | x), at any mean and covariance."""
    count, average = len(colours), colours.mean(axis=0)
    kappa, offset = kappa0 + count, average - m0
    scatter = s0 * np.eye(3) + (colours - average).T @ (colours - average)
    scatter += kappa0 * count / kappa * np.outer(offset, offset)
    mean, covariance = average + 0.5, 7 * np.eye(3)

    def compute_log_density(center, strength, scale, degrees_of_freedom):
        wishart = stats.invwishart.logpdf(covariance, degrees_of_freedom, scale)
        return wishart + stats.multivariate_normal.logpdf(mean, center, covariance / strength)

    return (
        np.sum(stats.multivariate_normal.logpdf(colours, mean, covariance))
        + compute_log_density(np.full(3, m0), kappa0, s0 * np.eye(3), nu0)
        - compute_log_density((kappa0 * m0 + count * average) / kappa, kappa, scatter, nu0 + count)
    )


def test_incremental_log_marginals_match_scipy():
    colours = np.random.default_rng(0).normal(120, 25, (12, 3))
    likelihood = create_gaussian_likelihood(colours, **NIW)
    prior = build_prior(12, [(i, i + 1) for i in range(11)], np.ones(11), 1e4)
    assignments = sample_gaussian_chain(prior, likelihood, 200, 1, create_rng_state(0))[0]
    assert 1 < len(set(assignments)) < 12
    for table in set(assignments):
        assert likelihood.log_marginals[table] == pytest.approx(
            compute_reference_log_marginal(colours[assignments == table], **NIW)
        )


@pytest.mark.parametrize("graph", GRAPHS)
def test_partition_and_segment_frequencies_match_enumeration(graph):
    (node_count, edges), rng = GRAPHS[graph], np.random.default_rng(1)
    colours, weights, alpha = rng.normal(6, 2, (node_count, 3)), rng.uniform(0.02, 0.4, len(edges)), 12.0
    expected = enumerate_posterior(
        node_count, edges, weights, alpha, lambda table: compute_reference_log_marginal(colours[list(table)], **NIW)
    )
    assert max(expected.values()) < 0.7  # a concentrated posterior would be a weak test

    prior = build_prior(node_count, edges, weights, alpha)
    samples = sample_gaussian_chain(
        prior, create_gaussian_likelihood(colours, **NIW), 100, 100_000, create_rng_state(0)
    )
    assert compute_total_variation(compute_frequencies(samples), expected) < 0.015

    table_probabilities = Counter()
    for partition, probability in expected.items():
        table_probabilities.update(dict.fromkeys(partition, probability))
    segments = collect_segments(
        samples, np.ones(node_count, np.int64), Config.from_settings(preset="paper", max_area=1.0)
    )
    assert segments.likelihoods.sum() == pytest.approx(1)
    for (start, stop), likelihood, support in zip(segments.spans, segments.likelihoods, segments.support):
        table = frozenset(segments.members[start:stop].tolist())
        assert support == pytest.approx(table_probabilities[table], abs=0.01)
        assert likelihood == pytest.approx(table_probabilities[table] / sum(table_probabilities.values()), abs=0.005)
