import cv2
import numpy as np
import pytest

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.core.config import Config
from ddcrp_proposals_ros.core.frame import Frame
from ddcrp_proposals_ros.core.learned import channels, columns
from ddcrp_proposals_ros.core.learned.cell_superpixels import label_pixels
from ddcrp_proposals_ros.core.learned.features import LOG_AREA, find_distant_edges
from ddcrp_proposals_ros.core.learned.model import FrameFeatures
from ddcrp_proposals_ros.core.learned.network_views import compute_views
from ddcrp_proposals_ros.core.learned.regions import RegionGraph, merge_regions
from ddcrp_proposals_ros.core.superpixels.extraction import Superpixels
from ddcrp_proposals_ros.core.threads import SINGLE_THREAD
from ddcrp_proposals_ros.offline.scenes import on_table, render, standing


@pytest.fixture(scope="module")
def rendering():
    """A pole divides the box behind it, which has label 1."""
    solids = [standing((0.26, 0.06, 0.1), (0, 0.1), (200, 40, 30)), standing((0.03, 0.03, 0.3), (0, 0), (30, 90, 200))]
    return render(on_table(solids), 0, drop_solids=False)


@pytest.mark.parametrize("use_depth", [False, True])
def test_posterior_contains_an_object_that_an_occluder_divides(rendering, use_depth):
    expected = rendering.labels == 1
    assert cv2.connectedComponents(expected.astype(np.uint8))[0] == 3
    proposer = Proposer(suppress=False, chains=32)
    proposals = proposer.propose(rendering.rgb, rendering.depth if use_depth else None, rendering.intrinsics)
    overlaps = proposals.membership @ np.bincount(proposals.superpixels.ravel(), expected.ravel())
    assert (overlaps / (proposals.areas + expected.sum() - overlaps)).max() > 0.85


def test_distant_edge_leads_to_the_nearest_larger_region_that_is_not_adjacent():
    descriptors, sums = np.zeros((2, 4, columns.COLUMN_COUNT), np.float32)
    descriptors[:, [channels.OBJECTNESS, channels.MASK_QUALITY]], sums[:, columns.AREA] = 1, 100
    descriptors[:, 5], descriptors[:, LOG_AREA] = (0, 0.1, 0.3, 5), (1, 2, 3, 4)
    edges, edge_sums = np.array([[0, 1], [1, 2]], np.int32), np.ones((2, columns.EDGE_COLUMN_COUNT), np.float32)
    graph = RegionGraph(sums, np.zeros((4, 4), np.float32), np.ones(4, np.uint64), edges, edge_sums)
    assert find_distant_edges(graph, descriptors).tolist() == [[0, 1], [1, 2], [0, 2]]


def test_superpixels_follow_an_outline_inside_cells():
    is_inside = cv2.circle(np.zeros((120, 160), np.uint8), (77, 61), 33, 1, -1)
    rgb, cells = np.dstack([200 * is_inside] * 3), np.zeros((24, 32, channels.CHANNEL_COUNT), np.float32)
    cells[..., 5] = 2 * cv2.resize(is_inside.astype(np.float32), (32, 24), interpolation=cv2.INTER_AREA)
    cells[..., channels.OBJECTNESS] = 1
    colours, inverse_depth = cv2.resize(rgb, (32, 24)).astype(np.float32), np.full((24, 32), np.nan, np.float32)
    labels = label_pixels(Frame.from_arrays(rgb), cells, colours, inverse_depth, 100, SINGLE_THREAD).ravel()
    inside_counts, areas = np.bincount(labels, is_inside.ravel()), np.bincount(labels)
    assert np.minimum(inside_counts, areas - inside_counts).sum() < 60  # whole cells would mislabel 190 pixels


def test_merged_graph_equals_graph_of_merged_superpixels(rendering):
    proposer = Proposer()
    proposals = proposer.propose(rendering.rgb, rendering.depth, rendering.intrinsics)
    superpixels, grid = proposer.model.process_pixels(proposals.geometry)
    partition = proposals.samples[3]
    tables = Superpixels.from_labels(partition[superpixels.labels], superpixels.lab)
    fine, expected = (
        FrameFeatures.from_grid(grid, each, SINGLE_THREAD).view_regions[0] for each in (superpixels, tables)
    )
    merged = merge_regions(fine, partition)
    np.testing.assert_allclose(
        merged.sums[:, : columns.INNER_EDGES], expected.sums[:, : columns.INNER_EDGES], 1e-3, 0.01
    )
    np.testing.assert_array_equal(merged.extents, expected.extents)

    def sort_edge_sums(graph):
        sums = graph.edge_sums.copy()
        sums[:, columns.FARTHER] *= np.sign(graph.edges[:, 1] - graph.edges[:, 0])
        return sums[np.lexsort(np.sort(graph.edges).T)]

    np.testing.assert_allclose(sort_edge_sums(merged), sort_edge_sums(expected), 1e-3, 1e-3)


def test_mirrored_and_smaller_views_predict_the_same_box(rendering):
    config, network = Config.from_settings(network_views=4), Proposer().model.weights.pixel_network
    views = compute_views(rendering.rgb, network, config)
    rows, columns = np.nonzero(rendering.labels[2::5, 2::5] == 1)
    is_left = columns < columns.min() + 6
    for cells in views:
        left, _, right, _ = cells[rows[is_left], columns[is_left], channels.BOX : channels.BOX + 4].mean(axis=0)
        assert cells.shape == views[0].shape
        assert 1 < left < right / 1.5
