"""The 2017 paper's ablation and parameter study, for the `paper` preset.

    python benchmarks/ablation.py ../shared/data/objects --models 'held_out/paper-{source}.npz'

Without --models it uses the shipped model, which was trained on the shared data.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from ddcrp_proposals_ros.cli.options import add_job_options, parse_positive_int
from ddcrp_proposals_ros.offline.datasets import read_dataset, subsample_frames
from ddcrp_proposals_ros.offline.evaluation import Summary, summarise_sources
from ddcrp_proposals_ros.offline.evaluation.proposer_runs import score_proposer
from ddcrp_proposals_ros.offline.evaluation.report import format_summary_table

VARIANTS: list[dict[str, Any]] = [
    {},
    {"suppress": False},
    {"ranking": "plain"},
    {"ranking": "plain", "suppress": False},
    *({"a": value} for value in (0.02, 0.2, 1.0)),
    *({"log_alpha": value} for value in (-10.0, -5.0, 5.0)),
    *({"samples": value} for value in (5, 20, 200)),
]
METRICS = ["precision_area", "recall_area", "box_recall@200", "mask_recall@20", "ar@100"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--models", default="", help="a model file; {source} is replaced by the frame's source")
    parser.add_argument("--every", type=parse_positive_int, default=1, help="use every Nth frame of each source")
    add_job_options(parser)
    args = parser.parse_args()
    frames = subsample_frames((frame for path in args.data for frame in read_dataset(path)), args.every)

    def evaluate_variant(overrides: dict[str, Any]) -> Summary:
        settings, scores = {"preset": "paper", "model_file": args.models, **overrides}, []
        for frame, score in score_proposer(frames, settings, False, args.jobs, args.scheduler):
            if isinstance(score, Exception):
                raise score
            scores.append((frame, score))
        summaries = [summary for summary in summarise_sources(scores).values() if summary["objects"]]
        return {key: float(np.mean([summary[key] for summary in summaries])) for key in METRICS}

    rows = {
        ", ".join(f"{name}={value}" for name, value in overrides.items()) or "as published": evaluate_variant(overrides)
        for overrides in VARIANTS
    }
    print(f"Means over the sources, {len(frames)} frames in all:\n\n{format_summary_table(rows, METRICS, 'settings')}")


if __name__ == "__main__":
    main()
