"""Equal type hashes prove that our vision_msgs definitions have upstream's wire format."""

import json
from pathlib import Path

import pytest

from ddcrp_proposals_ros.ros.vision_definitions import VISION_MSGS

UPSTREAM_HASHES = {
    "vision_msgs/msg/Detection2DArray": "RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
    "vision_msgs/msg/Detection3DArray": "RIHS01_793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018",
}


@pytest.mark.parametrize("name", UPSTREAM_HASHES)
def test_definition_hash_matches_upstream(name):
    typesys = pytest.importorskip("rosbags.typesys")
    store = typesys.get_typestore(typesys.Stores.ROS2_JAZZY)
    for type_name, text in VISION_MSGS.items():
        store.register(typesys.get_types_from_msg(text, type_name))
    assert store.hash_rihs01(name) == UPSTREAM_HASHES[name]


@pytest.mark.parametrize("name", UPSTREAM_HASHES)
def test_installed_type_support_hash_matches_upstream(name):
    import vision_msgs

    description = Path(vision_msgs.__file__).parents[4] / "share" / f"{name}.json"
    if not description.exists():
        pytest.skip("this ROS distribution has no type hashes")
    hashes = {entry["type_name"]: entry["hash_string"] for entry in json.loads(description.read_bytes())["type_hashes"]}
    assert hashes[name] == UPSTREAM_HASHES[name]
