import cv2
import numpy as np
import pytest
import skimage.data
from skimage.measure import label as connected_labels
from skimage.segmentation import find_boundaries

from ddcrp_proposals_ros import sample_prior, sample_segmentations, segment
from ddcrp_proposals_ros.core.segmentation.histograms import Histograms
from ddcrp_proposals_ros.core.segmentation.result import Segmentations
from ddcrp_proposals_ros.offline.evaluation.partition_metrics import score_partition
from ddcrp_proposals_ros.offline.scenes import generate_scene

PHOTO = np.ascontiguousarray(skimage.data.coffee()[::2, ::2])
QUADRANTS = np.kron([[0, 1], [2, 3]], np.ones((60, 80), int))
COLOURS = np.array([(200, 30, 30), (30, 180, 40), (30, 40, 200), (220, 220, 60)], np.uint8)
VARIANTS = [{"model": model, "links": links} for model in ("ddcrp", "rddcrp") for links in ("window", "learned")]


def count_components(labels):
    return connected_labels(labels + 1, connectivity=1).max()


@pytest.mark.parametrize("settings", [*VARIANTS, {"window": 2}, {"window": 2, "links": "learned"}], ids=str)
def test_uniform_quadrants_are_recovered(settings):
    assert score_partition(segment(COLOURS[QUADRANTS], **settings), [QUADRANTS])["covering"] > 0.97


def test_texture_separates_regions():
    rows, columns = np.indices((321, 480))
    stripes = np.where(columns < 240, rows, columns) // 3 % 2
    rgb = np.array([(60, 60, 60), (200, 200, 200)], np.uint8)[stripes]
    assert score_partition(segment(rgb, compactness=100), [columns < 240])["pri"] > 0.9


def test_only_hierarchy_groups_disconnected_patches():
    rgb = np.full((120, 160, 3), 120, np.uint8)
    rgb[30:90, 15:55] = rgb[30:90, 105:145] = COLOURS[0]
    flat, grouped = segment(rgb, "ddcrp"), segment(rgb, "rddcrp")
    assert flat[60, 35] != flat[60, 125]
    assert grouped[60, 35] == grouped[60, 125] != grouped[60, 80]


def test_window_1_gives_connected_regions_and_window_3_fewer_disconnected_ones():
    narrow, wide = (sample_segmentations(PHOTO, model="ddcrp", window=window) for window in (1, 3))
    for labels in narrow.labels, narrow.sample(0):
        assert count_components(labels) == labels.max() + 1
    assert wide.labels.max() < narrow.labels.max()
    assert count_components(wide.labels) > wide.labels.max() + 1


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_result_depends_on_seed_but_not_on_thread_count(settings):
    first, other_seed, repeated = (segment(PHOTO, seed=s, threads=t, **settings) for s, t in [(1, 1), (2, 1), (1, 3)])
    np.testing.assert_array_equal(first, repeated)
    assert (first != other_seed).any()


@pytest.mark.parametrize("links", ["window", "learned"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 2), (900, 1200)])
def test_blank_image_of_any_shape_is_one_region(shape, links):
    np.testing.assert_array_equal(segment(np.zeros((*shape, 3), np.uint8), links=links), np.zeros(shape))


def test_labels_are_sorted_by_area_at_input_resolution():
    result = sample_segmentations(cv2.resize(PHOTO, (1200, 800)), chains=3, samples=2)
    areas = np.bincount(result.labels.ravel())
    assert len(result) == 6
    assert result.labels.shape == result.sample(5).shape == result.boundary_probability().shape == (800, 1200)
    assert areas.min() > 0 and areas[0] == areas.max()


def test_consensus_and_boundary_probability_match_samples():
    superpixels = np.repeat([[0, 0, 0, 1, 1, 1, 2, 2, 2]], 2, axis=0).astype(np.uint16)
    samples = np.array([(0, 0, 1), (2, 2, 0), (1, 1, 2), (0, 1, 2)], np.uint16)
    result = Segmentations(samples, superpixels, (2, 9), connected=True)
    np.testing.assert_array_equal(result.labels, superpixels == 2)
    np.testing.assert_array_equal(result.boundary_probability(), [[0, 0, 0.25, 0.25, 0, 1, 1, 0, 0]] * 2)


def test_histograms_count_every_pixel_once():
    histograms = Histograms(COLOURS[QUADRANTS], QUADRANTS.astype(np.uint16), 4)
    for shift_index in range(8):
        colours = histograms.count_colours(shift_index)
        assert (colours.shape, histograms.texton_counts.shape) == ((4, 120), (4, 128))
        np.testing.assert_array_equal(colours.sum(axis=1), histograms.texton_counts.sum(axis=1))
        assert len(set(colours.argmax(axis=1))) == 4


def test_prior_regions_grow_with_window_and_hierarchy():
    def count_regions(**settings):
        return np.mean([len(set(sample)) for sample in sample_prior(PHOTO, chains=3, **settings).samples])

    assert count_regions(model="ddcrp") > 2 * count_regions(model="ddcrp", window=2)
    assert count_regions(model="ddcrp") > 5 * count_regions(model="rddcrp")
    assert count_regions(model="ddcrp") == count_regions(model="rddcrp", log_gamma=100)


def test_learned_links_cross_object_boundaries_less_often():
    scene = generate_scene(23)

    def measure_crossing_rate(links):
        boundary_probability = sample_prior(scene.rgb, model="ddcrp", links=links).boundary_probability()
        return 1 - boundary_probability[find_boundaries(scene.labels) & (boundary_probability > 0)].mean()

    assert measure_crossing_rate("learned") < 0.7 * measure_crossing_rate("window")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "crp"}, "model must be one of"),
        ({"links": "all"}, "links must be one of"),
        ({"window": -1}, "window must be from"),
        ({"window": 1.5}, "must be an integer"),
        ({"model": "ddcrp", "log_gamma": 1}, "not used by model"),
        ({"tempering": 0.5}, "not used by links"),
        ({"chain": 2}, "the nearest is 'chains'"),
    ],
)
def test_invalid_settings_are_rejected(settings, message):
    with pytest.raises(ValueError, match=message):
        segment(PHOTO, **settings)


def test_greyscale_image_is_rejected():
    with pytest.raises(ValueError, match="H x W x 3 uint8"):
        segment(PHOTO[..., 0])
