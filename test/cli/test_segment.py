import numpy as np
import pytest
import skimage.data

from ddcrp_proposals_ros import sample_segmentations
from ddcrp_proposals_ros.cli.main import main
from ddcrp_proposals_ros.offline.io.images import read_labels, read_rgb, write_image

RGB = np.ascontiguousarray(skimage.data.chelsea()[::3, ::3])


@pytest.fixture
def image_directory(tmp_path):
    directory = tmp_path / "my images"
    directory.mkdir()
    write_image(directory / "cat.png", RGB)
    (directory / "broken.jpg").write_bytes(b"not an image")
    return directory


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_output_equals_library_result_and_invalid_image_is_skipped(image_directory, tmp_path, capsys, jobs):
    out, expected = tmp_path / "out", sample_segmentations(RGB, model="ddcrp", window=2)
    assert (
        main(["segment", str(image_directory), "--out", str(out), "--model", "ddcrp", "--window", "2", "--jobs", jobs])
        == 0
    )
    np.testing.assert_array_equal(read_labels(out / "labels/cat.png"), expected.labels)
    np.testing.assert_allclose(
        read_labels(out / "boundaries/cat.png") / 255, expected.boundary_probability(), atol=0.002
    )
    assert read_rgb(out / "overlays/cat.png").shape == RGB.shape
    captured = capsys.readouterr()
    assert captured.out == f"cat.png: {expected.labels.max() + 1} regions\n"
    assert "broken.jpg" in captured.err and "1 skipped" in captured.err


def test_earlier_output_requires_overwrite(image_directory, tmp_path):
    command = ["segment", str(image_directory / "cat.png"), "--out", str(tmp_path / "out")]
    assert [main(command), main(command), main([*command, "--overwrite"])] == [0, 1, 0]


@pytest.mark.parametrize("name", ["broken.jpg", "missing.jpg"])
def test_invalid_input_is_reported_without_output(image_directory, tmp_path, capsys, name):
    assert main(["segment", str(image_directory / name), "--out", str(tmp_path / "out")]) == 1
    assert name in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
