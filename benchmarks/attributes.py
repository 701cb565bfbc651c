"""Agreement of `truncated`, `occluded` and `supported` with generated scenes' ground truth.

The scenes are cluttered and contain floating objects. Depth is exact, or has a simulated sensor's noise and dropouts.
An object counts if it has 100 pixels and an entry of `objects` matches it at IoU 0.5.
`split` is scored on labelled real frames, by how well it separates merged masks from those of single objects.
"""

from collections import defaultdict

import numpy as np
from sklearn.metrics import roc_auc_score
from timing import create_parser, print_table

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.offline.datasets import LabelledFrame, MaskSet, read_dataset
from ddcrp_proposals_ros.offline.evaluation.attribute_ground_truth import generate_attribute_scene
from ddcrp_proposals_ros.offline.evaluation.tracking_metrics import match_labels_to_objects

MIN_AREA = 100
OCCLUSION_TOLERANCE = 0.2
SPLIT_RANK = 20
SPLIT_SOURCES = {"bop": "sequences/ycbv_bop_005[46]", "osd": "objects/osd", "coco": "objects/coco"}


def summarise_rows(name: str, rows: list[tuple[float, ...]]) -> list[object]:
    """Each row holds the three true values, then the three estimates. NaN estimates are left out and counted."""
    expected, actual = np.array(rows).T.reshape(2, 3, -1)
    is_correct = (actual > 0.5) == (expected > 0.5)
    is_correct[1] = np.abs(actual[1] - expected[1]) <= OCCLUSION_TOLERANCE
    is_finite = np.isfinite(actual)
    agreements = [f"{correct[has_estimate].mean():.1%}" for correct, has_estimate in zip(is_correct, is_finite)]
    return [name, len(rows), *agreements, np.count_nonzero(~is_finite.all(axis=0))]


def summarise_split(name: str, frames: list[LabelledFrame], proposer: Proposer) -> list[object]:
    """A mask is merged if it covers half of two objects that each fill a tenth of it, and else single at IoU 0.5."""
    rows = []
    for frame in frames:
        proposals, ground_truth = proposer.propose(frame.rgb()), frame.read_ground_truth()
        proposals = proposals.take(np.arange(min(len(proposals), SPLIT_RANK)))
        region_overlaps = MaskSet(proposals.superpixels, proposals.membership).compute_region_overlaps(
            ground_truth.objects
        )
        overlaps, areas = region_overlaps @ ground_truth.objects.membership.T, proposals.areas[:, None]
        is_merged = ((overlaps >= 0.5 * ground_truth.areas) & (overlaps >= 0.1 * areas)).sum(axis=1) > 1
        is_single = (overlaps / (areas + ground_truth.areas - overlaps) >= 0.5).any(axis=1)
        rows.append(np.stack([is_merged, proposals.split])[:, is_merged | is_single])
    is_merged, split = np.hstack(rows)
    return [name, len(split), int(is_merged.sum()), f"{roc_auc_score(is_merged, split):.2f}"]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--scenes", type=int, default=30, help="the number of generated scenes")
    parser.add_argument("--model-file", default="", help="the model that scores `split`; {source} is replaced")
    args, proposer, rows = parser.parse_args(), Proposer(), defaultdict(list)
    for seed in range(args.scenes):
        rendering, ground_truth = generate_attribute_scene(seed)
        for name, depth in ("exact", rendering.exact_depth), ("simulated sensor", rendering.depth):
            proposals = proposer.propose(rendering.rgb, depth, rendering.intrinsics)
            attributes = proposals.compute_attributes(proposals.objects)[:3]
            for label, index in match_labels_to_objects(proposals, rendering.labels).items():
                if np.count_nonzero(rendering.labels == label) >= MIN_AREA:
                    expected = [values[label - 1] for values in ground_truth]
                    rows[name].append((*expected, *(values[index] for values in attributes)))
    header = [
        "depth",
        "objects",
        "truncated",
        f"occluded, within {OCCLUSION_TOLERANCE}",
        "supported",
        "too little depth",
    ]
    print_table(header, [summarise_rows(name, rows[name]) for name in rows])
    split_rows = []
    for source, pattern in SPLIT_SOURCES.items():
        if frames := [frame for path in sorted(args.data.glob(pattern)) for frame in read_dataset(path)]:
            split_rows.append(
                summarise_split(source, frames, Proposer(model_file=args.model_file.format(source=source)))
            )
    print_table(["source", "masks", "merged", "`split`, ROC AUC"], split_rows)


if __name__ == "__main__":
    main()
