"""A reader for ROS 2 parameter files that does not need ROS."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from ...core.parameters import Parameter, describe_unknown_parameter, get_parameters
from ...ros.config import NodeConfig
from .files import convert_yaml_errors, prefix_errors

NODE_NAME = "ddcrp_proposals"
_BUILTIN_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")

Section = tuple[str, yaml.MappingNode]  # a node name or wildcard pattern, and its ros__parameters


def read_parameter_file(path: Path, node: str | None = None) -> dict[str, Any]:
    """Return the validated values that a ROS parameter file assigns to the proposals node.

    Args:
        path: The YAML file.
        node: The node's fully qualified name. Required only if the file configures several such nodes.

    Raises:
        ValueError: The file is unreadable or malformed, the node is ambiguous, or a parameter is invalid.
    """
    with prefix_errors(path), convert_yaml_errors():
        # ROS merges duplicate keys and reads 1e-3 as a number. PyYAML's loader does neither, so use the node tree.
        sections = list(_iterate_sections(yaml.compose(path.read_bytes(), yaml.SafeLoader), ""))
        if not sections:
            raise ValueError("not a ROS parameter file: put the values under '/**:' and then 'ros__parameters:'")
        node_name = "/" + node.strip("/") if node else _infer_node_name(sections)
        mappings = [mapping for pattern, mapping in sections if _matches_pattern(pattern, node_name)]
        if not mappings:
            raise ValueError(f"no parameters for {node_name}, only for {', '.join(dict(sections))}")
        return {name: value for mapping in mappings for name, value in _parse_section(mapping)}


def parse_parameter(name: str, parameter: Parameter, text: str) -> Any:
    """Return the value that `text`, from a file or the command line, denotes. Raise ValueError if it is invalid."""
    value: Any = text
    if parameter.value_type is bool:
        value = yaml.SafeLoader.bool_values.get(text.lower(), text)
    elif parameter.value_type is not str:
        with suppress(ValueError):
            value = int(text) if text.isdecimal() else float(text)
    return parameter.validate(name, value)


def _iterate_sections(entry: yaml.Node | None, name: str) -> Iterator[Section]:
    """Yield each ros__parameters mapping. A namespace may be nested keys, or part of one key."""
    for key, value in entry.value if isinstance(entry, yaml.MappingNode) else ():
        if key.value != "ros__parameters":
            yield from _iterate_sections(value, f"{name}/{str(key.value).strip('/')}")
        elif isinstance(value, yaml.MappingNode):
            yield name, value
        elif not value.value:  # every parameter is commented out
            yield name, yaml.MappingNode(value.tag, [])


def _infer_node_name(sections: list[Section]) -> str:
    """Return the node called `NODE_NAME` in any namespace, or else a renamed node that has its parameters."""
    specific = [(pattern, mapping) for pattern, mapping in sections if pattern != "/**"]
    named = {pattern for pattern, _ in specific if pattern.rpartition("/")[2] in (NODE_NAME, "*", "**")}
    renamed = {pattern for pattern, mapping in specific if len(sections) == 1 or _has_mostly_known_names(mapping)}
    candidates = sorted({re.sub(r"\*+$", NODE_NAME, pattern).replace("/**", "") for pattern in named or renamed})
    if len(candidates) > 1:
        raise ValueError(f"found parameters for {' and '.join(candidates)}: choose one with --node")
    return candidates[0] if candidates else f"/{NODE_NAME}"


def _has_mostly_known_names(mapping: yaml.MappingNode) -> bool:
    """A majority is required because other nodes share a few parameter names, such as `autostart`."""
    names = {str(key.value) for key, _ in mapping.value} - set(_BUILTIN_PARAMETERS)
    return 2 * len(names & get_parameters(NodeConfig).keys()) > len(names)


def _matches_pattern(pattern: str, node_name: str) -> bool:
    """`*` matches one name token, and `**` any number of tokens."""
    wildcards = {"*": "/[^/]+", "**": "(/[^/]+)*"}
    tokens = (wildcards.get(token, "/" + re.escape(token)) for token in pattern.split("/")[1:])
    return re.fullmatch("".join(tokens), node_name) is not None


def _parse_section(mapping: yaml.MappingNode) -> Iterator[tuple[str, Any]]:
    parameters = get_parameters(NodeConfig)
    for key, value in mapping.value:
        name = str(key.value)
        if name.partition(".")[0] in _BUILTIN_PARAMETERS:
            continue
        if name not in parameters:
            raise ValueError(describe_unknown_parameter(name, parameters))
        if not isinstance(value, yaml.ScalarNode):
            raise ValueError(f"{name} takes a single value")
        if not value.value and not value.style:
            raise ValueError(f"{name} has no value")
        if not value.tag.endswith(":null"):  # `ros2 param dump` writes null for parameters that the preset lacks
            yield name, parse_parameter(name, parameters[name], value.value)
