"""`ddcrp eval`."""

import json

import numpy as np
import pytest
from support.commands import DEPTH, LABELS, RGB

from ddcrp_proposals_ros import segment
from ddcrp_proposals_ros.offline.io.images import read_rgb, write_image


def test_eval_writes_json_and_plots(run_ddcrp, scene, tmp_path):
    write_image(scene / "rgb/frame11.png", RGB)
    write_image(scene / "label/frame11.png", LABELS[:60])
    captured = run_ddcrp("eval", "lab", scene, "--use-depth", "--sequences", "--out", "out")
    assert "frame11.png: the image is 160x120, but its labels are 160x60" in captured.err
    results = json.loads((tmp_path / "out/results.json").read_text())
    lab = results["sources"]["lab"]
    assert (lab["frames"], lab["depth_frames"], lab["objects"], results["skipped"]) == (2, 2, 4, 1)
    assert lab["mask_recall@200"] == lab["curves"]["global_recall"][-1] == 1
    assert all(lab[key] > 0.5 and f"{lab[key]:.3f}" in captured.out for key in ("point_iou", "box_iou"))
    assert f"{lab['ar@100']:.3f}" in captured.out
    assert read_rgb("out/curves.png").std() and read_rgb("out/reliability.png").std()


def test_eval_has_full_recall_on_own_coco_file(run_ddcrp, scene, tmp_path):
    run_ddcrp("propose", scene, "--preset", "paper", "--out", "proposed")
    run_ddcrp("eval", "proposed/proposals.json", "--images", scene / "rgb", "--preset", "paper", "--out", "out")
    summary = json.loads((tmp_path / "out/results.json").read_text())["sources"]["proposals"]
    assert summary["mask_recall@200"] == 1
    assert "ece" not in summary  # the paper's scores are not probabilities


def test_eval_substitutes_source_in_model_file(run_ddcrp, scene):
    assert "without-lab.npz" in run_ddcrp("eval", "lab", "--model-file", "without-{source}.npz", status=1).err


def test_eval_scores_segmentations(run_ddcrp, scene, tmp_path):
    for label in list((scene / "label").iterdir()):
        label.unlink()
    write_image(scene / "label/frame2_0.png", segment(RGB, model="ddcrp", window=2).astype(np.uint16))
    assert "PRI" in run_ddcrp("eval", "lab", "--model", "ddcrp", "--window", 2, "--out", "out").out
    (summary,) = json.loads((tmp_path / "out/results.json").read_text())["segmentations"].values()
    assert [summary[key] for key in ("frames", "pri", "voi", "covering")] == pytest.approx([1, 1, 0, 1])


def test_eval_counts_images_without_labels_or_depth(run_ddcrp, scene):
    write_image(scene / "rgb/unlabelled.png", RGB)
    (scene / "depth/frame2.png").unlink()
    write_image(scene / "depth/frame10.png", 0 * DEPTH)
    stderr = run_ddcrp("eval", "lab", "--use-depth").err
    assert "ignored 1 of its images" in stderr and "unlabelled.png" in stderr
    assert "in 1 of 2 frames, there is no depth file" in stderr
    assert "in 1 of 2 frames, the depth image has no valid pixel" in stderr
