import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import rclpy
import yaml

from ddcrp_proposals_ros.offline.io.parameter_files import read_parameter_file
from ddcrp_proposals_ros.ros.config import NodeConfig
from ddcrp_proposals_ros.ros.runtime.outputs import TOPIC_TYPES
from ddcrp_proposals_ros.ros.shared_memory import PROFILE_VARIABLES

ROOT = Path(__file__).parents[2]
CONFIG = ROOT / "config"


def test_generated_parameter_file_is_up_to_date():
    current = subprocess.check_output([sys.executable, ROOT / "scripts/parameter_file.py"], text=True)
    assert (CONFIG / "proposals.yaml").read_text() == current, "run `make generated`"


@pytest.mark.parametrize("preset", ["default", "paper", "accurate"])
def test_generated_parameter_file_equals_defaults_of_every_preset(preset):
    values = read_parameter_file(CONFIG / "proposals.yaml")
    assert NodeConfig.from_settings(**values | {"preset": preset}) == NodeConfig.from_settings(preset=preset)


@pytest.mark.parametrize("file", sorted(CONFIG.glob("*.yaml")), ids=lambda file: file.name)
def test_parameter_files_are_valid_in_any_namespace(file):
    context = rclpy.Context()
    context.init(args=["--ros-args", "--params-file", str(file)])
    node = rclpy.create_node(
        "any", namespace="left", context=context, automatically_declare_parameters_from_overrides=True
    )
    expected = read_parameter_file(file)
    values = {name: node.get_parameter(name).value for name in expected}
    node.destroy_node()
    context.shutdown()
    assert NodeConfig.from_settings(**values) == NodeConfig.from_settings(**expected)


def test_rviz_displays_match_output_topics():
    displays = yaml.safe_load((CONFIG / "proposals.rviz").read_bytes())["Visualization Manager"]["Displays"]
    displayed_types = {display["Topic"]["Value"]: display["Class"].split("/")[1] for display in displays}
    assert (
        displayed_types.items()
        <= {f"ddcrp_proposals/{name}": message_type.__name__ for name, message_type in TOPIC_TYPES.items()}.items()
    )


def test_fastdds_profile_enlarges_shared_memory_segment():
    script = "import rclpy; rclpy.init(); node = rclpy.create_node('camera'); print(open('/proc/self/maps').read())"
    profile = {
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        **dict.fromkeys(PROFILE_VARIABLES, str(CONFIG / "fastdds_large_images.xml")),
    }
    memory_map = subprocess.check_output([sys.executable, "-c", script], env=os.environ | profile, text=True)
    segments = re.findall(r"^(\w+)-(\w+) .* /dev/shm/fast", memory_map, re.MULTILINE)
    assert max(int(end, 16) - int(start, 16) for start, end in segments) >= 32 * 2**20
