"""Formatting of summaries as tables and plots."""

from collections.abc import Mapping
from pathlib import Path

from ..io.tables import format_table
from .summary import MAX_RANK, Summary

_RECALL_COLUMNS = {
    "frames": "frames",
    "depth_frames": "with depth",
    "objects": "objects",
    "box_recall@10": "box R@10",
    "box_recall@200": "box R@200",
    "mask_recall@20": "mask R@20",
    "mask_recall@200": "mask R@200",
    "ar@100": "AR@100",
}
_PRECISION_COLUMNS = {
    "precision_area": "precision area",
    "recall_area": "recall area",
    "global_recall_area": "global recall area",
    "overlap_precision": "overlap P",
    "overlap_recall": "overlap R",
    "overlap_f": "overlap F",
}
_SELECTION_COLUMNS = {
    "object_recall": "objects R",
    "point_iou": "point IoU",
    "box_iou": "box IoU",
    "ece": "ECE",
    "ece@20": "ECE@20",
}
_SEGMENTATION_COLUMNS = {
    "frames": "frames",
    "pri": "PRI",
    "voi": "VoI",
    "covering": "covering",
    "median_regions": "median regions",
}
COLUMN_HEADINGS = _RECALL_COLUMNS | _PRECISION_COLUMNS | _SELECTION_COLUMNS | _SEGMENTATION_COLUMNS
_CURVE_TITLES = {
    "precision": "Box precision",
    "recall": "Box recall",
    "global_recall": "Global box recall",
    "mask_recall": "Mask recall",
}


def format_report(objects: Mapping[str, Summary], segmentations: Mapping[str, Summary]) -> str:
    """Return Markdown tables with one row per source. Object metrics use three tables, to fit a terminal."""
    sections = (
        (objects, _RECALL_COLUMNS),
        (objects, _PRECISION_COLUMNS),
        (objects, _SELECTION_COLUMNS),
        (segmentations, _SEGMENTATION_COLUMNS),
    )
    return "\n\n".join(format_summary_table(summaries, list(keys)) for summaries, keys in sections if summaries)


def format_summary_table(summaries: Mapping[str, Summary], keys: list[str], title: str = "source") -> str:
    """Return a Markdown table with one row per summary, and a column for each of `keys` that any summary has."""
    keys = [key for key in keys if any(key in summary for summary in summaries.values())]
    rows = [[name, *(summary.get(key) for key in keys)] for name, summary in summaries.items()]
    return format_table([title, *(COLUMN_HEADINGS.get(key, key) for key in keys)], rows)


def plot_curves(summaries: Mapping[str, Summary], path: Path) -> None:
    """Save a plot to `path` with one panel per curve, and the area under each curve in the legend."""
    from matplotlib.figure import Figure

    curve_keys = [
        key for key in _CURVE_TITLES if any(key in summary.get("curves", {}) for summary in summaries.values())
    ]
    figure = Figure(figsize=(4 * len(curve_keys), 3.8), constrained_layout=True)
    for axes, key in zip(figure.subplots(1, len(curve_keys), squeeze=False)[0], curve_keys):
        for index, (name, summary) in enumerate(summaries.items()):
            if curve := summary.get("curves", {}).get(key):
                label = f"{_escape_mathtext(name)} ({sum(curve):.1f})"
                axes.plot(range(1, MAX_RANK + 1), curve, f"C{index}", label=label)
        axes.set(title=_CURVE_TITLES[key], xlabel="proposals", xlim=(1, MAX_RANK), ylim=(0, 1.02))
        axes.grid(alpha=0.3)
        axes.legend(title="area in brackets")
    figure.savefig(path)


def plot_reliability(summaries: Mapping[str, Summary], path: Path) -> None:
    """Save the reliability diagram and the score histogram to `path`."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5, 6), constrained_layout=True)
    rate_axes, count_axes = figure.subplots(2, sharex=True, gridspec_kw={"height_ratios": (3, 1)})
    rate_axes.plot((0, 1), (0, 1), ":", color="grey", label="calibrated")
    for index, (name, summary) in enumerate(summaries.items()):
        if bins := summary.get("reliability"):
            label = f"{_escape_mathtext(name)} (ECE {summary['ece']:.3f})"
            rate_axes.plot(bins["score"], bins["hit_rate"], f"C{index}o-", label=label)
            count_axes.semilogy(bins["score"], bins["count"], f"C{index}o-")
    rate_axes.set(title="Reliability", ylabel="fraction with mask IoU ≥ 0.5", xlim=(0, 1), ylim=(-0.02, 1.02))
    rate_axes.legend()
    count_axes.set(xlabel="score", ylabel="proposals")
    figure.savefig(path)


def _escape_mathtext(name: str) -> str:
    """Matplotlib parses text between dollar signs as a formula."""
    return name.replace("$", r"\$")
