"""Posterior probabilities over superpixels, computed from the samples and the scores."""

from typing import NamedTuple

import numpy as np

from .arrays import Array
from .mlp import Mlp, predict_logits, sigmoid

PAIR_FEATURE_COUNT = 8
_PAIR_BATCH_SIZE = 2048


class PosteriorSummary(NamedTuple):
    """The samples and all ranked candidates of a frame before filtering, so that filters change no probability."""

    samples: Array  # K x S segment labels
    membership: Array  # N x S bool
    scores: Array
    is_object: Array
    pair_network: Mlp | None  # maps `compute_pair_features` to a logit; None for preset "paper"

    def predict_same_object(self, first: Array, second: Array) -> Array:
        """Return the probability that superpixels `first[i]` and `second[i]` are on the same object."""
        pairs, pair_indices = np.unique(np.column_stack([first, second]), axis=0, return_inverse=True)
        batches = np.array_split(pairs, len(pairs) // _PAIR_BATCH_SIZE + 1)
        features = np.concatenate([self.compute_pair_features(*batch.T) for batch in batches])
        network = self.pair_network
        probabilities = sigmoid(predict_logits(network, features)[:, 0]) if network else features[:, 0]
        return probabilities.astype(float)[pair_indices.ravel()]

    def compute_pair_features(self, first: Array, second: Array) -> Array:
        """Return P x `PAIR_FEATURE_COUNT` symmetric features of superpixel pairs. Column 0 is the co-assignment."""
        has_first, has_second, scores = self.membership[:, first], self.membership[:, second], self.scores[:, None]
        has_both, has_either, weights = has_first & has_second, has_first | has_second, scores**3

        def pool_scores(is_included: Array) -> Array:
            return np.sqrt((is_included * scores).max(axis=0, initial=0.0))

        columns = (
            compute_coassignment(self.samples, first, second),
            pool_scores(has_both),
            pool_scores(has_first ^ has_second),
            np.minimum(pool_scores(has_first), pool_scores(has_second)),
            pool_scores(has_either),
            (weights * has_both).sum(axis=0) / ((weights * has_either).sum(axis=0) + 1e-9),
            has_both[self.is_object].sum(axis=0),
            has_either[self.is_object].sum(axis=0),
        )
        return np.ascontiguousarray(np.column_stack(columns), np.float32)


def compute_coassignment(samples: Array, first: Array, second: Array) -> Array:
    """Return the fraction of `samples` (K x S) in which superpixels `first[i]` and `second[i]` share a segment."""
    return (samples[:, first] == samples[:, second]).mean(axis=0)


def compute_membership_probability(members: Array, samples: Array, superpixel_areas: Array) -> Array:
    """Return, per superpixel, its mean membership in the sampled segments with IoU >= 0.5 with a mask.

    Args:
        members: S bool, the superpixels of the mask.
        samples: K x S segment labels.
        superpixel_areas: S areas in pixels.
    """
    matches = []
    for sample in samples:
        intersections = np.bincount(sample, superpixel_areas * members)
        ious = intersections / (np.bincount(sample, superpixel_areas) + superpixel_areas[members].sum() - intersections)
        if ious.max() >= 0.5:
            matches.append(sample == ious.argmax())
    return np.mean(matches, axis=0) if matches else members.astype(float)
