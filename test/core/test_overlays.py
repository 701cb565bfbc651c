"""Overlay rendering."""

import numpy as np
import pytest

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.core.overlays import STYLES, draw_labels, draw_proposals, get_id_colours

RGB = np.full((240, 320, 3), 128, np.uint8)
RGB[90:160, 120:200] = 200, 30, 30


@pytest.fixture(scope="module")
def proposals():
    """Only the red square's proposal, at a working resolution of half the input size."""
    unfiltered = Proposer(working_pixels=120 * 160, blur=0.0, object_score=0.0).propose(RGB)
    (square,) = np.flatnonzero(abs(unfiltered.boxes - (120, 90, 200, 160)).max(axis=1) <= 4)[:1]
    return unfiltered.take(np.array([square]))


@pytest.mark.parametrize("style", STYLES)
def test_overlay_is_a_new_image_of_the_given_size(proposals, style):
    original = RGB.copy()
    assert draw_proposals(proposals, style).shape == (120, 160, 3)
    assert (draw_proposals(proposals, style, rgb=RGB) != RGB).any()
    assert np.array_equal(RGB, original)


@pytest.mark.parametrize("style", ["objects", "boxes", "proposals"])
def test_contour_has_id_colour_and_background_is_unchanged(proposals, style):
    overlay = draw_proposals(proposals, style, ids=np.array([300]), rgb=RGB)
    assert np.array_equal(overlay[125, proposals.boxes[0, 0]], get_id_colours([300 if style == "objects" else 1])[0])
    assert np.array_equal(overlay[170:], RGB[170:])
    assert np.array_equal(draw_proposals(proposals.take(np.arange(0)), style, rgb=RGB), RGB)


def test_heat_map_is_brightest_on_the_proposal(proposals):
    brightness = draw_proposals(proposals, "heat", rgb=RGB).sum(axis=2)
    assert brightness[proposals.mask(0)].min() > brightness[~proposals.mask(0)].max()


def test_every_nonzero_label_is_drawn():
    labels = np.tile(np.repeat([0, 255, 256, 510, 65535], 64), (240, 1)).astype(np.uint16)
    assert np.array_equal((draw_labels(RGB, labels) != RGB).any(axis=2), labels != 0)
