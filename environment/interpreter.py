"""Finds or installs a Python version. Any `python3` may run this, so it uses no syntax newer than 3.7."""

import os
import shutil
import subprocess
import sys
import tempfile
import venv

from prerequisites import check_venv_module, exit_with_error

# An interpreter without headers or ensurepip, such as Debian's without python3-dev, cannot build the environment.
_PROBE = (
    "import ensurepip, os, sys, sysconfig; "
    "assert os.path.exists(sysconfig.get_path('include') + '/Python.h'); print(os.path.realpath(sys.executable))"
)


def get_interpreter(version: str) -> str:
    """Return the path of a complete interpreter: an installed one if there is any, else one that uv downloads."""
    if shutil.which(f"python{version}"):
        path = _read_output(f"python{version}", "-c", _PROBE, PYENV_VERSION=version)
        if path:
            return path
    print(f"Installing Python {version} with uv ...", file=sys.stderr)
    with tempfile.TemporaryDirectory() as directory:
        uv = shutil.which("uv") or _install_uv(directory)
        subprocess.run([uv, "python", "install", "--no-bin", version])
        path = _read_output(uv, "python", "find", "--system", version)
    if not path:
        exit_with_error(f"uv could not install Python {version}. Install it, so that python{version} is on PATH.")
    return path


def _install_uv(directory: str) -> str:
    check_venv_module()
    venv.create(directory, with_pip=True)
    if subprocess.run([f"{directory}/bin/python", "-m", "pip", "install", "--quiet", "uv"]).returncode:
        exit_with_error("pip could not install uv.")
    return f"{directory}/bin/uv"


def _read_output(*command: str, **variables: str) -> str:
    """Return the output of a command that runs with additional environment `variables`, or "" if it fails."""
    result = subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True)
    return "" if result.returncode else result.stdout.strip()


if __name__ == "__main__":
    print(get_interpreter(sys.argv[1]))
