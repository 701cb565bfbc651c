"""Export of proposals as COCO JSON."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np
from pycocotools import mask as rle

from ... import __version__
from ...core.arrays import Array
from .output_formats import PROPOSALS_DESCRIPTION
from .serialization import serialize_box

if TYPE_CHECKING:
    from ...core.proposals import Proposals
    from ...core.selection import Selection


class CocoWriter:
    """Streams annotations to the file, so that memory does not grow with the recording. See `open_coco_writer`."""

    def __init__(self, file: TextIO) -> None:
        self.images: list[dict[str, Any]] = []
        self.selections: list[dict[str, Any]] = []
        self._file = file
        self._annotation_count = 0

    def add_frame(self, file_name: str, proposals: "Proposals", object_ids: Sequence[int]) -> None:
        """Write one annotation per proposal, in rank order. `object_ids` has one id per `proposals.objects`."""
        height, width = proposals.frame.input_shape
        image_id = len(self.images) + 1
        self.images.append({"id": image_id, "file_name": file_name, "width": width, "height": height})
        if proposals.depth_error:
            self.images[-1]["depth_error"] = proposals.depth_error
        ids_by_index = dict(zip(map(int, proposals.objects), map(int, object_ids), strict=True))
        for index, mask in enumerate(encode_rle_masks(proposals.superpixels, proposals.membership)):
            is_object = index in ids_by_index
            has_depth = proposals.frame.depth is not None
            self._annotation_count += 1
            annotation = {
                "id": self._annotation_count,
                "image_id": image_id,
                "category_id": 1,
                "iscrowd": 0,
                "bbox": _convert_box(proposals.boxes[index]),
                "area": int(rle.area(mask)),
                "score": float(proposals.scores[index]),
                "likelihood": float(proposals.likelihoods[index]),
                "support": float(proposals.support[index]),
                "in_objects": is_object,
                "object_id": ids_by_index.get(index),
                "box_3d": serialize_box(proposals.box_3d(index)) if is_object and has_depth else None,
                "segmentation": mask,
            }
            self._file.write(("\n" if self._annotation_count == 1 else ",\n") + json.dumps(annotation))

    def add_selection(self, prompt: Mapping[str, Any], selection: "Selection | None") -> None:
        """Record the result of a prompt, such as {"point": [x, y]}, on the last frame. None means no object."""
        entry = {"image_id": len(self.images), "prompt": prompt}
        entry |= dict.fromkeys(("score", "bbox", "area", "box_3d", "segmentation"))
        if selection is not None:
            mask = rle.encode(np.asfortranarray(selection.mask))
            entry |= {
                "score": float(selection.score),
                "bbox": _convert_box(selection.box),
                "area": int(rle.area(mask)),
                "box_3d": serialize_box(selection.box_3d),
                "segmentation": {"size": mask["size"], "counts": mask["counts"].decode()},
            }
        self.selections.append(entry)


@contextmanager
def open_coco_writer(path: Path, parameters: Mapping[str, Any]) -> Iterator[CocoWriter]:
    """Write a COCO dataset with one category. Its `info` records `parameters`."""
    with path.open("w", encoding="ascii") as file:
        info = {"description": PROPOSALS_DESCRIPTION, "version": __version__, "parameters": parameters}
        file.write(f'{{"info": {json.dumps(info)},\n"categories": [{{"id": 1, "name": "object"}}],\n"annotations": [')
        writer = CocoWriter(file)
        yield writer
        file.write(f'],\n"selections": {json.dumps(writer.selections)},\n"images": {json.dumps(writer.images)}}}\n')


def _convert_box(box: Sequence[int] | Array) -> list[int]:
    """Convert (x0, y0, x1, y1) to COCO's (x, y, width, height)."""
    x0, y0, x1, y1 = map(int, box)
    return [x0, y0, x1 - x0, y1 - y0]


def encode_rle_masks(superpixels: Array, membership: Array) -> Iterator[dict[str, Any]]:
    """Yield each mask in COCO's compressed RLE, computed from the superpixels' runs without rasterising it.

    Args:
        superpixels: H x W labels from 0 to S - 1.
        membership: N x S bool.
    """
    height, width = superpixels.shape
    column_major = superpixels.ravel(order="F")
    run_starts = np.flatnonzero(np.r_[True, column_major[1:] != column_major[:-1]])
    run_labels = column_major[run_starts].astype(np.intp)
    first_runs, last_runs = np.full(membership.shape[1], len(run_labels)), np.zeros(membership.shape[1], np.intp)
    np.minimum.at(first_runs, run_labels, np.arange(len(run_labels)))
    np.maximum.at(last_runs, run_labels, np.arange(len(run_labels)))
    for members in membership:
        # Only the runs from the mask's first to one past its last can start a transition.
        start, stop = first_runs[members].min(initial=len(run_labels)), last_runs[members].max(initial=0) + 2
        is_inside = np.concatenate([[False], members.take(run_labels[start:stop])])
        transitions = run_starts[start:stop][is_inside[1:] != is_inside[:-1]]
        counts = np.diff(np.concatenate([[0], transitions, [superpixels.size]])).tolist()
        compressed = rle.frPyObjects({"size": [height, width], "counts": counts}, height, width)
        yield {"size": [height, width], "counts": compressed["counts"].decode()}
