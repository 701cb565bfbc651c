"""Print config/proposals.yaml from the node's configuration class."""

import textwrap

import yaml

from ddcrp_proposals_ros.core.parameters import Parameter, get_parameters
from ddcrp_proposals_ros.ros.config import NodeConfig

HEADER = """\
# Every parameter of the node, at its default. Copy this file, edit the copy, and give it to a launch file as
# params_file:=FILE or to a command as --params-file FILE. `make generated` writes it.
#
# Those that depend on the preset are commented out, since a preset refuses the ones that it doesn't use.
/**:
  ros__parameters:"""


def format_value(value: object) -> str:
    return yaml.safe_dump([value], default_flow_style=True).strip()[1:-1]


def format_entry(name: str, parameter: Parameter) -> str:
    notes = [parameter.description]
    if parameter.choices:
        notes.append(f"One of {', '.join(parameter.choices)}.")
    if parameter.minimum is not None:
        notes.append(f"From {parameter.minimum} to {parameter.maximum}.")
    if parameter.read_only:
        notes.append("Fixed while active.")
    if isinstance(parameter.default, dict):
        defaults = ", ".join(f"{preset}: {format_value(value)}" for preset, value in parameter.default.items())
        setting = f"# {name}: {format_value(next(iter(parameter.default.values())))}  # {defaults}"
    else:
        setting = f"{name}: {format_value(parameter.default)}"
    comment = textwrap.fill(" ".join(notes), 116, initial_indent="# ", subsequent_indent="# ")
    return textwrap.indent(f"{comment}\n{setting}", "    ")


if __name__ == "__main__":
    print(HEADER)
    print("\n\n".join(format_entry(name, parameter) for name, parameter in get_parameters(NodeConfig).items()))
