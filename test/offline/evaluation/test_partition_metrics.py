import numpy as np
import pytest
from skimage.metrics import variation_of_information

from ddcrp_proposals_ros.offline.evaluation.partition_metrics import score_partition


def compute_rand_index(first, second):
    coassignments = [np.equal.outer(labels.ravel(), labels.ravel()) for labels in (first, second)]
    return (coassignments[0] == coassignments[1])[np.triu_indices(first.size, 1)].mean()


def compute_covering(labels, reference):
    def compute_best_iou(region):
        return max((region & (labels == k)).sum() / (region | (labels == k)).sum() for k in np.unique(labels))

    return sum((reference == k).mean() * compute_best_iou(reference == k) for k in np.unique(reference))


def test_metrics_match_naive_implementations():
    rng = np.random.default_rng(0)
    labels, references = rng.choice([0, 3, 700], (9, 11)), [rng.integers(count, size=(9, 11)) for count in (2, 5)]
    assert score_partition(labels, references) == pytest.approx(
        {
            "pri": np.mean([compute_rand_index(labels, reference) for reference in references]),
            "voi": np.mean([variation_of_information(labels, reference).sum() for reference in references]),
            "covering": np.mean([compute_covering(labels, reference) for reference in references]),
            "regions": 3,
        }
    )


def test_metrics_are_invariant_to_relabelling():
    labels = np.arange(12).reshape(3, 4) // 5
    assert score_partition(labels, [-labels]) == pytest.approx({"pri": 1, "voi": 0, "covering": 1, "regions": 3})


def test_shape_mismatch_raises():
    with pytest.raises(ValueError, match="shape"):
        score_partition(np.zeros((3, 4), int), [np.zeros((4, 3), int)])
