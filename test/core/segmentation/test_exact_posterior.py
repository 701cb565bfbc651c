"""The segmentation samplers and priors against exact enumeration."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from support.enumeration import (
    GRAPHS,
    build_prior,
    compute_frequencies,
    compute_total_variation,
    enumerate_posterior,
    to_partition,
)

from ddcrp_proposals_ros.core.sampler.rng import create_rng_state
from ddcrp_proposals_ros.core.segmentation.hierarchy import RegionLikelihood, sample_regions
from ddcrp_proposals_ros.core.segmentation.multinomial import Observations, TableLikelihood, sample_tables
from ddcrp_proposals_ros.core.segmentation.priors import (
    find_window_links,
    label_components,
    sample_prior_regions,
    sample_prior_tables,
)

ALPHA, CONCENTRATION = 0.7, 0.8
PATH = [(0, 1), (1, 2), (2, 3), (3, 4)]


def generate_histograms(node_count):
    rng = np.random.default_rng(2)
    pixels = rng.integers(2, 6, node_count)
    return [np.array([rng.multinomial(count, np.ones(bins) / bins) for count in pixels]) for bins in (3, 4)]


def compute_log_marginal(histograms, members):
    """Sum the pixels' sequential log predictive probabilities (Pólya's urn)."""
    total = 0.0
    for histogram in histograms:
        urn = np.full(histogram.shape[1], CONCENTRATION)
        for colour in np.repeat(range(len(urn)), histogram[list(members)].sum(axis=0)):
            total += math.log(urn[colour] / urn.sum())
            urn[colour] += 1
    return total


def enumerate_groupings(tables, gamma):
    """Yield each grouping of the tables, as a partition of the nodes, with its probability under a CRP."""
    for grouping in {to_partition(choice) for choice in itertools.product(range(len(tables)), repeat=len(tables))}:
        weight = math.prod(gamma * math.factorial(len(group) - 1) for group in grouping)
        regions = frozenset(frozenset().union(*(tables[table] for table in group)) for group in grouping)
        yield regions, weight / math.prod(gamma + index for index in range(len(tables)))


def enumerate_joint_posterior(node_count, edges, weights, gamma, log_likelihood):
    """Return the probability of each (links, regions) state."""
    prior = ALPHA * np.eye(node_count)
    for (first, second), weight in zip(edges, weights):
        prior[first, second] = prior[second, first] = weight
    joint = {}
    for links in itertools.product(*map(np.flatnonzero, prior)):
        tables = list(to_partition(label_components(node_count, np.array(list(enumerate(links))))))
        for regions, probability in enumerate_groupings(tables, gamma):
            likelihood = math.exp(sum(map(log_likelihood, regions)))
            joint[links, regions] = prior[range(node_count), links].prod() * probability * likelihood
    total = sum(joint.values())
    return {state: weight / total for state, weight in joint.items()}


@pytest.mark.parametrize("graph", GRAPHS)
def test_ddcrp_matches_enumeration(graph):
    node_count, edges = GRAPHS[graph]
    histograms, weights = generate_histograms(node_count), np.linspace(0.2, 1, len(edges))
    expected = enumerate_posterior(
        node_count, edges, weights, ALPHA, lambda table: compute_log_marginal(histograms, table)
    )
    tables = TableLikelihood.from_observations(Observations.from_histograms(histograms, CONCENTRATION))
    samples = sample_tables(build_prior(node_count, edges, weights, ALPHA), tables, 100, 100_000, create_rng_state(0))
    assert compute_total_variation(compute_frequencies(samples), expected) < 0.015


@pytest.mark.parametrize("window", [0, 1, 2, 9])
def test_ddcrp_matches_enumeration_for_any_window(window):
    pairs, histograms = (
        [(i, j) for i, j in itertools.combinations(range(5), 2) if j - i <= window],
        generate_histograms(5),
    )
    expected = enumerate_posterior(
        5, pairs, np.ones(len(pairs)), ALPHA, lambda table: compute_log_marginal(histograms, table)
    )
    prior = find_window_links(5, np.array(PATH), window, ALPHA).build_prior(np.arange(5))
    samples = sample_tables(
        prior,
        TableLikelihood.from_observations(Observations.from_histograms(histograms, CONCENTRATION)),
        100,
        100_000,
        create_rng_state(0),
    )
    assert compute_total_variation(compute_frequencies(samples), expected) < 0.015


@pytest.mark.parametrize("gamma", [0.4, 5.0])
@pytest.mark.parametrize("graph", ["square", "triangle with a leaf and an isolated node"])
def test_rddcrp_links_and_regions_match_enumeration(graph, gamma):
    node_count, edges = GRAPHS[graph]
    histograms, weights, count = generate_histograms(node_count), np.linspace(0.2, 1, len(edges)), 300_000
    expected = enumerate_joint_posterior(
        node_count, edges, weights, gamma, lambda region: compute_log_marginal(histograms, region)
    )
    regions = RegionLikelihood.from_tables(
        TableLikelihood.from_observations(Observations.from_histograms(histograms, CONCENTRATION)), math.log(gamma)
    )
    states = np.hstack(
        sample_regions(build_prior(node_count, edges, weights, ALPHA), regions, 100, count, create_rng_state(0))
    )
    sampled = Counter()
    for state, occurrences in Counter(map(tuple, states.tolist())).items():
        sampled[state[:node_count], to_partition(state[node_count:])] += occurrences / count
    assert sampled.keys() <= expected.keys()
    assert compute_total_variation(sampled, expected) < 0.02


def test_prior_samples_match_enumeration():
    (node_count, edges), weights, gamma, rng = GRAPHS["square"], [0.1, 0.3, 0.5, 1.0], 2.0, np.random.default_rng(0)
    tables = np.array([sample_prior_tables(build_prior(node_count, edges, weights, ALPHA), rng) for _ in range(4000)])
    assert (
        compute_total_variation(
            compute_frequencies(tables), enumerate_posterior(node_count, edges, weights, ALPHA, lambda table: 0)
        )
        < 0.04
    )

    expected = Counter()
    for (_, regions), probability in enumerate_joint_posterior(
        node_count, edges, weights, gamma, lambda region: 0
    ).items():
        expected[regions] += probability
    regions = np.array([sample_prior_regions(assignments, math.log(gamma), rng) for assignments in tables])
    assert compute_total_variation(compute_frequencies(regions), expected) < 0.04


def test_multi_hop_link_cost_is_sum_of_edge_costs():
    prior = find_window_links(5, np.array(PATH), 2, ALPHA, np.array([1.0, 0.0, 3.0, 4.0])).build_prior(np.arange(5))
    links = slice(prior.offsets[2], prior.offsets[3])
    costs = dict(zip(prior.targets[links].tolist(), -np.log(prior.weights[links])))
    assert costs == pytest.approx({0: 1, 1: 0, 3: 3, 4: 7})


@pytest.mark.parametrize(("window", "expected_cost"), [(1, 9), (2, 9), (3, 3), (2**31 - 1, 3)])
def test_link_cost_is_that_of_cheapest_path_within_window(window, expected_cost):
    links = find_window_links(4, np.array(GRAPHS["square"][1]), window, ALPHA, np.array([1.0, 1.0, 1.0, 9.0]))
    assert -np.log(links.weights[links.pairs.tolist().index([0, 3])]) == pytest.approx(expected_cost)
