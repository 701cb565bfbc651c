"""The accuracy of 3D boxes, and the stability of the tracker's ids."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import create_parser, print_table

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.offline.datasets import read_dataset
from ddcrp_proposals_ros.offline.evaluation.box_metrics import (
    compute_box_errors,
    create_spaced_solids_scene,
    find_measurable_labels,
)
from ddcrp_proposals_ros.offline.evaluation.tracking_metrics import (
    generate_pan_shifts,
    match_labels_to_objects,
    propose_shifted_frames,
    track_labels,
)
from ddcrp_proposals_ros.offline.scenes import render

USE_DEPTH_BY_INPUT = {"colour": False, "RGB-D": True}
BOX_HEADER = ["solids", "with a box", "centre error, median (mm)", "max", "side error, median (mm)", "max"]
ID_HEADER = ["frames", "objects", "detections", "constant id", "fraction"]


def measure_box_errors(proposer: Proposer, scene_count: int) -> list[object]:
    errors = []
    for seed in range(scene_count):
        scene = create_spaced_solids_scene(seed)
        rendering = render(scene, seed)
        proposals = proposer.propose(rendering.rgb, rendering.depth, rendering.intrinsics)
        matches = match_labels_to_objects(proposals, rendering.labels)
        for label in find_measurable_labels(rendering):
            box = proposals.box_3d(proposals.objects[matches[label]]) if label in matches else None
            errors.append(compute_box_errors(box, scene.objects[label - 1][0], scene.camera) if box else (np.nan,) * 2)
    errors_mm = 1000 * np.array(errors)
    percentiles = np.nanpercentile(errors_mm, (50, 100), axis=0).T.ravel()
    return [len(errors), int(np.isfinite(errors_mm[:, 0]).sum()), *(f"{value:.1f}" for value in percentiles)]


def summarise_id_histories(name: str, id_histories: list[list[int]]) -> list[object]:
    """Count the objects with a constant id, among those detected at least twice."""
    id_histories = [ids for ids in id_histories if len(ids) > 1]
    constant_count = sum(len(set(ids)) == 1 for ids in id_histories)
    fraction = constant_count / max(len(id_histories), 1)
    return [name, len(id_histories), sum(map(len, id_histories)), constant_count, f"{fraction:.0%}"]


def measure_id_stability(proposer: Proposer, data_directory: Path, pan_count: int) -> Iterator[list[object]]:
    sequence = read_dataset(data_directory / "sequences/ycbv_0050")
    for input_name, use_depth in USE_DEPTH_BY_INPUT.items():
        inputs = (frame.read_inputs() if use_depth else (frame.rgb(),) for frame in sequence)
        results = ((proposer.propose(*arguments), frame.read_labels()) for arguments, frame in zip(inputs, sequence))
        yield summarise_id_histories(f"ycbv_0050, {input_name}", list(track_labels(results).values()))
    for source in ("osd", "hots", "ycbv"):
        frames = [frame for frame in read_dataset(data_directory / "objects" / source) if frame.depth_path]
        for input_name, use_depth in USE_DEPTH_BY_INPUT.items():
            id_histories: list[list[int]] = []
            for seed, frame in enumerate(frames[:: max(1, len(frames) // pan_count)][:pan_count]):
                results = propose_shifted_frames(proposer, frame, generate_pan_shifts(seed), use_depth)
                id_histories += track_labels(results).values()
            yield summarise_id_histories(f"{source} panned, {input_name}", id_histories)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--pans", type=int, default=6, help="the number of frames of each source to pan")
    parser.add_argument("--scenes", type=int, default=30, help="the number of generated scenes, of three solids each")
    args = parser.parse_args()
    proposer = Proposer(preset=args.preset)
    print_table(BOX_HEADER, [measure_box_errors(proposer, args.scenes)])
    print_table(ID_HEADER, measure_id_stability(proposer, args.data, args.pans))


if __name__ == "__main__":
    main()
