from pathlib import Path

import numpy as np
import pytest

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.cli.main import main
from ddcrp_proposals_ros.core.learned import channels
from ddcrp_proposals_ros.core.learned.pixel_network import OnnxPixelNetwork, load_pixel_network
from ddcrp_proposals_ros.core.model_file import read_model
from ddcrp_proposals_ros.offline.io.images import write_image
from ddcrp_proposals_ros.offline.scenes import generate_scene, on_table, render, standing

DATA = Path(__file__).parents[2] / "data"


@pytest.fixture(scope="module")
def scene():
    return generate_scene(0, size=(320, 256))


@pytest.fixture
def dataset(scene, tmp_path):
    scene.save(tmp_path / "kitchen/scene")
    return str(tmp_path / "kitchen")


def run_network(network, rgb):
    return network.run(rgb, rgb.size // 3)


@pytest.mark.torch
def test_import_and_export_preserve_the_network(scene):
    from ddcrp_proposals_ros.offline.training.pixels.export import export_network, import_network

    shipped = read_model("", "default", load_pixel_network)
    exported = OnnxPixelNetwork(export_network(import_network(shipped.graph), [scene.rgb]))
    errors = np.abs(run_network(exported, scene.rgb) - run_network(shipped, scene.rgb))
    assert errors[..., : channels.BOX].mean() < 0.05
    assert errors[..., channels.BOX_QUALITY :].mean() < 0.03


@pytest.mark.torch
def test_fine_tuning_learns_the_labels(scene):
    from ddcrp_proposals_ros.offline.training.pixels.images import TrainingImage
    from ddcrp_proposals_ros.offline.training.pixels.label_maps import BACKGROUND
    from ddcrp_proposals_ros.offline.training.pixels.trainer import train_network

    inverted_labels = np.where(scene.labels > 0, BACKGROUND, 1).astype(np.uint8)
    shipped, images = (
        read_model("", "default", load_pixel_network),
        [TrainingImage(np.dstack([scene.rgb, inverted_labels]), False, "")],
    )
    tuned = OnnxPixelNetwork(train_network(images, shipped.graph, 12, lambda: None))
    before, after = (run_network(network, scene.rgb)[..., channels.OBJECTNESS] for network in (shipped, tuned))
    is_relabelled = scene.labels[2::4, 2::4] == 0
    assert after[is_relabelled].mean() > before[is_relabelled].mean() + 0.05


@pytest.mark.torch
def test_fine_tuned_model_runs_and_passes_its_network_on(scene, dataset, tmp_path):
    pixels_path, model_path = (str(tmp_path / name) for name in ("pixels.npz", "model.npz"))
    assert main(["train-pixels", dataset, "--out", pixels_path, "--steps", "1"]) == 0
    assert main(["train-pixels", dataset, "--out", pixels_path, "--steps", "1"]) == 1  # the output exists
    assert len(Proposer(model_file=pixels_path).propose(scene.rgb).objects)
    assert main(["train", dataset, "--out", model_path, "--pixels", pixels_path]) == 0
    assert np.array_equal(np.load(model_path)["pixel_network"], np.load(pixels_path)["pixel_network"])
    assert main(["train", dataset, "--out", pixels_path, "--pixels", pixels_path, "--overwrite"]) == 1


@pytest.mark.torch
def test_network_from_scratch_is_no_model(dataset, tmp_path, capsys):
    assert main(["train-pixels", dataset, "--out", str(tmp_path / "pixels.npz"), "--steps", "1", "--from-scratch"]) == 0
    assert main(["propose", f"{dataset}/scene", "--model-file", str(tmp_path / "pixels.npz")]) == 1
    assert "it contains only a pixel network" in capsys.readouterr().err


@pytest.mark.torch
def test_sam_labels_the_objects_of_an_unlabelled_frame(tmp_path, capsys):
    from ddcrp_proposals_ros.cli.progress import Progress
    from ddcrp_proposals_ros.core.images import resize_nearest
    from ddcrp_proposals_ros.offline.io.sequences import list_frames
    from ddcrp_proposals_ros.offline.training.pixels.images import read_training_images
    from ddcrp_proposals_ros.offline.training.pixels.label_maps import FIRST_SEGMENT

    solids = [
        standing((0.16, 0.06, 0.2), (-0.2, 0.1), (200, 40, 30)),
        standing((0.1, 0.1, 0.1), (0.1, 0), (30, 90, 200)),
    ]
    scene = render(on_table(solids))
    write_image(tmp_path / "frame.png", scene.rgb)
    with Progress(1) as progress:
        (image,) = read_training_images(list_frames(tmp_path), [], "facebook/sam2.1-hiera-tiny", progress)
    labels = resize_nearest(image.pixels[..., 3], (640, 480))
    is_object, expected = (labels > 0) & (labels < FIRST_SEGMENT), scene.labels > 0
    assert (is_object & expected).sum() / (is_object | expected).sum() > 0.8
    arguments = ["--out", str(tmp_path.with_suffix(".npz")), "--sam", str(tmp_path / "missing")]
    assert main(["train-pixels", str(tmp_path), *arguments]) == 1
    assert "cannot load the SAM model" in capsys.readouterr().err


def test_stored_pixel_network_of_format_2_trains_a_model(scene, dataset, tmp_path):
    stored = {name: array for name, array in np.load(DATA / "default_format_2.npz").items() if "pixels_" in name}
    np.savez(tmp_path / "pixels.npz", format_version=2, preset="pixels", **stored)
    assert main(["train", dataset, "--out", str(tmp_path / "model.npz"), "--pixels", str(tmp_path / "pixels.npz")]) == 0
    labels = Proposer(model_file=tmp_path / "model.npz").propose(scene.rgb).labels
    assert (scene.labels[labels > 0] > 0).mean() > 0.7


def test_file_without_pixel_network_is_rejected(dataset, tmp_path, capsys):
    arguments = ["--out", str(tmp_path / "model.npz"), "--pixels", str(DATA / "default_format_1.npz")]
    assert main(["train", dataset, *arguments]) == 1
    assert "default_format_1.npz: it contains no pixel network" in capsys.readouterr().err
