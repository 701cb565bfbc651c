import json

import pytest
from support.commands import CAMERA, DEPTH, LABELS, RGB

from ddcrp_proposals_ros.cli.main import main
from ddcrp_proposals_ros.offline.io.images import write_image


@pytest.fixture
def scene(tmp_path):
    directory = tmp_path / "lab" / "José's bench"
    for subdirectory, image in (("rgb", RGB), ("depth", DEPTH), ("label", LABELS)):
        (directory / subdirectory).mkdir(parents=True)
        for name in ("frame10.png", "frame2.png"):
            write_image(directory / subdirectory / name, image)
    (directory / "camera.json").write_text(json.dumps(CAMERA))
    return directory


@pytest.fixture
def run_ddcrp(capsys, tmp_path, monkeypatch):
    """Run a command in `tmp_path`, check its status, and return the captured output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) == status
        return capsys.readouterr()

    return run
