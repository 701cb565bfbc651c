"""Create or update .venv. `make env` runs this with any `python3`, so it uses no syntax newer than 3.7."""

from __future__ import annotations

import argparse
import hashlib
import importlib.util
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
import venv
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import prerequisites
from interpreter import get_interpreter

ENVIRONMENT_DIRECTORY = Path(__file__).resolve().parent
ROOT = ENVIRONMENT_DIRECTORY.parent
PACKAGE = "ddcrp_proposals_ros"
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
SOURCED_ROS_FILE = VENV / "ros.json"  # exists if .venv was built on a ROS installation
VISION_DEFINITIONS_FILE = ROOT / PACKAGE / "ros" / "vision_definitions.py"
TF2_MSGS = {"tf2_msgs/msg/TFMessage": "geometry_msgs/TransformStamped[] transforms\n"}
EXTRAS = ("accurate", "dask", "rerun", "train")


def run_command(*command: Any, **options: Any) -> None:
    """Run a command, and show its output only if it fails."""
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=ROOT, **options)
    if result.returncode:
        sys.stderr.buffer.write(result.stdout)
        prerequisites.exit_with_error("the last step failed, with the output above.")


def run_cached_step(title: str, input_files: list[Path], action: Callable[[], None]) -> None:
    """Run `action`, unless it has succeeded for the current contents of `input_files`."""
    stamp_file = VENV / "steps" / re.sub(r"\W+", "_", title)
    digest = hashlib.sha256(b"".join(bytes(path) + path.read_bytes() for path in input_files)).hexdigest()
    if not stamp_file.exists() or stamp_file.read_text() != digest:
        print(f"{title} ...", flush=True)
        action()
        stamp_file.parent.mkdir(exist_ok=True)
        stamp_file.write_text(digest)


def is_venv_current(origin: dict[str, str]) -> bool:
    """Return whether .venv exists, and was created with all the properties in `origin`."""
    origin_file = VENV / "origin.json"
    return PYTHON.exists() and origin_file.exists() and origin.items() <= json.loads(origin_file.read_text()).items()


def create_venv(origin: dict[str, str]) -> None:
    """Replace .venv by an empty environment of the running interpreter."""
    is_sourced = "ros" in origin
    if is_sourced:
        prerequisites.check_sourced_ros()
    else:
        prerequisites.check_ros_wheels()
    if not (is_sourced and importlib.util.find_spec("vision_msgs")):
        prerequisites.check_message_generator()
    version = prerequisites.PYTHON_VERSION
    print(f"Creating .venv with Python {version} and ROS {origin.get('ros', 'kilted as wheels')} ...", flush=True)
    venv.create(VENV, system_site_packages=is_sourced, clear=True, symlinks=True, with_pip=True)
    if is_sourced:
        record_sourced_ros()
    (VENV / "origin.json").write_text(json.dumps({**origin, "python": version}))


def record_sourced_ros() -> None:
    """Make the executables work without a sourced ROS, and pin NumPy to the minor version that ROS was built with."""
    names = ("ROS_DISTRO", "ROS_VERSION", "AMENT_PREFIX_PATH", "PYTHONPATH", "LD_LIBRARY_PATH")
    variables = {name: os.environ[name] for name in names if name in os.environ}
    variables["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [variables.get("LD_LIBRARY_PATH"), str(VENV / "lib")]))
    SOURCED_ROS_FILE.write_text(json.dumps(variables, indent=2))
    site_packages = VENV / "lib" / f"python{prerequisites.PYTHON_VERSION}" / "site-packages"
    shutil.copy(ENVIRONMENT_DIRECTORY / "sourced_ros.py", site_packages)
    (site_packages / "sourced_ros.pth").write_text("import sourced_ros\n")
    # Numba fails on import beside the older coverage of Ubuntu 24.04.
    (VENV / "ros-system.txt").write_text(f"numpy~={importlib.import_module('numpy').__version__}\ncoverage>=7.6.1\n")


def install_package(extras: list[str]) -> None:
    ros_requirements = (
        VENV / "ros-system.txt" if SOURCED_ROS_FILE.exists() else ENVIRONMENT_DIRECTORY / "ros-wheels.txt"
    )
    requirements = ["-r", ros_requirements, "-r", ENVIRONMENT_DIRECTORY / "tools.txt"]
    run_command(PYTHON, "-m", "pip", "install", *requirements, "-e", f".[{','.join(['bags', 'test', *extras])}]")


def link_into_prefix() -> None:
    """Symlink the package's files into .venv in colcon's layout, where launch files look for them."""
    links = {VENV / "lib" / PACKAGE / name: VENV / "bin" / name for name in ("ddcrp", "proposals_node")}
    for file in (ROOT / "package.xml", *ROOT.glob("launch/*.py"), *ROOT.glob("config/*")):
        links[VENV / "share" / PACKAGE / file.relative_to(ROOT)] = file  # per file: ros2 skips linked directories
    links[VENV / "share/ament_index/resource_index/packages" / PACKAGE] = ROOT / "resource" / PACKAGE
    for link, target in links.items():
        if not link.is_symlink() and not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)


def generate_messages(package: str, definitions: dict[str, str]) -> None:
    """Build and install type support for `definitions`, which maps type names to the contents of .msg files."""
    prerequisites.check_message_generator()
    prefixes = os.pathsep.join(filter(None, [str(VENV), os.environ.get("AMENT_PREFIX_PATH")]))
    variables = dict(os.environ, AMENT_PREFIX_PATH=prefixes, CMAKE_PREFIX_PATH=prefixes)
    with tempfile.TemporaryDirectory() as directory:
        source, build = Path(directory, "source"), Path(directory, "build")
        shutil.copytree(ENVIRONMENT_DIRECTORY / "messages", source)
        (source / "package.xml").write_text((source / "package.xml").read_text().replace("PACKAGE_NAME", package))
        (source / "msg").mkdir()
        for type_name, text in definitions.items():
            (source / "msg" / f"{Path(type_name).name}.msg").write_text(text)
        options = [f"-DCMAKE_INSTALL_PREFIX={VENV}", f"-DPython3_EXECUTABLE={PYTHON}", "-DBUILD_TESTING=OFF"]
        run_command("cmake", "-S", source, "-B", build, f"-DPACKAGE_NAME={package}", *options, env=variables)
        run_command("cmake", "--build", build, "--target", "install", "--parallel", str(os.cpu_count()), env=variables)


def is_provided_by_ros(package: str) -> bool:
    variables = json.loads(SOURCED_ROS_FILE.read_text()) if SOURCED_ROS_FILE.exists() else {}
    prefixes = filter(None, variables.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    return any(Path(prefix, "share", package).exists() for prefix in prefixes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extras", nargs="*", help="optional libraries, separated by commas or spaces")
    parser.add_argument("--this-python", action="store_true", help="ignore .python-version")
    args = parser.parse_args()
    extras = sorted(set(re.findall(r"[^,\s]+", " ".join(args.extras))))
    for extra in extras:
        if extra not in EXTRAS:
            prerequisites.exit_with_error(f"there is no extra '{extra}', only {', '.join(EXTRAS)}.")

    origin = {"path": str(VENV)}
    if prerequisites.is_ros_sourced():
        origin["ros"] = os.environ["ROS_DISTRO"]
    if args.this_python:
        origin["python"] = prerequisites.PYTHON_VERSION
    if not is_venv_current(origin):
        if not args.this_python and "ros" not in origin:
            interpreter = get_interpreter((ROOT / ".python-version").read_text().strip())
            os.execv(interpreter, [interpreter, __file__, "--this-python", *extras])
        create_venv(origin)

    declarations = [ROOT / "setup.py", *sorted(ENVIRONMENT_DIRECTORY.glob("*.txt"))]
    run_cached_step("Installing the package and its libraries", declarations, partial(install_package, []))
    for extra in extras:
        run_cached_step(f"Installing the {extra} extra", declarations, partial(install_package, [extra]))
    link_into_prefix()
    vision_msgs = runpy.run_path(str(VISION_DEFINITIONS_FILE))["VISION_MSGS"]
    for package, definitions in (("vision_msgs", vision_msgs), ("tf2_msgs", TF2_MSGS)):
        if not is_provided_by_ros(package):
            action = partial(generate_messages, package, definitions)
            run_cached_step(f"Generating {package}", [VISION_DEFINITIONS_FILE], action)


if __name__ == "__main__":
    main()
