"""The scene directory layout and COCO JSON."""

import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle

from ddcrp_proposals_ros.offline.datasets import read_dataset, read_segmentation_dataset
from ddcrp_proposals_ros.offline.io.images import write_image

LABELS = np.zeros((40, 60), np.uint8)
LABELS[5:25, 10:30], LABELS[20:40, 40:60] = 1, 7


def write_scene(directory, names=("a",), labels=("a",)):
    for subdirectory, stems, image in (("rgb", names, np.dstack([LABELS] * 3)), ("label", labels, LABELS)):
        (directory / subdirectory).mkdir(parents=True)
        for stem in stems:
            write_image(directory / subdirectory / f"{stem}.png", image)


def write_coco(path, annotations):
    path.parent.mkdir(exist_ok=True)
    images = [{"id": 5, "file_name": "a.png", "height": 40, "width": 60}]
    annotations = [{"id": index, "image_id": 5, **entry} for index, entry in enumerate(annotations)]
    path.write_text(json.dumps({"images": images, "annotations": annotations}))
    return path


@pytest.mark.parametrize("level", ["", "objects", "objects/lab", "objects/lab/bench"])
def test_source_is_independent_of_given_directory_level(tmp_path, monkeypatch, level):
    write_scene(tmp_path / "objects/lab/bench", names=("a", "unlabelled"))
    monkeypatch.chdir(tmp_path / level)
    assert [(f.source, f.scene, f.name, f.in_sequence) for f in read_dataset(".")] == [("lab", "bench", "a", False)]


def test_sequences_and_segmentations_are_distinguished(tmp_path):
    write_scene(tmp_path / "sequences/walk", names=("f", "f_1"), labels=("f", "f_1"))
    write_scene(tmp_path / "segments/photos/test", labels=("a_0", "a_1"))
    assert [(frame.source, frame.in_sequence) for frame in read_dataset(tmp_path)] == [("walk", True)] * 2
    assert [(f.source, f.scene, len(f.read_partitions())) for f in read_segmentation_dataset(tmp_path)] == [
        ("photos", "test", 2)
    ]


def test_palette_colour_and_16_bit_labels_give_equal_boxes(tmp_path):
    write_scene(tmp_path, names="abcd")
    palette = Image.fromarray(LABELS)
    palette.putpalette([9, 9, 9] * 8)
    palette.save(tmp_path / "label/b.png")
    write_image(tmp_path / "label/c.png", np.dstack([LABELS == 7, LABELS == 1, LABELS * 0]).astype(np.uint8) * 255)
    write_image(tmp_path / "label/d.png", LABELS.astype(np.uint16) * 1000)
    boxes = [frame.read_ground_truth().boxes.tolist() for frame in read_dataset(tmp_path)]
    assert boxes == [[[10, 5, 30, 25], [40, 20, 60, 40]]] * 4


def test_coco_polygons_and_rle_masks_may_overlap(tmp_path):
    write_scene(tmp_path)
    encoded = rle.encode(np.asfortranarray(LABELS == 1))
    annotations = [
        {"segmentation": [[0, 0, 30, 0, 30, 30, 0, 30], [1, 1, 2, 2]]},
        {"segmentation": {**encoded, "counts": encoded["counts"].decode()}},
        {"segmentation": {"size": [40, 60], "counts": [2000, 400]}, "iscrowd": 1},
    ]
    (frame,) = read_dataset(write_coco(tmp_path / "annotations/instances_rgb.json", annotations))
    assert frame.rgb().shape == (40, 60, 3)
    assert frame.read_ground_truth().areas.tolist() == [900, 400]
    assert np.bincount(frame.read_labels().ravel()).tolist() == [1500, 500, 400]
    assert frame.read_ignore_mask()[:, 50:].all() and frame.read_ignore_mask().sum() == 400


def test_coco_numbers_may_be_strings(tmp_path):
    write_scene(tmp_path)
    annotation = {"image_id": "5", "iscrowd": "0", "segmentation": {"size": ["40", "60"], "counts": ["2000", "400"]}}
    (frame,) = read_dataset(write_coco(tmp_path / "coco.json", [annotation]))
    assert frame.read_ground_truth().areas.tolist() == [400]


@pytest.mark.parametrize(
    ("segmentation", "cause"),
    [
        *(([[0, 0, value, 0, 30, 30]], "coordinates") for value in (None, float("nan"), 1e12)),
        ({"size": [60, 40], "counts": [2000, 400]}, "size"),
        ({"size": [40, 60], "counts": [2000, 4000]}, "sum to 2400"),
    ],
)
def test_invalid_coco_mask_is_reported(tmp_path, segmentation, cause):
    write_scene(tmp_path)
    (frame,) = read_dataset(write_coco(tmp_path / "coco.json", [{"segmentation": segmentation}]))
    with pytest.raises(ValueError, match=f"annotation 0 .*{cause}"):
        frame.read_ground_truth()


def test_invalid_dataset_error_names_cause(tmp_path):
    with pytest.raises(ValueError, match="no frames with labelled objects"):
        read_dataset(tmp_path)
    with pytest.raises(ValueError, match=r"boxes\.json: annotation 0 has no segmentation"):
        read_dataset(write_coco(tmp_path / "boxes.json", [{"bbox": [0, 0, 5, 5]}]))
    with pytest.raises(ValueError, match="--images"):
        read_dataset(write_coco(tmp_path / "elsewhere.json", []))
    (tmp_path / "results.json").write_text("[]")
    with pytest.raises(ValueError, match=r"results\.json: not COCO"):
        read_dataset(tmp_path / "results.json")
