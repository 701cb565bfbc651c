import numpy as np
import pytest

from ddcrp_proposals_ros.core.mlp import Mlp, predict_logits


@pytest.mark.parametrize("row_count", [0, 1, 7, 200])
@pytest.mark.parametrize("feature_count", [11, 9])
def test_logits_match_matrix_products_with_missing_features_as_zero(row_count, feature_count):
    rng = np.random.default_rng(0)
    layers = [rng.normal(0, 0.3, shape) for shape in ((12, 20), (21, 33), (34, 3))]
    features = rng.normal(size=(row_count, feature_count)).astype(np.float32)
    expected = np.pad(features, ((0, 0), (0, 11 - feature_count)))
    for index, layer in enumerate(layers):
        expected = np.maximum(layer[0] + expected @ layer[1:], 0 if index < 2 else -np.inf)
    assert predict_logits(Mlp.from_layers(layers, 11, 3), features) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("active_count", [0, 10])
def test_pruning_removes_unused_units_and_preserves_logits(active_count):
    rng = np.random.default_rng(0)
    first, second, last = (rng.normal(0, 0.3, shape) for shape in ((12, 40), (41, 40), (41, 1)))
    second[1 + active_count :], last[1 + active_count :] = 1e-30, -1e-30
    features = rng.normal(size=(5, 11)).astype(np.float32)
    hidden = np.maximum(second[0] + np.maximum(first[0] + features @ first[1:], 0) @ second[1:], 0)
    mlp = Mlp.from_layers([first, second, last], 11, 1)
    assert max(mlp.first_layer.shape[1], mlp.second_layer.shape[1]) <= 16
    assert predict_logits(mlp, features) == pytest.approx(last[0] + hidden @ last[1:], abs=1e-5)
