"""The Fast DDS profile that the node applies to itself and ships for camera drivers."""

import os
from pathlib import Path
from xml.etree import ElementTree

import pytest

from ddcrp_proposals_ros.ros.shared_memory import PROFILE_VARIABLES, enlarge_shared_memory, format_fastdds_profile

SHIPPED_PROFILE = Path(__file__).parents[2] / "config/fastdds_large_images.xml"


def test_shipped_profile_is_up_to_date_and_adds_no_network_transport():
    assert format_fastdds_profile() in SHIPPED_PROFILE.read_text(), "run `make generated`"
    profile = ElementTree.parse(SHIPPED_PROFILE)
    assert [element.text for element in profile.findall(".//{*}transport_descriptor/{*}type")] == ["SHM"]
    assert profile.findtext(".//{*}useBuiltinTransports") == "true"


@pytest.mark.parametrize(
    ("distribution", "variable"),
    [("jazzy", "FASTRTPS_DEFAULT_PROFILES_FILE"), ("kilted", "FASTDDS_DEFAULT_PROFILES_FILE")],
)
def test_temporary_profile_uses_variable_of_distribution_and_is_removed(monkeypatch, distribution, variable):
    monkeypatch.setenv("ROS_DISTRO", distribution)
    with enlarge_shared_memory():
        assert os.environ.keys() & set(PROFILE_VARIABLES) == {variable}
        path = Path(os.environ[variable])
        assert "<type>SHM</type>" in path.read_text()
    assert not os.environ.keys() & set(PROFILE_VARIABLES)
    assert not path.exists()


@pytest.mark.parametrize("variable", PROFILE_VARIABLES)
def test_user_profile_is_not_replaced(monkeypatch, variable):
    monkeypatch.setenv(variable, "mine.xml")
    with enlarge_shared_memory():
        assert [os.environ[name] for name in PROFILE_VARIABLES if name in os.environ] == ["mine.xml"]
