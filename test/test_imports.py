"""Imports follow the layers without cycles, and only the modules that handle messages need ROS."""

import ast
import graphlib
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path
from xml.etree import ElementTree

import pytest

import ddcrp_proposals_ros

ROOT = Path(__file__).parents[1]
PACKAGE = ddcrp_proposals_ros.__name__
LAYERS = ["core", "ros", "offline", "cli"]
MANIFEST = ElementTree.parse(ROOT / "package.xml")


def is_ros_package(library):
    return library.endswith(("_msgs", "_srvs", "_interfaces")) or library.startswith(
        ("rclpy", "cv_bridge", "launch", "ament_", "rosidl_")
    )


def list_imports(*paths):
    """Yield (file, dotted name) for every import statement, including those inside functions."""
    for path in paths:
        for file in sorted(path.rglob("*.py")) if path.is_dir() else [path.with_suffix(".py")]:
            package = ".".join(file.relative_to(ROOT).parts[:-1])
            for node in ast.walk(ast.parse(file.read_bytes())):
                if isinstance(node, ast.Import):
                    yield from ((file, alias.name) for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    module = resolve_name("." * node.level + (node.module or ""), package)
                    yield from ((file, f"{module}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_layer_does_not_import_higher_layers(layer):
    higher_layers = tuple(f"{PACKAGE}.{name}." for name in LAYERS[LAYERS.index(layer) + 1 :])
    assert [
        (file, name) for file, name in list_imports(ROOT / PACKAGE / layer) if f"{name}.".startswith(higher_layers)
    ] == []


@pytest.mark.parametrize(
    ("directory", "depth"), [(PACKAGE, None), (f"{PACKAGE}/offline", 3)], ids=["modules", "offline"]
)
def test_imports_have_no_cycles(directory, depth):
    """`depth` truncates dotted names, which makes the subpackages the nodes of the graph."""
    dependencies = {}
    for file, name in list_imports(ROOT / directory):
        source, target = file.relative_to(ROOT).with_suffix("").parts[:depth], tuple(name.split("."))
        if not ROOT.joinpath(*target).with_suffix(".py").exists():
            target = target[:-1]  # a name inside a module
        if target[:depth] != source:
            dependencies.setdefault(source, set()).add(target[:depth])
    assert list(graphlib.TopologicalSorter(dependencies).static_order())  # raises CycleError


def test_offline_contains_only_packages():
    assert [file.name for file in (ROOT / PACKAGE / "offline").glob("*.py")] == ["__init__.py"]


def test_core_does_not_import_ros():
    assert [
        (file, name) for file, name in list_imports(ROOT / PACKAGE / "core") if is_ros_package(name.split(".")[0])
    ] == []


def test_package_xml_declares_every_imported_ros_package():
    imported = {name.split(".")[0] for _, name in list_imports(ROOT / PACKAGE, ROOT / "launch")}
    declared = {entry.text for entry in MANIFEST.findall("exec_depend")}
    assert set(filter(is_ros_package, imported)) - declared == set()


def test_package_xml_version_matches_package():
    assert MANIFEST.findtext("version") == ddcrp_proposals_ros.__version__


def test_library_and_file_commands_import_no_ros_and_no_extras():
    commands = ", ".join(f"{PACKAGE}.cli.{name}" for name in ("propose", "segment", "eval", "train"))
    script = f"import sys, {commands}; from {PACKAGE} import Proposer, segment; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    extras = ("rosbags", "torch", "transformers", "distributed", "rerun", "mcap", "onnx")
    assert [name for name in modules if is_ros_package(name.split(".")[0]) or name in extras] == []
