"""The manual's links and quoted messages are valid, and the examples that need no ROS run."""

import re
from pathlib import Path

import numpy as np
import pytest
from support.manual import ROOT, run_examples

from ddcrp_proposals_ros.cli.main import main
from ddcrp_proposals_ros.offline.scenes import generate_scene

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


def test_troubleshooting_messages_occur_in_source():
    source = "".join(path.read_text() for path in (ROOT / "ddcrp_proposals_ros").rglob("*.py"))
    first_cells = re.findall(r"^(`.*?) \| ", (ROOT / "docs/troubleshooting.md").read_text(), re.MULTILINE)
    messages = re.findall(r"`(.*?)`", " ".join(first_cells))
    assert len(messages) > 10
    assert [message for message in messages if message not in source] == []


def test_readme_example_prints_objects(capsys):
    namespace = run_examples("README.md")
    assert len(capsys.readouterr().out.splitlines()) == len(namespace["proposals"].objects) > 0


def test_library_examples_select_map_and_segment():
    namespace = run_examples("docs/library.md")
    assert namespace["selection"].mask.any()
    assert len(namespace["scene_map"].objects) == 1
    assert namespace["labels"].shape == namespace["prior_labels"].shape == namespace["rgb"].shape[:2]


def test_cli_examples_read_coco_output_and_evaluate_another_method(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rendering = generate_scene(3, size=(160, 120))
    rendering.save(Path("data/objects/osd/table"))
    assert main(["propose", "data/objects/osd/table", "--out", "found"]) == 0
    true_masks = np.array([rendering.labels == label for label in np.unique(rendering.labels)[1:]])

    namespace = run_examples("docs/cli.md", your_method=lambda rgb: true_masks)
    assert namespace["mask"].sum() == namespace["coco"].imgToAnns[1][0]["area"] > 0
    assert capsys.readouterr().out.splitlines()[-1] == "1.0"
