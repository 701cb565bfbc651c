import json
import subprocess
import sys

import numpy as np
import pytest

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.cli.main import main
from ddcrp_proposals_ros.offline.datasets import read_dataset
from ddcrp_proposals_ros.offline.evaluation import evaluate
from ddcrp_proposals_ros.offline.scenes import generate_scene
from ddcrp_proposals_ros.offline.training import views
from ddcrp_proposals_ros.offline.training.overlaps import Overlaps
from ddcrp_proposals_ros.offline.training.sources import read_background_polygons


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data") / "kitchen"
    for index in range(4):
        generate_scene(index, size=(320, 240)).save(directory / f"scene{index}")
    return directory


@pytest.mark.parametrize("preset", ["default", "paper", "accurate"])
def test_trained_model_loads_and_recalls_its_training_objects(dataset, tmp_path, preset):
    model_path = tmp_path / "kitchen.npz"
    assert main(["train", str(dataset), "--out", str(model_path), "--preset", preset, "--views", "16"]) == 0
    assert np.load(model_path)["format_version"] == 3
    proposer = Proposer(preset, model_file=model_path)
    summary = evaluate(read_dataset(dataset), lambda frame: proposer.propose(frame.rgb()))["kitchen"]
    assert summary["mask_recall@20"] > (0.1 if preset == "paper" else 0.3)
    assert main(["train", str(dataset), "--out", str(model_path)]) != 0  # the output exists


def test_frames_without_objects_are_rejected_without_output(tmp_path, capsys):
    scene = generate_scene(0, size=(160, 120))
    scene.labels[:] = 0
    scene.save(tmp_path / "empty/scene")
    assert main(["train", str(tmp_path / "empty"), "--out", str(tmp_path / "model.npz")]) != 0
    assert "too few labelled objects" in capsys.readouterr().err
    assert not (tmp_path / "model.npz").exists()


def test_unlabelled_and_ignored_regions_have_no_iou_target():
    labels = np.repeat([[views.UNLABELLED, views.BACKGROUND, 7, views.IGNORED]], 200, axis=0)
    overlaps = Overlaps.from_labels(np.tile(np.arange(4), (200, 1)), labels)
    iou, is_labelled = overlaps.compute_best_iou(overlaps.count_regions(np.arange(4)))
    assert is_labelled.tolist() == [False, True, True, False]
    assert iou.tolist() == [0, 0, 1, 0]


def test_background_polygons_do_not_overwrite_labelled_objects(dataset, tmp_path):
    (tmp_path / "polygons.json").write_text(json.dumps({"frame": [[0, 0, 159, 0, 159, 239, 0, 239]]}))
    frame = read_dataset(dataset)[0]
    view = views.View.from_frame(frame, False, read_background_polygons(tmp_path / "polygons.json")["frame"], 320 * 240)
    fill_labels = np.where(np.arange(320) < 160, views.BACKGROUND, views.UNLABELLED)
    is_object = frame.read_labels() > 0
    assert np.array_equal(view.labels > 0, is_object)
    assert np.array_equal(view.labels.clip(max=1), np.where(is_object, 1, fill_labels))


def test_held_out_model_equals_model_trained_on_remaining_sources(dataset, tmp_path):
    generate_scene(9, size=(320, 240)).save(tmp_path / "garage/scene")
    options = ["--preset", "paper", "--out"]
    arguments = ["train", str(dataset), str(tmp_path / "garage"), "--held-out", "garage"]
    assert main([*arguments, *options, str(tmp_path / "both.npz")]) == 0
    assert main(["train", str(dataset), *options, str(tmp_path / "single.npz")]) == 0
    single, held_out, full = (np.load(tmp_path / f"{name}.npz")["centre"] for name in ("single", "both-garage", "both"))
    assert np.array_equal(single, held_out)
    assert not np.array_equal(single, full)
    assert main(["train", str(dataset), "--held-out", "kitchen", *options, str(tmp_path / "none.npz")]) != 0


def test_command_modules_do_not_import_heavy_libraries():
    script = (
        "import sys, ddcrp_proposals_ros.cli.train_pixels, ddcrp_proposals_ros.cli.train;"
        "print(*{'numba', 'sklearn', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
