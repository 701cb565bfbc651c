"""The scene map on the posed sequences: quality, the time of `update` against map size, and memory over a long run."""

import itertools
import pickle
import statistics
import time
from pathlib import Path

import numpy as np
from timing import create_parser, format_milliseconds, print_table

from ddcrp_proposals_ros import Proposals, Proposer, SceneMap
from ddcrp_proposals_ros.core.arrays import Array
from ddcrp_proposals_ros.offline.datasets import read_dataset
from ddcrp_proposals_ros.offline.evaluation.map_metrics import MapScore, score_scene_map, summarise_map_scores
from ddcrp_proposals_ros.offline.io.sequences import ImageFrame, list_frames

ROOM_SPACING = 5.0  # metres between the copies of sequences that fill a large map
FRAMES_PER_ROOM = 4

PosedProposals = list[tuple[Proposals, Array]]


def propose_frame(proposer: Proposer, frame: ImageFrame) -> tuple[Proposals, Array]:
    return proposer.propose(*frame.read_inputs(), up=frame.camera_pose[2, :3]), frame.camera_pose


def report_quality(proposer: Proposer, directories: list[Path]) -> list[PosedProposals]:
    """Print the quality on each labelled sequence. Return the proposals of the first and the start of each other."""
    scores: dict[str, list[MapScore]] = {}
    sequences = []
    for directory in directories:
        frames = read_dataset(directory)
        sequences.append([propose_frame(proposer, frame) for frame in frames])
        inputs = ((*posed, frame.read_labels()) for posed, frame in zip(sequences[-1], frames))
        scores[directory.name] = [score_scene_map(inputs, SceneMap())]
        if len(sequences) > 1:
            del sequences[-1][FRAMES_PER_ROOM:]
    scores["all"] = [score for (score,) in scores.values()]
    rows = []
    for name, group in scores.items():
        summary = summarise_map_scores(group)
        counts = [summary.get(key) for key in ("objects", "once", "duplicates", "unmatched", "id_consistency")]
        changes = [f"{1000 * summary.get(key, np.nan):.1f}" for key in ("center_change", "side_change")]
        rows.append([name, *counts, *changes])
    header = "sequence", "objects", "once", "duplicates", "other objects", "most frequent id", "centre, mm", "side, mm"
    print_table(header, rows)
    return sequences


def fill_map(sequences: list[PosedProposals], object_count: int) -> SceneMap:
    """Return a map with at least `object_count` objects, from copies of `sequences` on a grid away from the origin."""
    scene_map = SceneMap()
    for room, sequence in enumerate(itertools.cycle(sequences), 1):
        if len(scene_map.objects) >= object_count:
            break
        offset = np.zeros((4, 4))
        offset[:2, 3] = ROOM_SPACING * np.array(divmod(room, 15))
        for proposals, pose in sequence:
            scene_map.update(proposals, pose + offset)
    return scene_map


def measure_update(proposer: Proposer, scene_map: SceneMap, frames: list[ImageFrame]) -> list[object]:
    """Return a table row with the median times. The proposals are new, so `update` pays for their lazy geometry."""
    durations = []
    for frame in frames:
        inputs, pose = frame.read_inputs(), frame.camera_pose
        start_time = time.perf_counter()
        proposals = proposer.propose(*inputs, up=pose[2, :3])
        proposed_time = time.perf_counter()
        scene_map.update(proposals, pose)
        updated_time = time.perf_counter()
        object_count = len(scene_map.objects)
        durations.append((proposed_time - start_time, updated_time - proposed_time, time.perf_counter() - updated_time))
    medians = [statistics.median(column) for column in zip(*durations)]
    return [object_count, *map(format_milliseconds, medians), f"{medians[1] / medians[0]:.2f}"]


def report_memory(sequence: PosedProposals, frame_count: int) -> None:
    """Print the map's serialised size at five points of a run that plays `sequence` forwards and backwards."""
    scene_map, rows = SceneMap(), []
    for proposals, pose in itertools.islice(itertools.cycle(sequence + sequence[::-1]), frame_count):
        scene_map.update(proposals, pose)
        if scene_map.frame_count % max(1, frame_count // 5) == 0:
            size = len(pickle.dumps(scene_map))
            rows.append([scene_map.frame_count, len(scene_map.objects), f"{size / 2**20:.1f}"])
    print_table(["frames", "objects", "map size, MiB"], rows)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--frames", type=int, default=2000, help="the length of the run that measures memory")
    args = parser.parse_args()
    proposer, directories = Proposer(), sorted((args.data / "sequences").glob("ycbv_bop_*"))
    sequences = report_quality(proposer, directories)
    rows = []
    for directory, object_count in (
        (directories[0], 5),
        (directories[0], 1000),
        (args.data / "sequences/tum_fr1_desk", 0),
    ):
        frames = list_frames(directory, use_depth=True)[:50]
        rows.append([directory.name, *measure_update(proposer, fill_map(sequences[1:], object_count), frames)])
    print_table(
        ["sequence", "objects in the map", "propose, ms", "update, ms", "objects, ms", "update / propose"], rows
    )
    report_memory(sequences[0], args.frames)


if __name__ == "__main__":
    main()
