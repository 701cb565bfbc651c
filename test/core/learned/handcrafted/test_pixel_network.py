from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.ndimage import correlate
from sklearn.metrics import roc_auc_score

from ddcrp_proposals_ros.core.learned.handcrafted.extraction.pixel_network import (
    LAYERS,
    PixelNetwork,
    normalize_input,
    run_layers,
)
from ddcrp_proposals_ros.core.model_file import read_model
from ddcrp_proposals_ros.offline.scenes import generate_scene

HELD_OUT_SERIES = 77


@pytest.fixture(scope="module")
def network():
    return read_model(str(Path(__file__).parents[3] / "data/default_format_2.npz"), "default", PixelNetwork.from_arrays)


def test_output_matches_scipy_correlation(network):
    def apply_layer(name, image):
        (channel_count, _, kernel_size, stride, has_relu), matrix = (
            LAYERS[name],
            network.arrays[f"pixels_{name}"].astype(float),
        )
        kernels = matrix[1:].T.reshape(-1, kernel_size, kernel_size, channel_count)
        sums = [
            sum(
                correlate(image[..., channel], kernel[..., channel], mode="constant")
                for channel in range(channel_count)
            )
            for kernel in kernels
        ]
        return np.maximum(np.dstack(sums)[::stride, ::stride] + matrix[0], 0 if has_relu else -np.inf)

    rgb = generate_scene(0, size=(80, 48)).rgb
    embeddings, cells = run_layers(
        normalize_input(rgb.astype(float)), apply_layer, lambda fine, coarse: fine + np.kron(coarse, np.ones((2, 2, 1)))
    )
    output = network(rgb)
    assert output.embeddings == pytest.approx(embeddings, abs=1e-3)
    assert output.boundary_logits == pytest.approx(cells.reshape(24, 40, 2, 2).swapaxes(1, 2).reshape(48, 80), abs=1e-3)


def test_boundary_logits_outperform_contrast(network):
    rows = []
    for index in range(4):
        scene = generate_scene(index, HELD_OUT_SERIES)
        contrast = cv2.morphologyEx(scene.rgb, cv2.MORPH_GRADIENT, np.ones((3, 3))).max(axis=2)
        on_boundary, near_boundary = (
            cv2.morphologyEx(scene.labels, cv2.MORPH_GRADIENT, np.ones((kernel_size, kernel_size))) > 0
            for kernel_size in (3, 9)
        )
        rows.append(
            np.dstack([on_boundary, network(scene.rgb).boundary_logits, contrast])[
                (contrast > 30) & (on_boundary | ~near_boundary)
            ]
        )
    ground_truth, boundary_logits, contrast = np.concatenate(rows).T
    assert roc_auc_score(ground_truth, boundary_logits) > 0.9 > roc_auc_score(ground_truth, contrast)


@pytest.mark.parametrize("shape", [(1, 1), (1, 300_000), (300_000, 1), (481, 321), (1440, 1920)])
def test_input_size_is_bounded_for_any_frame_shape(network, shape):
    output = network(np.zeros((*shape, 3), np.uint8))
    assert output.boundary_logits.shape == shape
    assert 0 < np.prod(output.embeddings.shape[:2]) < 1.1 * 80 * 60
