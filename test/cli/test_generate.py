"""`ddcrp generate`."""

import numpy as np
import pytest

from ddcrp_proposals_ros.cli.main import main
from ddcrp_proposals_ros.offline.datasets import read_dataset
from ddcrp_proposals_ros.offline.scenes import generate_scene


def test_dataset_equals_library_result_and_is_not_replaced(tmp_path):
    command = ["generate", str(tmp_path / "my scenes"), "--count", "2", "--seed", "3"]
    assert main(command) == 0
    frames, expected = read_dataset(tmp_path / "my scenes"), generate_scene(1, seed=3)
    assert len(frames) == 2
    assert frames[1].intrinsics == expected.intrinsics
    np.testing.assert_array_equal(frames[1].read_labels(), expected.labels)
    np.testing.assert_array_equal(frames[1].read_depth(), expected.depth)
    assert np.abs(frames[1].rgb().astype(int) - expected.rgb).mean() < 6
    assert main(command) == 1


def test_overwrite_removes_earlier_scenes_but_not_recorded_ones(tmp_path):
    assert main(["generate", str(tmp_path), "--count", "3"]) == 0
    recorded_camera = '{"fx": 525.0, "fy": 525.0, "cx": 319.5, "cy": 239.5}'
    (tmp_path / "00002/camera.json").write_text(recorded_camera)
    assert main(["generate", str(tmp_path), "--count", "1", "--overwrite"]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["00000", "00002"]
    (tmp_path / "00000/camera.json").write_text(recorded_camera)
    assert main(["generate", str(tmp_path), "--count", "1", "--overwrite"]) == 1


@pytest.mark.parametrize("option", ["--count", "--seed"])
def test_negative_numbers_are_rejected(option, tmp_path, capsys):
    assert main(["generate", str(tmp_path / "out"), option, "-1"]) == 1
    assert option in capsys.readouterr().err
