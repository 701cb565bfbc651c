"""Options that several commands share."""

import argparse
import math
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

from ..core.config import Config
from ..core.parameters import Parameter, get_parameters
from ..core.segmentation.config import SegmentationConfig
from ..offline.io.parameter_files import parse_parameter, read_parameter_file

ConfigType = TypeVar("ConfigType", bound=Config)


def add_parameter_options(parser: argparse.ArgumentParser, config_class: type[Config] = Config) -> None:
    """Add --params-file and one option per parameter. `build_config` reads them."""
    add_parameter_file_option(parser)
    add_config_options(parser, config_class)


def build_config(args: argparse.Namespace, config_class: type[ConfigType]) -> ConfigType:
    """Return the configuration. Options override the parameter file, which overrides the preset."""
    parameters = get_parameters(config_class)
    file_values = {name: value for name, value in read_file_parameters(args).items() if name in parameters}
    return config_class.from_settings(**(file_values | get_given_options(args, config_class)))


def build_segmentation_config(args: argparse.Namespace) -> SegmentationConfig:
    """Like `build_config`. Only `seed` and `threads` of the parameter file have the same meaning for segmentation."""
    file_values = {name: value for name, value in read_file_parameters(args).items() if name in ("seed", "threads")}
    return SegmentationConfig.from_settings(**(file_values | get_given_options(args, SegmentationConfig)))


def add_parameter_file_option(parser: argparse.ArgumentParser) -> None:
    """Add --params-file and --node. `read_file_parameters` reads them."""
    parser.add_argument("--params-file", type=Path, metavar="YAML", help="The node's parameter file.")
    parser.add_argument("--node", metavar="NAME", help="The node to read, if that file configures several.")


def read_file_parameters(args: argparse.Namespace) -> dict[str, Any]:
    """Return the node parameters that --params-file sets."""
    return read_parameter_file(args.params_file, args.node) if args.params_file else {}


def add_config_options(
    parser: argparse.ArgumentParser, config_class: Any, title: str = "parameters", names: Collection[str] | None = None
) -> None:
    """Add a group with one option per field of `config_class`, or per field in `names`. See `get_given_options`."""
    group = parser.add_argument_group(title)
    for name, parameter in get_parameters(config_class).items():
        if names is not None and name not in names:
            continue
        if parameter.value_type is bool:
            group.add_argument(format_flag(name), action=argparse.BooleanOptionalAction, help=_format_help(parameter))
        else:
            metavar = "|".join(parameter.choices) or {int: "N", float: "X", str: "TEXT"}[parameter.value_type]
            group.add_argument(format_flag(name), metavar=metavar, help=_format_help(parameter))


def get_given_options(args: argparse.Namespace, config_class: Any) -> dict[str, Any]:
    """Return the validated values of those fields of `config_class` that the command line sets."""
    return {
        name: parse_parameter(name, parameter, str(value))
        for name, parameter in get_parameters(config_class).items()
        if (value := getattr(args, name, None)) is not None
    }


def format_flag(name: str) -> str:
    """Return the option of a parameter: --max-proposals for max_proposals."""
    return "--" + name.replace("_", "-")


def add_overwrite_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="Replace an earlier output of ddcrp.")


def add_job_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--jobs", type=_parse_job_count, default=1, metavar="N", help="Frames in parallel; -1: one per core.")
    add("--scheduler", metavar="ADDRESS", help="Process frames on this Dask cluster.")


def parse_positive_float(text: str) -> float:
    """An argparse type for finite numbers above 0."""
    try:
        if 0 < float(text) < float("inf"):
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a number greater than 0, not {text!r}")


def parse_positive_int(text: str) -> int:
    """An argparse type for integers from 1."""
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"must be a positive integer, not {text!r}")
    return int(text)


def parse_coordinates(count: int, text: str) -> tuple[float, ...]:
    """With `functools.partial`, an argparse type for `count` comma-separated numbers."""
    try:
        values = tuple(float(field) for field in text.strip("()[] ").split(","))
        if len(values) == count and all(map(math.isfinite, values)):
            return values
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be {count} numbers separated by commas, not {text!r}")


def _parse_job_count(text: str) -> int:
    return -1 if text == "-1" else parse_positive_int(text)


def _format_help(parameter: Parameter) -> str:
    def format_value(value: Any) -> str:
        return f"{value:g}" if isinstance(value, float) else str(value) or "empty"

    if isinstance(parameter.default, dict):
        default = ", ".join(f"{preset}: {format_value(value)}" for preset, value in parameter.default.items())
    else:
        default = format_value(parameter.default)
    return f"{parameter.description} [{default}]".replace("%", "%%")
