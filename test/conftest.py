import os
import signal

import pytest

from ddcrp_proposals_ros.ros.isolation import isolate_dds

isolate_dds()
signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore SIGINT, and children inherit that
# Mirrors set this very high, but the hub's HTTP client overflows above 24 days.
os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 10)), 86_400))


def pytest_addoption(parser):
    parser.addoption("--torch", action="store_true", help="also run the tests that need PyTorch")


def pytest_runtest_setup(item):
    if item.get_closest_marker("torch") and not item.config.getoption("torch"):
        pytest.skip("needs the train extra: make test EXTRAS=train")
