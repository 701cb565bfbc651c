"""A small RGB-D frame for the tests of the commands."""

import sys

import numpy as np

DDCRP = [sys.executable, "-m", "ddcrp_proposals_ros.cli"]
CAMERA = {"fx": 150, "fy": 150, "cx": 79.5, "cy": 59.5}
LABELS = np.zeros((120, 160), np.uint8)
LABELS[20:50, 20:60], LABELS[60:100, 100:130] = 1, 2
RGB = np.array([(180, 180, 170), (200, 30, 30), (20, 60, 190)], np.uint8)[LABELS]
DEPTH = np.array([1000, 900, 850], np.uint16)[LABELS]
