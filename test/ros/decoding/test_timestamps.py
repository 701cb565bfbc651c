"""Timestamp matching."""

import pytest

from ddcrp_proposals_ros.ros.decoding.timestamps import find_nearest


@pytest.mark.parametrize(
    ("stamp", "tolerance", "expected"),
    [(0, 0, 0), (1, 0, None), (14, 4e-9, 10), (14, 3e-9, None), (15, 1, 20), (5, 1, 0), (99, 1, 20)],
)
def test_nearest_stamp_within_tolerance_is_returned_and_last_wins_ties(stamp, tolerance, expected):
    assert find_nearest(stamp, [10, 0, 20], tolerance, key=int) == expected
