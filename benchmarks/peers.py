"""Recall against time for our presets, SAM 2.1 tiny and Selective Search, on a few colour frames of each source.

    python benchmarks/peers.py ../shared/data/objects --out out/peers --methods default selective-search sam-8

Each method's per-frame metrics go to OUT/METHOD.json. The tables and the plot cover every such file, so a slow method
needs to run only once. Times are comparable only between runs on one machine.

`sam-N` prompts an N x N grid, and needs torch and transformers. Selective Search needs opencv-contrib-python-headless,
which conflicts with other OpenCV builds: install it with `--no-deps --target DIR`, and run with PYTHONPATH=DIR.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from peer_methods import Sam, SelectiveSearch
from tqdm import tqdm

from ddcrp_proposals_ros import Proposer
from ddcrp_proposals_ros.core.config import PRESETS
from ddcrp_proposals_ros.core.images import compute_nearest_indices
from ddcrp_proposals_ros.core.threads import limit_library_threads
from ddcrp_proposals_ros.offline.datasets import LabelledFrame, read_dataset
from ddcrp_proposals_ros.offline.evaluation import score_frame, summarise_frames
from ddcrp_proposals_ros.offline.evaluation.report import COLUMN_HEADINGS, format_summary_table

SAM_GRID_SIZES = {"sam-4": 4, "sam-8": 8, "sam-16": 16}
RECALL_METRICS = ["box_recall@200", "mask_recall@20", "ar@100"]
TIME_METRICS = ["seconds", "cpu_seconds"]

Method = Callable[..., Any]
Record = dict[str, Any]


def select_frames(frames: Sequence[LabelledFrame], count: int) -> Iterator[LabelledFrame]:
    """Yield `count` evenly spaced frames of each source."""
    for source in sorted({frame.source for frame in frames}):
        source_frames = [frame for frame in frames if frame.source == source]
        yield from (source_frames[index] for index in np.unique(compute_nearest_indices(len(source_frames), count)))


@cache
def load_method(name: str, thread_count: int, model_file: str) -> Method:
    if name in SAM_GRID_SIZES:
        return Sam(thread_count, SAM_GRID_SIZES[name])
    if name == "selective-search":
        return SelectiveSearch()
    proposer = Proposer(preset=name, threads=thread_count, model_file=model_file)
    proposer.warm_up()
    return proposer.propose


def measure_frame(method: Method, frame: LabelledFrame) -> Record:
    rgb = frame.rgb()
    start_time, cpu_start_time = time.perf_counter(), time.process_time()
    proposals = method(rgb)
    times = {"seconds": time.perf_counter() - start_time, "cpu_seconds": time.process_time() - cpu_start_time}
    summary = summarise_frames([score_frame(proposals, frame.read_ground_truth())])
    recalls = {key: summary[key] for key in RECALL_METRICS if key in summary}
    return {"source": frame.source, "frame": f"{frame.scene}/{frame.name}", **times, **recalls}


def aggregate_records(records: list[Record]) -> Record:
    """Return the means of the recalls and the medians of the times."""
    summary: Record = {"frames": len(records)}
    for key in RECALL_METRICS + TIME_METRICS:
        if values := [record[key] for record in records if key in record]:
            summary[key] = np.median(values) if key in TIME_METRICS else np.mean(values)
    return summary


def plot_recall_against_time(summaries: dict[str, Record], path: Path) -> None:
    figure = Figure(figsize=(4 * len(RECALL_METRICS), 3.8), constrained_layout=True)
    for axes, key in zip(figure.subplots(1, len(RECALL_METRICS), sharex=True), RECALL_METRICS):
        for index, (name, summary) in enumerate(summaries.items()):
            marker = "o" if name in PRESETS else "s"
            axes.semilogx(summary["seconds"], summary.get(key, np.nan), f"C{index}{marker}", label=name)
        axes.set(title=COLUMN_HEADINGS[key], xlabel="seconds per frame", ylim=(0, 1.02))
        axes.grid(alpha=0.3)
    figure.axes[0].legend(loc="lower right", ncol=2, fontsize="small")
    figure.savefig(path)


def write_report(output_directory: Path) -> None:
    results = {path.stem: json.loads(path.read_bytes()) for path in sorted(output_directory.glob("*.json"))}
    columns = ["frames", *RECALL_METRICS, *TIME_METRICS]
    for source in sorted({record["source"] for records in results.values() for record in records}):
        summaries = {
            name: aggregate_records([record for record in records if record["source"] == source])
            for name, records in results.items()
        }
        print(format_summary_table(summaries, columns, source), end="\n\n")
    summaries = {name: aggregate_records(records) for name, records in results.items()}
    print(format_summary_table(summaries, columns, "all sources"))
    plot_recall_against_time(summaries, output_directory / "quality_against_time.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--methods", nargs="*", default=[], choices=(*PRESETS, "selective-search", *SAM_GRID_SIZES))
    parser.add_argument("--frames", type=int, default=4, help="the number of frames from each source")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--models", default="", help="a model file pattern, such as held_out/{preset}-{source}.npz")
    args = parser.parse_args()
    limit_library_threads(args.threads)
    frames = list(select_frames(read_dataset(args.data), args.frames))
    args.out.mkdir(parents=True, exist_ok=True)
    for name in args.methods:
        records = []
        for frame in tqdm(frames, name):
            model_file = args.models.format(preset=name, source=frame.source) if name in PRESETS else ""
            records.append(measure_frame(load_method(name, args.threads, model_file), frame))
        (args.out / f"{name}.json").write_text(json.dumps(records, indent=1))
    write_report(args.out)


if __name__ == "__main__":
    main()
