"""Converts the arguments of proposals.launch.py to the node's parameters and remappings."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from ...core.parameters import Parameter, get_parameters
from ...offline.io.parameter_files import NODE_NAME, parse_parameter, read_parameter_file
from ...ros.config import NodeConfig

# Launch arguments by name. An empty value means "not given", and leaves the choice to the parameter file or the node.
Arguments = Mapping[str, str]

TOPIC_DESCRIPTIONS = {
    "image": "The colour topic, without a transport suffix.",
    "depth": "The registered depth topic, without a transport suffix.",
    "camera_info": "The colour camera's info topic, if it is not the sibling of the colour topic.",
    "depth_camera_info": "The depth camera's info topic, if it is not the sibling of the depth topic.",
    "ignore_mask": "A mono8 topic of pixels to exclude from every proposal.",
}
PARAMETERS = get_parameters(NodeConfig) | {"use_sim_time": Parameter(False, "Take the time from /clock.")}
_DEFAULT_RVIZ_FRAME = "camera_color_optical_frame"


def get_node_name(arguments: Arguments) -> str:
    """Return the node's fully qualified name. `ros_namespace` is what a parent's `PushRosNamespace` has set."""
    return str(PurePosixPath("/", arguments.get("ros_namespace") or "", arguments.get("namespace", ""), NODE_NAME))


def get_parameter_files(arguments: Arguments) -> list[Path]:
    """Return the parameter files to load. Raise FileNotFoundError for a missing one, which launch_ros would skip."""
    if not arguments.get("params_file"):
        return []
    path = Path(arguments["params_file"]).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"params_file: {path} does not exist")
    return [path]


def parse_parameter_overrides(arguments: Arguments) -> dict[str, Any]:
    """Return the typed values of the parameters that were given as arguments. Raise ValueError for an invalid one."""
    return {
        name: parse_parameter(name, parameter, arguments[name])
        for name, parameter in PARAMETERS.items()
        if arguments.get(name)
    }


def resolve_parameters(arguments: Arguments) -> dict[str, Any]:
    """Return the parameters that the file or the arguments set for the node."""
    file_values = {}
    for path in get_parameter_files(arguments):
        with suppress(ValueError):  # the file may be for other nodes alone, and the node reports invalid values
            file_values = read_parameter_file(path, get_node_name(arguments))
    return file_values | parse_parameter_overrides(arguments)


def get_remappings(arguments: Arguments) -> list[tuple[str, str]]:
    """Return the (from, to) remappings of the node's input topics."""
    return [(name, arguments[name]) for name in TOPIC_DESCRIPTIONS if arguments.get(name)]


def select_rviz_frame(arguments: Arguments, image_frame: str = "") -> str:
    """Return RViz's fixed frame: `rviz_frame`, else the frame of the map, of the 3D boxes or of the image."""
    parameters = resolve_parameters(arguments)
    frames = arguments.get("rviz_frame"), parameters.get("fixed_frame"), parameters.get("target_frame"), image_frame
    return next(filter(None, frames), _DEFAULT_RVIZ_FRAME)
