"""Checks of the machine's prerequisites. Each exits with one line that names what is missing.

Any `python3` may run these checks, so they use no syntax newer than 3.7.
"""

import importlib.util
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NoReturn

PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


def exit_with_error(reason: str) -> NoReturn:
    sys.exit(f"Cannot build the environment: {reason}")


def is_ros_sourced() -> bool:
    return "ROS_DISTRO" in os.environ and importlib.util.find_spec("rclpy") is not None


def check_venv_module() -> None:
    if not importlib.util.find_spec("ensurepip"):
        exit_with_error(f"Python's venv module is incomplete (apt install python{PYTHON_VERSION}-venv).")


def check_python() -> None:
    if not (3, 10) <= sys.version_info[:2] <= (3, 14):
        exit_with_error(f"rclpy and onnxruntime need Python 3.10 to 3.14, not {PYTHON_VERSION}.")
    check_venv_module()


def check_sourced_ros() -> None:
    check_python()
    if subprocess.run([sys.executable, "-c", "import rclpy.node"], stderr=subprocess.DEVNULL).returncode:
        exit_with_error(f"Python {PYTHON_VERSION} cannot import the sourced rclpy. Try `make PYTHON=/usr/bin/python3`.")
    if not importlib.util.find_spec("cv_bridge"):
        exit_with_error(f"the sourced ROS has no cv_bridge (apt install ros-{os.environ['ROS_DISTRO']}-cv-bridge).")


def check_ros_wheels() -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        exit_with_error("the ROS wheels are for Linux on x86_64 only. Source a ROS 2 installation (docs/install.md).")
    check_python()


def check_message_generator() -> None:
    if not shutil.which("cmake"):
        exit_with_error("cmake is missing; it builds the message packages (apt install cmake).")
    version = re.findall(r"\d+", subprocess.check_output(["cmake", "--version"]).decode())[:2]
    if [int(number) for number in version] < [3, 20]:
        exit_with_error(f"cmake {'.'.join(version)} is too old; the message packages need 3.20 or newer.")
    for variable, names in (("CC", ["cc", "gcc", "clang"]), ("CXX", ["c++", "g++", "clang++"])):
        if not any(shutil.which(name) for name in os.environ.get(variable, "").split()[:1] or names):
            exit_with_error(f"the compiler {os.environ.get(variable) or names[1]} is missing (apt install g++).")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        exit_with_error(f"Python's headers are missing (apt install python{PYTHON_VERSION}-dev).")
