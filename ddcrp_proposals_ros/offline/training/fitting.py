"""Fitting of one MLP with scikit-learn."""

from collections.abc import Sequence

import numpy as np
from sklearn.neural_network import MLPClassifier

from ...core.arrays import Array

Rows = tuple[Array, Array]  # N x F float32 features, and N x outputs bool targets

_BATCH_SIZE = 512
_ROUND_SIZE = 50 * _BATCH_SIZE  # rows per call of `partial_fit`
_MIN_ROUND_COUNT = 20
_WEIGHT_DECAY = 0.1  # strong, because users' scenes differ from the training set


def fit_layers(row_blocks: Sequence[Rows], hidden_sizes: tuple[int, int], epoch_count: float, seed: int) -> list[Array]:
    """Fit an MLP with logistic outputs.

    Args:
        row_blocks: The training rows.
        hidden_sizes: The widths of the two hidden layers.
        epoch_count: The number of passes over the rows. A small training set gets more.
        seed: The seed of the initial weights and of batch sampling.

    Returns:
        The three float32 layers of an `Mlp`, each (1 + inputs) x outputs with the bias in row 0.

    Raises:
        ValueError: The first target column lacks positive or negative rows.
    """
    features, targets = _concatenate_rows(row_blocks)
    rng, output_count = np.random.default_rng(seed), targets.shape[1]
    subset = features[:: len(features) // 50_000 + 1]
    centre, scale = subset.mean(axis=0), subset.std(axis=0) + np.float32(0.02)
    classifier = MLPClassifier(
        hidden_sizes,
        alpha=_WEIGHT_DECAY,
        batch_size=_BATCH_SIZE,
        learning_rate_init=0.003,
        shuffle=False,
        random_state=seed,
    )
    round_count = max(_MIN_ROUND_COUNT, round(epoch_count * len(features) / _ROUND_SIZE))
    history = []
    for _ in range(round_count):
        indices = rng.integers(len(features), size=_ROUND_SIZE)
        expected = targets[indices, slice(None) if output_count > 1 else 0].astype(np.uint8)
        classifier.partial_fit((features[indices] - centre) / scale, expected, classes=np.arange(max(output_count, 2)))
        history.append([np.vstack([bias, weights]) for bias, weights in zip(classifier.intercepts_, classifier.coefs_)])
    # Weight averaging over the last third replaces a learning rate schedule, which scikit-learn's Adam lacks.
    layers = [np.mean(checkpoints, axis=0) for checkpoints in zip(*history[-round_count // 3 :])]
    # Fold the feature standardisation into the first layer.
    layers[0][1:] /= scale[:, None]
    layers[0][0] -= centre @ layers[0][1:]
    return [layer.astype(np.float32) for layer in layers]


def _concatenate_rows(row_blocks: Sequence[Rows]) -> Rows:
    row_count = sum(len(targets) for _, targets in row_blocks)
    positive_count = sum(np.count_nonzero(targets[:, 0]) for _, targets in row_blocks)
    if not 0 < positive_count < row_count:
        raise ValueError(
            f"the frames contain too few labelled objects to train on ({positive_count} of {row_count} rows positive)"
        )
    features, targets = map(np.concatenate, zip(*row_blocks))
    return features, targets
