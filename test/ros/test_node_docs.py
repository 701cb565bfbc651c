"""The manual's node reference matches the code, and the planner examples run."""

import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import sensor_msgs
from support.manual import ROOT, read_code_blocks
from support.ros_graph import create_camera_info

from ddcrp_proposals_ros.ros.encoding.encoder import OUTPUT_TYPES

CPP_MAIN = """
int main() {
  sensor_msgs::msg::Image superpixels, membership;
  superpixels.width = 3, superpixels.height = 1, superpixels.data = {0, 0, 1, 1, 1, 0};  // 0, 257, 1
  membership.step = 300, membership.data.resize(600), membership.data[300 + 257] = 255;
  return decode_mask(superpixels, membership, 1) != std::vector<uint8_t>{0, 255, 0};
}
"""


def find_example(text, language="python"):
    (block,) = [block for block in read_code_blocks("docs/planners.md", language) if text in block]
    return block


def load_example_function(name):
    namespace = {"np": np}
    exec(find_example(f"def {name}("), namespace)
    return namespace[name]


def test_parameter_table_is_up_to_date():
    expected_page = runpy.run_path(str(ROOT / "scripts/parameter_table.py"))["build_page"]()
    assert (ROOT / "docs/parameters.md").read_text() == expected_page, "run `make generated`"


def test_every_output_topic_is_documented():
    assert set(OUTPUT_TYPES) <= set(re.findall(r"`~/(\w+)`", (ROOT / "docs/topics.md").read_text()))


def test_client_example_receives_inputs_for_other_planners(node, camera, rendering, tmp_path, capsys):
    node.restart(use_depth=True)
    results = []
    namespace = {"node": node.peer.node, "results": results}
    example = find_example("def on_proposals(").replace('"ddcrp_proposals"', repr(node.name))
    exec(example.replace("(node, on_proposals,", "(node, results.append,"), namespace)
    proposals = node.peer.wait_until(lambda: results, lambda: camera.publish_rgbd(rendering), period=0.3)[0]
    namespace["client"].close()
    namespace["on_proposals"](proposals)
    assert " m wide" in capsys.readouterr().out

    camera_info, index = create_camera_info(rendering.intrinsics, rendering.depth.shape), proposals.objects[0]
    load_example_function("save_for_contact_graspnet")(proposals, camera_info, tmp_path / "scene.npz")
    saved_arrays = np.load(tmp_path / "scene.npz")
    assert np.array_equal(saved_arrays["segmap"] == proposals.ids[index], proposals.mask(index))
    assert np.allclose(saved_arrays["depth"], rendering.depth / 1000)
    assert saved_arrays["K"][1, 2] == rendering.intrinsics.cy

    cloud, samples = load_example_function("get_cloud_and_samples")(proposals, index)
    assert cloud.shape == (np.count_nonzero(rendering.depth), 3)
    arguments = load_example_function("get_foundationpose_arguments")(proposals, index, rendering.rgb, camera_info)
    assert np.median(arguments["depth"][arguments["ob_mask"]]) == pytest.approx(np.median(samples[:, 2]), abs=0.01)


def test_moveit_example_keeps_frame_and_size():
    pytest.importorskip("moveit_msgs")
    from vision_msgs.msg import Detection3D

    detection = Detection3D(id="7")
    detection.header.frame_id, detection.bbox.size.z = "odom", 0.2
    collision_object = load_example_function("create_collision_object")(detection)
    assert (collision_object.header.frame_id, collision_object.id) == ("odom", "object7")
    assert collision_object.primitives[0].dimensions[2] == 0.2


def test_cpp_example_decodes_mask(tmp_path):
    prefixes = Path(sensor_msgs.__file__).parents
    include_root = next((prefix / "include" for prefix in prefixes if (prefix / "include/sensor_msgs").is_dir()), None)
    if include_root is None or not shutil.which("g++"):
        pytest.skip("needs g++ and the C++ headers of sensor_msgs")
    (tmp_path / "mask.cpp").write_text(find_example("decode_mask(", "cpp") + CPP_MAIN)
    options = [f"-I{directory}" for directory in include_root.iterdir() if directory.is_dir()]
    subprocess.run(["g++", "-std=c++17", *options, "mask.cpp", "-o", "mask"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "mask"], check=False).returncode == 0
