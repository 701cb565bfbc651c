"""`ddcrp propose`."""

import json
import os

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from support.commands import CAMERA, DEPTH, LABELS, RGB

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.cli.main import main
from ddcrp_proposals_ros.offline.io.images import read_rgb, write_image
from ddcrp_proposals_ros.offline.io.video import CODECS, count_video_frames


def test_coco_file_equals_library_result(run_ddcrp, scene):
    depth = ("--depth", scene / "depth/frame2.png", "--camera", scene / "camera.json")
    captured = run_ddcrp("propose", scene / "rgb/frame2.png", *depth, "--seed", 3, "--out", "out")
    proposals = Proposer(seed=3).propose(RGB, DEPTH, tuple(CAMERA.values()))
    coco = COCO("out/proposals.json")
    annotations = coco.imgToAnns[1]
    assert [annotation["score"] for annotation in annotations] == proposals.scores.tolist()
    for index, annotation in enumerate(annotations):
        assert np.array_equal(coco.annToMask(annotation), proposals.mask(index))
        assert annotation["bbox"] == list(cv2.boundingRect(proposals.mask(index).view(np.uint8)))
    assert f"{proposals.scores[0]:.5f}" in captured.out
    assert read_rgb("out/overlays/frame2.png").shape == RGB.shape


def test_directory_with_invalid_frame_and_mixed_sizes(run_ddcrp, scene, tmp_path):
    (scene / "rgb/frame3.JPG").write_text("not an image")
    write_image(scene / "rgb/frame11.png", RGB[:77, :51])
    captured = run_ddcrp("propose", scene, "--out", "out", "--video", "out/all.mp4", "--jobs", 2)
    assert "frame3.JPG: not an image" in captured.err
    assert "3 frames done, 1 skipped" in captured.err
    images = COCO("out/proposals.json").dataset["images"]
    assert [image["file_name"] for image in images] == ["frame2.png", "frame10.png", "frame11.png"]
    assert cv2.VideoCapture("out/all.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 3
    first = (tmp_path / "out/proposals.json").read_bytes()
    assert "--overwrite" in run_ddcrp("propose", scene, "--out", "out", status=1).err
    run_ddcrp("propose", scene, "--out", "out", "--overwrite")
    assert (tmp_path / "out/proposals.json").read_bytes() == first


def test_parameter_file_with_use_depth_accepts_colour_only_input(run_ddcrp, tmp_path):
    write_image(tmp_path / "image.png", RGB)
    (tmp_path / "robot.yaml").write_text("/**: {ros__parameters: {use_depth: true, max_proposals: 1, max_rate: 5}}")
    captured = run_ddcrp("propose", "image.png", "--params-file", "robot.yaml")
    assert "1 proposals" in captured.out
    assert "continuing without depth" in captured.err


def read_objects(directory):
    return [entry for entry in COCO(f"{directory}/proposals.json").dataset["annotations"] if entry["in_objects"]]


def test_objects_have_persistent_ids_and_3d_boxes(run_ddcrp, scene):
    run_ddcrp("propose", scene, "--use-depth", "--out", "out")
    proposals = Proposer().propose(RGB, DEPTH, tuple(CAMERA.values()))
    first, second = ([entry for entry in read_objects("out") if entry["image_id"] == index] for index in (1, 2))
    assert len({entry["object_id"] for entry in first}) == len(proposals.objects) > 0
    assert [entry["object_id"] for entry in first] == [entry["object_id"] for entry in second]
    for entry, index in zip(first, proposals.objects):
        for key in ("center", "size", "quaternion"):
            assert entry["box_3d"][key] == pytest.approx(getattr(proposals.box_3d(index), key), abs=1e-6)


def test_point_and_box_select_objects(run_ddcrp, scene):
    prompts = "--box", "100,60,130,100", "--point", "40,35"
    captured = run_ddcrp("propose", scene / "rgb/frame2.png", "--use-depth", *prompts, "--out", "out")
    selections = COCO("out/proposals.json").dataset["selections"]
    assert [entry["prompt"] for entry in selections] == [{"box": [100, 60, 130, 100]}, {"point": [40, 35]}]
    for entry, label in zip(selections, (2, 1)):
        mask, expected = rle.decode(entry["segmentation"]) > 0, label == LABELS
        assert (mask & expected).sum() / (mask | expected).sum() > 0.8
        assert entry["box_3d"]["center"][2] == pytest.approx(0.9, abs=0.1)
        assert f"{entry['score']:.3f}" in captured.out


@pytest.mark.parametrize("option", ["--point=1", "--point=nan,1", "--box=5,5,5,9", "--box=1,2,3"])
def test_malformed_prompt_is_usage_error(option, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["propose", "image.png", option])
    assert option.partition("=")[2] in capsys.readouterr().err


def test_video_inside_overlays_survives_overwrite(run_ddcrp, scene):
    for _ in range(2):
        run_ddcrp("propose", scene, "--out", "out", "--video", "out/overlays/video.mp4", "--overwrite")
        assert sorted(os.listdir("out/overlays")) == ["frame10.png", "frame2.png", "video.mp4"]


def test_every_directory_entry_is_processed_or_counted(run_ddcrp, tmp_path):
    for name in ("a.jpg", "b.jfif", "c.jpe"):
        Image.fromarray(RGB).save(tmp_path / name, "JPEG")
    (tmp_path / "raw.dng").touch()
    (tmp_path / "more").mkdir()
    stderr = run_ddcrp("propose", ".").err
    assert "3 frames done" in stderr
    assert "ignored 2 of its entries, which are not image files: more/, raw.dng" in stderr


def test_time_range_applies_to_directory(run_ddcrp, scene):
    captured = run_ddcrp("propose", scene, "--fps", 1, "--start", 0.5)
    assert "frame10.png" in captured.out and "frame2.png" not in captured.out


def test_depth_filter_without_depth_passes_nothing_and_names_cause(run_ddcrp, scene):
    captured = run_ddcrp("propose", scene / "rgb/frame2.png", "--max-depth", 2)
    assert "0 proposals" in captured.out and "depth" in captured.err


def test_implausible_calibration_gives_no_3d_boxes_and_names_cause(run_ddcrp, scene):
    (scene / "camera.json").write_text(json.dumps(CAMERA | {"cx": 900}))
    assert "principal point" in run_ddcrp("propose", scene, "--use-depth", "--out", "out").err
    assert {entry["box_3d"] for entry in read_objects("out")} == {None}


def test_float_millimetres_give_same_boxes_as_integers(run_ddcrp, scene, tmp_path):
    np.save(tmp_path / "depth.npy", DEPTH.astype(np.float32))
    for name, depth in (("float", "depth.npy"), ("integer", scene / "depth/frame2.png")):
        run_ddcrp("propose", scene / "rgb/frame2.png", "--depth", depth, "--out", name)
    assert read_objects("float") == read_objects("integer") != []


def write_recording(path, frame_count):
    """Write a video with the same encoder as ddcrp's, as a user's OpenCV script would."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*CODECS[path.suffix]), 30, RGB.shape[1::-1])
    for _ in range(frame_count):
        writer.write(RGB)
    writer.release()
    return path.read_bytes()


@pytest.mark.parametrize("suffix", CODECS)
def test_overwrite_replaces_own_video_but_not_recording(run_ddcrp, scene, tmp_path, suffix):
    recording = write_recording(tmp_path / f"camera{suffix}", 2)
    assert (
        "not an earlier output"
        in run_ddcrp("propose", scene, "--video", f"camera{suffix}", "--overwrite", status=1).err
    )
    assert (tmp_path / f"camera{suffix}").read_bytes() == recording
    for frames, frame_count in ((scene, 2), (scene / "rgb/frame2.png", 1)):
        run_ddcrp("propose", frames, "--video", f"overlay{suffix}", "--overwrite")
        assert count_video_frames(tmp_path / f"overlay{suffix}") == frame_count


@pytest.mark.parametrize(("frame_count", "status"), [(2, 0), (5, 1)])
def test_unsigned_video_in_output_is_replaced_only_with_a_frame_per_overlay(
    run_ddcrp, scene, tmp_path, frame_count, status
):
    run_ddcrp("propose", scene, "--out", "out")
    write_recording(tmp_path / "out/video.mp4", frame_count)
    run_ddcrp("propose", scene, "--out", "out", "--video", "out/video.mp4", "--overwrite", status=status)
    assert count_video_frames(tmp_path / "out/video.mp4") == frame_count


def test_further_pages_and_animation_frames_are_counted(run_ddcrp, tmp_path):
    first, *others = (Image.fromarray(np.roll(RGB, shift, axis=1)) for shift in range(3))
    for name in ("a.tif", "b.gif"):
        first.save(tmp_path / name, save_all=True, append_images=others)
    assert "ignored 4 in a.tif, b.gif" in run_ddcrp("propose", ".").err


def test_directory_without_images_is_reported_with_its_contents(run_ddcrp, tmp_path):
    (tmp_path / "run_0.bag").touch()
    assert "no images in this directory, which contains run_0.bag" in run_ddcrp("propose", ".", status=1).err


@pytest.mark.parametrize("name", ["image.png", "image.tif", "image.webp"])
def test_exif_rotated_frame_equals_upright_frame(run_ddcrp, scene, tmp_path, name):
    exif = Image.Exif()
    exif[274] = 3  # orientation: rotated by 180 degrees
    Image.fromarray(RGB[::-1, ::-1]).save(tmp_path / name, exif=exif, lossless=True)
    np.save(tmp_path / "depth.npy", DEPTH[::-1, ::-1])
    run_ddcrp("propose", name, "--depth", "depth.npy", "--camera", scene / "camera.json", "--out", "rotated")
    run_ddcrp("propose", scene / "rgb/frame2.png", "--use-depth", "--out", "upright")
    assert read_objects("rotated") == read_objects("upright") != []
