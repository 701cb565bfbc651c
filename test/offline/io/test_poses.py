"""poses.txt."""

import numpy as np
import pytest

from ddcrp_proposals_ros.offline.io.poses import PoseFile

VALUES = "1.5 2 3 0 0 0.70711 0.70711"


def read_pose(directory, text, name="000017"):
    (directory / "poses.txt").write_bytes(text.encode())
    return PoseFile(directory / "poses.txt").get_pose(name)


@pytest.mark.parametrize(
    "text",
    [
        f"000017 {VALUES}",
        f"\ufeff# comment\r\n\r\nNAME tx ty tz qx qy qz qw\r\n000017\t{VALUES}  # comment\r\n",
        f"17 {VALUES}\n17 {VALUES}",
        f"rgb/000017.jpg {VALUES}",
        f"000017 {VALUES}".replace(" ", ", "),
    ],
)
def test_equivalent_spellings_give_same_pose(tmp_path, text):
    expected = [[0, -1, 0, 1.5], [1, 0, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]]
    np.testing.assert_allclose(read_pose(tmp_path, text), expected, atol=1e-9)


def test_name_may_contain_spaces(tmp_path):
    assert read_pose(tmp_path, f"frame 1 {VALUES}", "frame 1")[0, 3] == 1.5


@pytest.mark.parametrize("text", [f"18 {VALUES}", "17" + " nan" * 7])
def test_missing_or_lost_pose_is_none(tmp_path, text):
    assert read_pose(tmp_path, text) is None


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("17 1 2 3", "expected 'NAME tx"),
        (f"17 {VALUES}".replace(".", ","), "decimal points"),
        ("17 0 0 0 1 1.5 2 3", "unit quaternion"),
        ("1 0 0 0 0 0 0 1", "second, different pose"),
    ],
)
def test_malformed_line_is_reported(tmp_path, line, cause):
    with pytest.raises(ValueError, match=rf"poses\.txt: line 2: .*{cause}"):
        read_pose(tmp_path, f"1 {VALUES}\n{line}")
