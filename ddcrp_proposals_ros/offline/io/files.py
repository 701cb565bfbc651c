"""Helpers that all file readers share."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from tokenize import TokenError
from typing import Any

import yaml

# What Pillow, NumPy and the JSON and YAML parsers raise for a corrupt file.
_READ_ERRORS = OSError, ValueError, TypeError, IndexError, EOFError, SyntaxError, TokenError, RecursionError


@contextmanager
def prefix_errors(path: Path) -> Iterator[None]:
    """Convert the errors of reading or parsing a file to a ValueError whose message starts with `path`."""
    try:
        yield
    except _READ_ERRORS as error:
        raise ValueError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def read_json(path: Path) -> Any:
    """Return the parsed contents of a JSON file. Raise ValueError if it is unreadable or malformed."""
    with prefix_errors(path):
        try:
            return json.loads(Path(path).read_bytes())
        except ValueError as error:
            raise ValueError(f"not valid JSON: {error}") from None


@contextmanager
def convert_yaml_errors() -> Iterator[None]:
    """Convert PyYAML's multi-line errors to a one-line ValueError."""
    try:
        yield
    except yaml.MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"not valid YAML in line {line_number}: {error.problem}") from None
    except yaml.YAMLError as error:
        raise ValueError(f"not valid YAML: {error}") from None


def get_natural_sort_key(path: Path) -> tuple[list[Any], str]:
    """Return a key that compares numbers and timestamps by value, and uses letter case only to break ties."""
    tokens = re.split(r"(\d+(?:\.\d+)?)", str(path.parent / path.stem).casefold())
    return [Decimal(token) if index % 2 else token for index, token in enumerate(tokens)], str(path)
