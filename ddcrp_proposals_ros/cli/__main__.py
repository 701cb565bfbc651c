"""Supports `python -m ddcrp_proposals_ros.cli`."""

import sys

from .main import main

sys.exit(main())
