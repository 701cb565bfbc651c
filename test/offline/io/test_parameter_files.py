"""The node's parameter file, as users and `ros2 param dump` write it."""

import argparse

import pytest

from ddcrp_proposals_ros.cli import options
from ddcrp_proposals_ros.core.config import Config
from ddcrp_proposals_ros.offline.io.parameter_files import read_parameter_file

DUMP = """/left/ddcrp_proposals:
  ros__parameters:
    a: null
    model_file: ''
    qos_overrides:
      /image:
        subscription:
          reliability: reliable
    start_type_description_service: true
    suppress: false
    use_sim_time: false
"""
TWO_CAMERAS = (
    "left: {ddcrp_proposals: {ros__parameters: {seed: 1}}}\n/right/ddcrp_proposals: {ros__parameters: {seed: 2}}"
)


@pytest.fixture
def read_parameters(tmp_path):
    def read_text(text, node=None, encoding="utf-8"):
        (tmp_path / "robot.yaml").write_text(text, encoding)
        return read_parameter_file(tmp_path / "robot.yaml", node)

    return read_text


@pytest.mark.parametrize(
    "name", ["/**", "/*", "ddcrp_proposals", "/arm/ddcrp_proposals", "/**/ddcrp_proposals", "/arm/**", "renamed"]
)
def test_node_name_patterns_match(read_parameters, name):
    assert read_parameters(f"{name}:\n  ros__parameters:\n    seed: 3\n") == {"seed": 3}


def test_values_are_parsed_as_ros_parses_them(read_parameters):
    text = "/**:\n  ros__parameters:\n    min_area: 1e-3\n    max_area: 1\n    seed: 2.0\n    use_depth: True\n"
    expected = {"min_area": 0.001, "max_area": 1.0, "seed": 2, "use_depth": True}
    assert read_parameters(text) == read_parameters(text.replace("\n", "\r\n"), encoding="utf-8-sig") == expected


def test_ros2_param_dump_is_read(read_parameters):
    assert read_parameters(DUMP) == {"model_file": "", "suppress": False}


def test_sections_merge_and_other_nodes_are_ignored(read_parameters):
    text = """
        /**: {ros__parameters: {seed: 1, max_proposals: 5}}
        camera: {ros__parameters: {seed: 9, exposure: 3}}
        ddcrp_proposals: {ros__parameters: {seed: 2}}
        ddcrp_proposals: {ros__parameters: {threads: 1}}
    """
    assert read_parameters(text) == {"seed": 2, "max_proposals": 5, "threads": 1}


def test_other_node_next_to_wildcard_is_ignored(read_parameters):
    assert read_parameters("/**: {ros__parameters: {seed: 1}}\ncamera: {ros__parameters: {exposure: 3}}") == {"seed": 1}


def test_two_matching_nodes_require_node_option(read_parameters):
    with pytest.raises(ValueError, match="/left/ddcrp_proposals and /right/ddcrp_proposals: choose one with --node"):
        read_parameters(TWO_CAMERAS)
    assert read_parameters(TWO_CAMERAS, "right/ddcrp_proposals") == {"seed": 2}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seed: 3", "ros__parameters"),
        ("/**: [", "not valid YAML"),
        ("/**: {ros__parameters: {max_proposal: 3}}", "nearest is 'max_proposals'"),
        ("/**: {ros__parameters: {seed: many}}", "seed must be an integer"),
        ("/**: {ros__parameters: {seed: [1]}}", "single value"),
        ("/**: {ros__parameters: {preset: }}", "preset has no value"),
    ],
)
def test_invalid_file_error_names_cause(read_parameters, text, cause):
    with pytest.raises(ValueError, match=rf"robot\.yaml: .*{cause}"):
        read_parameters(text)


def test_options_override_file(tmp_path):
    (tmp_path / "robot.yaml").write_text("/**: {ros__parameters: {preset: paper, seed: 1, a: 0.1, max_rate: 5}}")
    parser = argparse.ArgumentParser()
    options.add_parameter_options(parser)
    args = parser.parse_args(["--params-file", str(tmp_path / "robot.yaml"), "--seed", "0", "--no-suppress"])
    assert options.build_config(args, Config) == Config.from_settings(preset="paper", seed=0, a=0.1, suppress=False)
