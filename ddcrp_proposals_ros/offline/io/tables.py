"""Markdown tables, aligned for reading in a terminal."""

from collections.abc import Sequence
from typing import Any


def format_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Align the first column left and the others right. Floats get three decimals, and None a dash."""
    from tabulate import tabulate  # imported on first use, to keep start-up fast

    cells = [[_format_cell(value) for value in row] for row in rows]
    alignments = ["left", *["right"] * (len(header) - 1)] if rows else None
    return tabulate(cells, header, "pipe", disable_numparse=True, colalign=alignments)


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "-" if value is None else str(value).replace("|", r"\|").replace("\n", " ")
