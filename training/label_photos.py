"""Turn photos with boxes into a data set of model-labelled masks, for `ddcrp train-pixels` and `ddcrp train`."""

import argparse
import json
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.offline.io.images import write_image
from ddcrp_proposals_ros.offline.io.sequences import list_frames
from ddcrp_proposals_ros.offline.training.pixels.label_maps import BACKGROUND, FIRST_SEGMENT

DINING_TABLE_CLASS = 60  # a support surface, and not an object
MIN_BACKGROUND_FRACTION = 0.025
MAX_SEGMENT_OVERLAP = 0.2  # with the objects


class SelectionLabeller:
    """Labels as `SamLabeller` does, a hundred times faster on a CPU, with `select_by_box` and the proposals."""

    def __init__(self, model_file):
        self.proposer = Proposer(model_file=model_file, chains=1, branches=2, superpixels=2000)

    def label_image(self, rgb, boxes):
        proposals, labels = self.proposer.propose(rgb), np.zeros(rgb.shape[:2], np.uint8)
        selections = [proposals.select_by_box(np.multiply(box, np.tile(rgb.shape[1::-1], 2))) for box in boxes]
        masks = sorted((selection.mask for selection in selections), key=np.count_nonzero, reverse=True)
        is_object = np.any([labels > 0, *masks], axis=0)

        segments = proposals.samples[len(proposals.samples) // 2 - 3][proposals.superpixels]
        border_segments = np.concatenate([segments[0], segments[-1], segments[:, 0], segments[:, -1]])
        is_large = np.bincount(segments.ravel()) > MIN_BACKGROUND_FRACTION * segments.size
        labels[np.isin(segments, border_segments) & is_large[segments]] = BACKGROUND
        for label, mask in zip(range(FIRST_SEGMENT, BACKGROUND), map(proposals.mask, proposals.objects)):
            if is_object[mask].mean() < MAX_SEGMENT_OVERLAP:
                labels[mask] = label
        for label, mask in zip(range(1, FIRST_SEGMENT), masks):
            labels[mask] = label
        return labels


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="A directory of photos.")
    parser.add_argument(
        "boxes", type=Path,
        help="JSON lines with a photo's `name`, `split` and `boxes`: COCO class, cx, cy, width, height, in fractions.",
    )  # fmt: skip
    parser.add_argument("out", type=Path, help="It gets SPLIT/coco_photos/all. Finished photos are skipped.")
    parser.add_argument("--model-file", default="", help="The model that selects the masks.")
    parser.add_argument("--sam", metavar="MODEL", help="Label with this SAM 2.1 instead, which is worth it on a GPU.")
    args = parser.parse_args()
    if args.sam:
        from ddcrp_proposals_ros.offline.training.pixels.sam_labels import SamLabeller
    labeller = SamLabeller(args.sam) if args.sam else SelectionLabeller(args.model_file)
    records = {record["name"]: record for record in map(json.loads, args.boxes.read_text().splitlines())}
    for frame in tqdm([frame for frame in list_frames(args.photos) if frame.name in records]):
        record = records[frame.name]
        scene = args.out / record["split"] / "coco_photos" / "all"
        if (scene / "label" / f"{frame.name}.png").exists():
            continue
        boxes = [
            (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
            for category, x, y, width, height in record["boxes"]
            if category != DINING_TABLE_CLASS and width * height > 0
        ]
        labels = labeller.label_image(rgb := frame.rgb(), boxes)
        images = {
            "rgb": rgb,
            "segments": labels * (labels >= FIRST_SEGMENT),
            "label": labels * (labels < FIRST_SEGMENT),
        }
        for name, image in images.items():
            (scene / name).mkdir(parents=True, exist_ok=True)
            write_image(scene / name / f"{frame.name}.png", image)


if __name__ == "__main__":
    main()
