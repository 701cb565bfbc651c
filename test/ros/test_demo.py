"""examples/demo.py."""

import json
import subprocess
import sys
from pathlib import Path

from support.ros_graph import STARTUP_TIMEOUT

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.offline.io.images import read_rgb, write_image

DEMO = Path(__file__).parents[2] / "examples/demo.py"


def run_demo(directory, *arguments):
    command = [sys.executable, DEMO, *arguments]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=2 * STARTUP_TIMEOUT)


def test_default_run_replaces_its_overlay_and_builds_map(tmp_path):
    (tmp_path / "out/demo").mkdir(parents=True)
    (tmp_path / "out/demo/coffee.png").write_text("an earlier overlay")
    result = run_demo(tmp_path)
    assert result.returncode == 0, result.stderr
    assert read_rgb(tmp_path / "out/demo/coffee.png").shape == (400, 600, 3)
    objects = json.loads((tmp_path / "out/demo/scene/scene.json").read_text())["objects"]
    assert len(objects) >= 4 and f"{len(objects)} objects" in result.stdout


def test_sequence_directory_is_processed_and_invalid_image_skipped(tmp_path, rendering):
    image_directory = tmp_path / "my kitchen/rgb"
    image_directory.mkdir(parents=True)
    (image_directory / "broken.jpg").write_text("not an image")
    write_image(image_directory / "table.png", rendering.rgb)
    result = run_demo(tmp_path, image_directory.parent, "--out", "overlays")
    expected = Proposer().propose(rendering.rgb)
    assert result.returncode == 0, result.stderr
    assert "broken.jpg" in result.stderr
    assert f"table.png: {len(expected)} detections" in result.stdout and f"{expected.scores[0]:.3f}" in result.stdout
    assert (read_rgb(tmp_path / "overlays/table.png") != rendering.rgb).any()


def test_missing_input_gives_one_error_line(tmp_path):
    result = run_demo(tmp_path, "absent.jpg")
    assert result.returncode and len(result.stderr.splitlines()) == 1 and "absent.jpg" in result.stderr
    assert not (tmp_path / "out").exists()
