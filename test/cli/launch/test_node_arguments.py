import subprocess
import sys

import pytest

from ddcrp_proposals_ros.cli.launch.node import (
    get_node_name,
    get_parameter_files,
    get_remappings,
    parse_parameter_overrides,
    resolve_parameters,
    select_rviz_frame,
)


def test_only_given_arguments_override_parameter_file(tmp_path):
    path = tmp_path / "my parameters.yaml"
    path.write_text(
        "/left/ddcrp_proposals: {ros__parameters: {max_proposals: 7}}\n"
        "/**: {ros__parameters: {seed: 3, max_rate: 20.0}}\n"
    )
    arguments = {
        "namespace": "left",
        "params_file": str(path),
        "seed": "4",
        "max_rate": "",
        "image": "rgb",
        "depth": "",
    }
    assert get_parameter_files(arguments) == [path]
    assert parse_parameter_overrides(arguments) == {"seed": 4}
    assert resolve_parameters(arguments) == {"max_proposals": 7, "seed": 4, "max_rate": 20.0}
    assert get_remappings(arguments) == [("image", "rgb")]


def test_overrides_have_declared_types():
    overrides = parse_parameter_overrides({"max_rate": "5", "use_sim_time": "True", "fixed_frame": "123"})
    assert [(value, type(value)) for value in overrides.values()] == [("123", str), (5.0, float), (True, bool)]


@pytest.mark.parametrize(
    ("arguments", "expected_name"),
    [
        ({}, "/ddcrp_proposals"),
        ({"ros_namespace": "/robot", "namespace": "wrist"}, "/robot/wrist/ddcrp_proposals"),
        ({"ros_namespace": "/robot", "namespace": "/wrist"}, "/wrist/ddcrp_proposals"),
    ],
)
def test_node_name_includes_namespaces(arguments, expected_name):
    assert get_node_name(arguments) == expected_name


def test_rviz_frame_defaults_to_frame_of_3d_outputs():
    assert select_rviz_frame({}) == "camera_color_optical_frame"
    assert select_rviz_frame({"target_frame": "base_link"}, "camera") == "base_link"
    assert select_rviz_frame({"target_frame": "base_link", "fixed_frame": "odom"}) == "odom"
    assert select_rviz_frame({"fixed_frame": "odom", "rviz_frame": "map"}) == "map"


def test_launch_logic_imports_no_library_from_pip():
    script = "import sys, ddcrp_proposals_ros.cli.launch.replay; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numba", "onnxruntime", "rosbags"} & set(modules)
