"""Datasets in COCO's instance annotation format."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from ...core.arrays import Array
from ...core.images import validate_image_size
from ..io.files import read_json
from .frames import LabelledFrame
from .ground_truth import GroundTruth
from .mask_set import MaskSet

_MAX_COORDINATE_FACTOR = 10  # times the longer image side; polygons may extend beyond the image


@dataclass(frozen=True)
class _CocoFrame(LabelledFrame):
    shape: tuple[int, int]
    annotations: list[dict[str, Any]]

    def read_labels(self) -> Array:
        """Where masks overlap, the smaller one is assumed to be in front."""
        labels = np.zeros(self.shape, np.int32)
        for label, mask in enumerate(sorted(self._decode_masks(is_crowd=False), key=np.count_nonzero, reverse=True), 1):
            labels[mask] = label
        return labels

    def read_ignore_mask(self) -> Array | None:
        crowd_masks = self._decode_masks(is_crowd=True)
        return np.logical_or.reduce(crowd_masks) & (self.read_labels() == 0) if crowd_masks else None

    def read_ground_truth(self) -> GroundTruth:
        """Overlapping objects keep their full masks, as in COCO's own evaluation."""
        masks = MaskSet.from_masks(map(self._decode_mask, self.annotations), self.shape)
        return GroundTruth.from_masks(masks, [_is_crowd(entry) for entry in self.annotations])

    def _decode_masks(self, is_crowd: bool) -> list[Array]:
        return [self._decode_mask(entry) for entry in self.annotations if _is_crowd(entry) == is_crowd]

    def _decode_mask(self, annotation: dict[str, Any]) -> Array:
        segmentation = annotation["segmentation"]
        try:
            if isinstance(segmentation, list):
                return _decode_polygons(segmentation, self.shape)
            return _decode_rle(segmentation, self.shape)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"annotation {annotation.get('id')} is neither valid polygons nor RLE: {error}") from None


def _decode_polygons(polygons: list[Any], shape: tuple[int, int]) -> Array:
    polygons = [np.array(polygon, float).ravel() for polygon in polygons]
    polygons = [polygon for polygon in polygons if len(polygon) >= 6]  # at least three vertices
    if not polygons:
        return np.zeros(shape, bool)
    limit = _MAX_COORDINATE_FACTOR * max(shape)
    if not all((np.abs(polygon) <= limit).all() for polygon in polygons):  # pycocotools would hang or exhaust memory
        raise ValueError(f"coordinates must be numbers from {-limit} to {limit}")
    encoded = rle.merge(rle.frPyObjects([polygon.tolist() for polygon in polygons], *shape))
    return np.ascontiguousarray(rle.decode(encoded), bool)


def _decode_rle(segmentation: dict[str, Any], shape: tuple[int, int]) -> Array:
    if (size := tuple(map(int, segmentation["size"]))) != shape:
        raise ValueError(f"its size is {list(size)}, but the image has height and width {list(shape)}")
    encoded = {"size": list(shape), "counts": segmentation["counts"]}
    if isinstance(encoded["counts"], list):
        encoded["counts"] = counts = [int(count) for count in encoded["counts"]]
        if min(counts, default=0) < 0 or sum(counts) != shape[0] * shape[1]:
            raise ValueError(f"its counts must be non-negative and sum to {shape[0] * shape[1]}")
        encoded = rle.frPyObjects(encoded, *shape)
    return np.ascontiguousarray(rle.decode(encoded), bool)


def _is_crowd(annotation: dict[str, Any]) -> bool:
    return annotation.get("iscrowd") in (1, "1")


def read_coco(path: Path, image_directory: Path | None = None) -> list[LabelledFrame]:
    """Return the frames of an instance annotation file. Categories are merged, and crowds become ignore regions.

    Raises:
        ValueError: The file is malformed, lacks masks, or its images cannot be located.
    """
    document = read_json(path)
    try:
        annotations: dict[str, list[dict[str, Any]]] = {str(image["id"]): [] for image in document["images"]}
        for annotation in document["annotations"]:
            if not annotation.get("segmentation"):
                raise ValueError(f"annotation {annotation.get('id')} has no segmentation; masks are required")
            annotations.get(str(annotation["image_id"]), []).append(annotation)
        if not annotations:
            raise ValueError("'images' is empty")
        file_names = [image["file_name"].replace("\\", "/") for image in document["images"]]
        directory = image_directory or _find_image_directory(path, file_names)
        frames: list[LabelledFrame] = []
        for image, name in zip(document["images"], file_names):
            shape = int(image["height"]), int(image["width"])
            validate_image_size(*shape)
            entries = annotations[str(image["id"])]
            frames.append(_CocoFrame(directory / name, None, None, path.stem, path.stem, False, shape, entries))
        return frames
    except KeyError as error:
        raise ValueError(f"{path}: not COCO instance annotations: {error} is missing") from None
    except (TypeError, AttributeError, OverflowError):
        raise ValueError(f"{path}: not COCO instance annotations, with lists of images and annotations") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _find_image_directory(path: Path, file_names: list[str]) -> Path:
    """Search the layouts of labelling tools, and COCO's own: ../val2017 for annotations/instances_val2017.json."""
    split = path.stem.rpartition("_")[2]
    parent = Path(os.path.abspath(path)).parent
    for root in (parent, parent.parent):
        for directory in (root, root / split, root / "images" / split, root / "images", root / "rgb", root / "data"):
            if any((directory / name).is_file() for name in file_names):
                return directory
    raise ValueError(f"cannot find its images, such as {file_names[0]}; pass their directory with --images")
