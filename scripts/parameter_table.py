"""Rewrite the table in docs/parameters.md from the node's configuration class."""

from pathlib import Path

from ddcrp_proposals_ros.core.config import PRESETS
from ddcrp_proposals_ros.core.parameters import Parameter, get_parameters
from ddcrp_proposals_ros.ros.config import NodeConfig

PAGE_PATH = Path(__file__).parents[1] / "docs/parameters.md"
TABLE_HEADER = "parameter | default, range | description\n---|---|---\n"


def format_value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value) or '""'


def format_default(parameter: Parameter) -> str:
    if not isinstance(parameter.default, dict):
        return f"`{format_value(parameter.default)}`"
    defaults = (parameter.get_default(preset) for preset in PRESETS)
    return "/".join("-" if value is None else f"`{format_value(value)}`" for value in defaults)


def format_row(name: str, parameter: Parameter) -> str:
    values = [format_default(parameter), *(choice for choice in parameter.choices if choice != parameter.default)]
    if parameter.minimum is not None:
        values.append(f"{format_value(parameter.minimum)}..{format_value(parameter.maximum)}")
    return f"`{name}`{'†' * parameter.read_only} | {', '.join(values)} | {parameter.description}\n"


def build_page() -> str:
    rows = (format_row(name, parameter) for name, parameter in get_parameters(NodeConfig).items())
    return PAGE_PATH.read_text().partition(TABLE_HEADER)[0] + TABLE_HEADER + "".join(rows)


if __name__ == "__main__":
    PAGE_PATH.write_text(build_page())
