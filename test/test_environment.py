"""`make env` selects the interpreter, and reports a missing prerequisite in one line before it builds anything."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ENVIRONMENT = Path(__file__).parents[1] / "environment"
BASE_PYTHON = sys._base_executable  # a virtual environment's interpreter may restore a sourced ROS


def run_script(script, *arguments, path):
    return subprocess.run([BASE_PYTHON, script, *arguments], env={"PATH": str(path)}, capture_output=True, text=True)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the ROS wheels are for x86_64")
@pytest.mark.parametrize(
    ("tools", "extras", "cause"),
    [
        ([], "", "cmake is missing"),
        (["cmake", "cc"], "", "g++ is missing"),
        (["cmake", "cc", "c++"], "acurate", "no extra 'acurate'"),
    ],
)
def test_missing_prerequisite_is_reported(tmp_path, tools, extras, cause):
    if not all(map(shutil.which, tools)):
        pytest.skip(f"needs {' and '.join(tools)}")
    shutil.copytree(ENVIRONMENT, tmp_path / "environment")
    for tool in tools:
        (tmp_path / tool).symlink_to(shutil.which(tool))
    result = run_script(tmp_path / "environment/build.py", "--this-python", extras, path=tmp_path)
    assert result.returncode and len(result.stderr.splitlines()) == 1 and cause in result.stderr
    assert not (tmp_path / ".venv").exists()


@pytest.mark.parametrize(
    ("uv_script", "expected"),
    [('[ "$2" != find ] || echo /managed/python', "/managed/python"), ("exit 1", "uv could not install Python 3.14")],
)
def test_unusable_interpreter_on_path_falls_back_to_uv(tmp_path, uv_script, expected):
    for name, script in ("python3.14", "exit 127"), ("uv", uv_script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    result = run_script(ENVIRONMENT / "interpreter.py", "3.14", path=tmp_path)
    assert expected in result.stdout + result.stderr
