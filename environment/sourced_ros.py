"""Restores the ROS environment that was sourced when .venv was built. A .pth file imports this at startup."""

import json
import os
import sys
from pathlib import Path

if os.environ.get("_DDCRP_SOURCED_ROS") != sys.prefix:
    os.environ["_DDCRP_SOURCED_ROS"] = sys.prefix
    for name, value in json.loads(Path(sys.prefix, "ros.json").read_text()).items():
        if name.endswith("PATH"):
            os.environ[name] = os.pathsep.join(filter(None, [os.environ.get(name), value]))
        else:
            os.environ.setdefault(name, value)
    os.execv(sys.executable, sys.orig_argv)  # the dynamic loader reads LD_LIBRARY_PATH only when a process starts
