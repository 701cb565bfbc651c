import numba
import numpy as np
import pytest
from support.enumeration import GRAPHS, compute_frequencies, compute_total_variation, enumerate_posterior

from ddcrp_proposals_ros.core.learned.boundary_likelihood import SamplingParameters, sample_partition
from ddcrp_proposals_ros.core.sampler.rng import create_rng_state

call_sample_partition = numba.njit(
    lambda *arguments: sample_partition(*arguments)
)  # only kernels can call a subroutine


@pytest.mark.parametrize("graph", GRAPHS)
def test_partition_frequencies_match_enumeration(graph):
    node_count, edges = GRAPHS[graph]
    logits = np.resize([0.9, -1.5, 0.2, -0.8, 0.6, -0.4], len(edges)).astype(np.float32)
    parameters, bias = SamplingParameters(alpha=1.6, beta=0.8, sweep_count=20), -0.1
    biased = logits + bias

    def log_likelihood(table):
        return parameters.beta * sum(w for edge, w in zip(edges, biased) if table.issuperset(edge))

    expected = enumerate_posterior(
        node_count, edges, np.exp(0.7 * np.minimum(biased, 3)), parameters.alpha, log_likelihood
    )
    rng_state, edge_array = create_rng_state(0), np.array(edges, np.int32)
    samples = np.array(
        [call_sample_partition(node_count, edge_array, logits, bias, parameters, rng_state) for _ in range(40_000)]
    )
    assert compute_total_variation(compute_frequencies(samples), expected) < 0.025
