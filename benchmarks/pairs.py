"""The calibration of `Proposals.same_object`, on pixel pairs 2 to 10 cm apart whose first pixel is on an object."""

from collections.abc import Iterator

import numpy as np
from timing import create_parser, print_table

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.core.arrays import Array
from ddcrp_proposals_ros.core.frame import Frame
from ddcrp_proposals_ros.core.geometry.projection import compute_point_cloud
from ddcrp_proposals_ros.offline.datasets import LabelledFrame, read_dataset
from ddcrp_proposals_ros.offline.evaluation.summary import compute_calibration

MIN_DISTANCE, MAX_DISTANCE = 0.02, 0.10  # metres
PAIR_COUNT, DRAW_COUNT = 500, 5000  # per frame; most draws are outside the distance range
HEADER = ["source", "input", "uniform over", "pairs", "on one object", "mean probability", "ECE", "Brier"]


def sample_pairs(labelled_frame: LabelledFrame, unit: str, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Return two M x 2 arrays of pixels (x, y), and whether each pair is on one object.

    The first pixel is uniformly distributed over `unit`: "objects" or "pixels".
    """
    frame, labels = Frame.from_arrays(*labelled_frame.read_inputs()), labelled_frame.read_labels()
    cloud = compute_point_cloud(frame).copy()
    if (ignore_mask := labelled_frame.read_ignore_mask()) is not None:
        cloud[ignore_mask & (labels == 0)] = np.nan
    rows, columns = np.nonzero((labels > 0) & np.isfinite(cloud[..., 2]))
    pixel_labels = labels[rows, columns]
    weights = 1 / np.bincount(pixel_labels)[pixel_labels] if unit == "objects" else np.ones(len(pixel_labels))
    indices = rng.choice(len(pixel_labels), DRAW_COUNT, p=weights / weights.sum())
    first = np.column_stack([columns[indices], rows[indices]])

    max_offsets = MAX_DISTANCE * frame.intrinsics.fx / read_pixels(cloud, first)[:, 2:]
    second = np.rint(first + max_offsets * rng.uniform(-1, 1, first.shape)).astype(int)
    is_inside = ((second >= 0) & (second < labels.shape[::-1])).all(axis=1)
    first, second = first[is_inside], second[is_inside]
    distances = np.linalg.norm(read_pixels(cloud, first) - read_pixels(cloud, second), axis=1)
    indices = np.flatnonzero((distances >= MIN_DISTANCE) & (distances <= MAX_DISTANCE))[:PAIR_COUNT]
    first, second = first[indices], second[indices]
    return first, second, read_pixels(labels, first) == read_pixels(labels, second)


def read_pixels(image: Array, pixels: Array) -> Array:
    return image[pixels[:, 1], pixels[:, 0]]


def measure_calibration(proposer: Proposer, frames: list[LabelledFrame], use_depth: bool) -> Iterator[list[object]]:
    rng = np.random.default_rng(0)
    predictions: dict[str, list[Array]] = {"pixels": [], "objects": []}
    for frame in frames:
        proposals = proposer.propose(*frame.read_inputs()) if use_depth else proposer.propose(frame.rgb())
        for unit, unit_predictions in predictions.items():
            first, second, is_same_object = sample_pairs(frame, unit, rng)
            unit_predictions.append(np.stack([proposals.same_object(first, second), is_same_object]))
    for unit, unit_predictions in predictions.items():
        probabilities, outcomes = np.hstack(unit_predictions).astype(float)
        ece, brier = compute_calibration(probabilities, outcomes)["ece"], np.mean((probabilities - outcomes) ** 2)
        cells = (f"{value:.3f}" for value in (outcomes.mean(), probabilities.mean(), ece, brier))
        yield ["RGB-D" if use_depth else "colour", unit, len(outcomes), *cells]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--sources", nargs="+", default=["osd", "hots"])
    parser.add_argument("--preset", default="default")
    parser.add_argument("--model-file", default="", help="{source} is replaced by the frame's source")
    parser.add_argument("--every", type=int, default=1, help="use every Nth frame")
    args = parser.parse_args()

    rows = []
    for source in args.sources:
        proposer = Proposer(preset=args.preset, model_file=args.model_file.replace("{source}", source))
        frames = [frame for frame in read_dataset(args.data / "objects" / source) if frame.depth_path][:: args.every]
        for use_depth in (False, True):
            rows += [[source, *row] for row in measure_calibration(proposer, frames, use_depth)]
    print_table(HEADER, rows)


if __name__ == "__main__":
    main()
