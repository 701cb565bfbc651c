import numpy as np
import pytest

from ddcrp_proposals_ros.core.config import Config
from ddcrp_proposals_ros.core.frame import Frame
from ddcrp_proposals_ros.core.learned.handcrafted import columns
from ddcrp_proposals_ros.core.learned.handcrafted.extraction.embeddings import prepend_embeddings, project_features
from ddcrp_proposals_ros.core.learned.handcrafted.extraction.superpixel_graph import build_superpixel_graph
from ddcrp_proposals_ros.core.learned.handcrafted.regions import merge_regions
from ddcrp_proposals_ros.core.superpixels.extraction import extract_superpixels
from ddcrp_proposals_ros.core.threads import SINGLE_THREAD
from ddcrp_proposals_ros.offline.scenes import generate_scene


@pytest.fixture(scope="module")
def graph():
    scene = generate_scene(3, size=(160, 120))
    frame = Frame.from_arrays(scene.rgb)
    superpixels = extract_superpixels(frame, Config.from_settings(superpixels=200))
    return build_superpixel_graph(frame, superpixels, None, SINGLE_THREAD), superpixels


def test_merge_regions_sums_statistics_and_orients_signed_columns(graph):
    regions, superpixels = graph
    band = np.unique(superpixels.boxes[:, 0] // 45, return_inverse=True)[1]
    assignments = ((band + 2) % (band.max() + 1)).astype(np.uint16)  # reverses the direction of some edges
    merged = merge_regions(regions, assignments, np.zeros(len(regions.edges), np.float32))

    image, pixels_per_unit = assignments[superpixels.labels].astype(int), np.sqrt(superpixels.labels.size)
    assert merged.sums[:, columns.AREA] == pytest.approx(np.bincount(image.ravel()) / image.size, rel=1e-4)
    for (first, second), edge_sum in zip(merged.edges, merged.edge_sums):
        rightwards, leftwards, downwards, upwards = (
            np.sum((one == first) & (other == second))
            for pair in ((image[:, :-1], image[:, 1:]), (image[:-1], image[1:]))
            for one, other in (pair, pair[::-1])
        )
        expected = [rightwards + leftwards + downwards + upwards, rightwards - leftwards, downwards - upwards]
        assert edge_sum[[columns.LENGTH, columns.NORMAL_X, columns.NORMAL_Y]] * pixels_per_unit == pytest.approx(
            expected, abs=0.01
        )
    total_length = merged.edge_sums[:, columns.LENGTH].sum() + merged.sums[:, columns.INNER_LENGTH].sum()
    assert total_length == pytest.approx(regions.edge_sums[:, columns.LENGTH].sum(), rel=1e-4)


def test_embeddings_are_sampled_at_centroids(graph):
    regions, superpixels = graph
    centers = np.dstack(np.meshgrid(np.arange(16) * 10 + 4.5, np.arange(12) * 10 + 4.5))
    projection = np.float32([[1, 2], [1, 0], [0, 1]])
    means = (
        prepend_embeddings(regions, (120, 160), project_features(centers, projection)).embeddings
        / regions.sums[:, [columns.AREA]]
    )
    expected = (superpixels.moments[:, 1:3] / superpixels.areas[:, None]).clip(4.5, (154.5, 114.5)) + projection[0]
    assert means == pytest.approx(expected, abs=0.01)
