"""Model files of formats 1 and 2 give the results that release 0.2.0 recorded in `results_0_2_0.npz`."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from llvmlite import binding
from skimage import data

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.core.learned.handcrafted.extraction import backbone
from ddcrp_proposals_ros.offline.evaluation.frame_metrics import compute_box_ious

DATA = Path(__file__).parents[3] / "data"
RECORDING_PLATFORM = (22, "znver3")  # LLVM version and CPU
MODEL_NAMES = ["default_format_1", "default_format_2", "accurate_format_2", "paper_format_1"]


def compute_synthetic_features(rgb):
    """Replace DINOv2, which needs PyTorch and a download, by fixed features of the same shape."""
    colours = cv2.resize(rgb, (32, 24), interpolation=cv2.INTER_AREA)
    return np.sin(colours @ np.cos(np.arange(3 * 768).reshape(3, 768) ** 2) / 100).astype(np.float32)


@pytest.fixture
def recorded(monkeypatch):
    monkeypatch.setattr(backbone, "Backbone", lambda name, thread_count: compute_synthetic_features)
    return np.load(DATA / "results_0_2_0.npz")


def create_proposer(model_name, **settings):
    return Proposer(model_name.partition("_")[0], model_file=DATA / f"{model_name}.npz", **settings)


def propose_recorded_frame(recorded, model_name, modality):
    depth_arguments = (recorded["depth"], recorded["intrinsics"]) if modality == "rgbd" else ()
    return create_proposer(model_name).propose(recorded["rgb"], *depth_arguments)


@pytest.mark.skipif(
    (binding.llvm_version_info[0], binding.get_host_cpu_name()) != RECORDING_PLATFORM,
    reason="another compiler or CPU rounds differently, which changes the chain as another seed would",
)
@pytest.mark.parametrize("modality", ["colour", "rgbd"])
@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_proposals_equal_recorded_results(recorded, model_name, modality):
    proposals, expected = propose_recorded_frame(recorded, model_name, modality), recorded[f"{model_name}_{modality}"]
    np.testing.assert_array_equal(np.column_stack([proposals.boxes, proposals.areas])[:20], expected[:, :5])
    assert proposals.scores[:20] == pytest.approx(expected[:, 5], abs=1e-3)  # ONNX Runtime rounds differently
    assert len(proposals.objects) == recorded[f"{model_name}_{modality}_object_count"]


@pytest.mark.parametrize("modality", ["colour", "rgbd"])
@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_proposals_match_recorded_results_within_sampling_noise(recorded, model_name, modality):
    proposals, expected = propose_recorded_frame(recorded, model_name, modality), recorded[f"{model_name}_{modality}"]
    ious = compute_box_ious(expected[:10, :4], proposals.boxes)
    assert ious.max(axis=1).mean() > 0.85
    assert np.abs(proposals.scores[ious.argmax(axis=1)] - expected[:10, 5]).mean() < 0.1


@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_defaults_are_the_recorded_ones_unless_overridden(recorded, model_name):
    expected = json.loads(str(recorded[f"{model_name}_defaults"])) | {"chains": 5}
    config = create_proposer(model_name, chains=5).config
    assert {name: getattr(config, name) for name in expected} == expected


def test_results_do_not_depend_on_thread_count(recorded):
    rgb = recorded["rgb"][100:177, 100:151]  # small convolutions are the ones that libraries split differently
    single, multiple = (create_proposer("default_format_2", threads=count).propose(rgb) for count in (1, 3))
    np.testing.assert_array_equal(single.scores, multiple.scores)


def test_accurate_model_names_missing_extra():
    script = (
        "import sys; sys.modules['torch'] = None; import ddcrp_proposals_ros as d;"
        "d.Proposer('accurate', model_file=sys.argv[1])"
    )
    command = [sys.executable, "-c", script, DATA / "accurate_format_2.npz"]
    assert "make env EXTRAS=accurate" in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()[-1]


@pytest.mark.torch
def test_backbone_loads_from_directory(tmp_path):
    from transformers import AutoModel

    AutoModel.from_pretrained("facebook/dinov2-small").save_pretrained(tmp_path / "dino")
    from_directory, from_hub = (
        create_proposer("accurate_format_2", backbone=name).propose(data.coffee()[::2, ::2])
        for name in (tmp_path / "dino", None)
    )
    np.testing.assert_array_equal(from_directory.scores, from_hub.scores)
    with pytest.raises(ValueError, match="cannot load the backbone"):
        create_proposer("accurate_format_2", backbone=tmp_path / "missing")
