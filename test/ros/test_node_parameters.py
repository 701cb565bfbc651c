"""Parameters set by files, the command line and services."""

import pytest
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.parameter import Parameter
from support.ros_graph import NodeProcess

from ddcrp_proposals_ros.core.parameters import get_parameters
from ddcrp_proposals_ros.ros.config import NodeConfig


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_parameters_have_default_description_and_range(node, preset):
    node.restart(preset=preset)
    defaults = {
        name: value for name, value in vars(NodeConfig.from_settings(preset=preset)).items() if value is not None
    }
    descriptors = node.call("describe_parameters", DescribeParameters, names=list(defaults)).descriptors
    assert [descriptor.name for descriptor in descriptors] == list(defaults)
    for descriptor in descriptors:
        declaration, ranges = (
            get_parameters(NodeConfig)[descriptor.name],
            [*descriptor.integer_range, *descriptor.floating_point_range],
        )
        assert descriptor.description == declaration.description
        assert [(entry.from_value, entry.to_value) for entry in ranges] == [
            (declaration.minimum, declaration.maximum)
        ] * (declaration.value_type in (int, float))
        assert descriptor.name == "autostart" or node.get_parameter(descriptor.name) == defaults[descriptor.name]


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("min_score", 2.0, "from 0.0 to 1.0"),
        ("min_score", float("nan"), "must be a number"),
        ("max_proposals", "many", "an integer"),
        ("min_area", 0.9, "less than max_area"),
        ("max_proposal", 5, "the nearest is 'max_proposals'"),
        ("kappa0", 1.0, "not used by preset 'default'"),
        ("preset", "paper", "while the node is active"),
        ("use_depth", True, "while the node is active"),
    ],
)
def test_invalid_value_is_rejected_with_reason(node, name, value, reason):
    node.restart()
    before = node.get_parameter(name)
    request = [Parameter(name, value=value).to_parameter_msg()]
    (result,) = node.call("set_parameters", SetParameters, parameters=request).results
    assert not result.successful
    assert reason in result.reason
    assert node.get_parameter(name) == before


def test_parameter_change_applies_to_next_frame(node, camera, record_outputs, rendering):
    node.restart()
    recorder = record_outputs("detections")
    assert node.set_parameters(max_proposals=2.0, max_rate=100, use_depth=False).successful
    assert (node.get_parameter("max_proposals"), type(node.get_parameter("max_rate"))) == (2, float)
    assert len(recorder.wait_for_frame(camera.publish_color, rendering.rgb)["detections"].detections) == 2


def test_preset_change_updates_defaults_and_keeps_explicit_values(node):
    node.restart(preset="paper", compactness=20, kappa0=0.5)
    assert node.change_state("deactivate")
    assert node.set_parameters(preset="default").successful
    assert node.change_state("activate")
    assert [node.get_parameter(name) for name in ("superpixels", "compactness", "kappa0")] == [
        NodeConfig.from_settings().superpixels,
        20,
        None,
    ]


def test_parameter_file_and_command_line_are_merged(peer, tmp_path):
    file = tmp_path / "my robot.yaml"
    file.write_text("/**:\n  ros__parameters:\n    preset: paper\n    a: 1\n    max_rte: 5\n    autostart: false\n")
    with NodeProcess(peer, "from_file", "--params-file", file, burn_in=7) as node:
        values = [node.get_parameter(name) for name in ("a", "burn_in", "superpixels")]
        assert values == [1, 7, NodeConfig.from_settings(preset="paper").superpixels]
        assert isinstance(values[0], float)
        assert "'max_rte'; the nearest is 'max_rate'" in node.log
        assert node.get_state() == "unconfigured"


@pytest.mark.parametrize(
    ("parameters", "cause"), [({"kappa0": 1}, "not used by preset"), ({"model_file": "absent.npz"}, "absent.npz")]
)
def test_startup_error_is_logged_and_exits_with_status_1(peer, parameters, cause):
    with NodeProcess(peer, "invalid", **parameters) as node:
        assert node.process.wait(60) == 1
        assert cause in node.log
        assert "Traceback" not in node.log


def test_corrupt_model_file_fails_configure_until_replaced(node, tmp_path):
    (tmp_path / "damaged.npz").write_bytes(b"PK\x03\x04 cut short")
    node.restart()
    assert node.change_state("deactivate")
    assert node.change_state("cleanup")
    assert node.set_parameters(model_file=str(tmp_path / "damaged.npz")).successful
    assert not node.change_state("configure")
    node.wait_for_status("damaged.npz")
    node.restart()
    assert node.get_state() == "active"
