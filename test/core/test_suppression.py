"""Non-maximum suppression against a naive implementation."""

import numpy as np
import pytest

from ddcrp_proposals_ros.core.suppression import suppress_masks


@pytest.mark.parametrize("max_iou", [0, 0.2, 0.5])
def test_suppression_matches_naive_greedy_algorithm(max_iou):
    rng = np.random.default_rng(0)
    membership, areas = rng.random((60, 30)) < 0.15, rng.integers(1, 50, 30)
    expected = []
    for index, mask in enumerate(membership):
        if all(areas @ (mask & other) <= max_iou * (areas @ (mask | other)) for other in membership[expected]):
            expected.append(index)
    assert suppress_masks(membership, areas, max_iou).tolist() == expected
