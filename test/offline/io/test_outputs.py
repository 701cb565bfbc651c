"""Outputs are atomic, and never replace files of the user."""

import shutil

import pytest

from ddcrp_proposals_ros.offline.io.output_formats import BAG, PROPOSALS
from ddcrp_proposals_ros.offline.io.outputs import stage_directory, stage_file


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def read_files(directory):
    return {str(path.relative_to(directory)): path.read_text() for path in directory.rglob("*") if path.is_file()}


def create_proposal_files(*names):
    """Return the files of `ddcrp propose --out` for these images."""
    images = ", ".join(f'{{"file_name": "{name}.jpg"}}' for name in names)
    text = f'{{"info": {{"description": "ddcrp object proposals"}},\n"annotations": [],\n"images": [{images}]}}\n'
    return {"proposals.json": text} | {f"overlays/{name}.png": "".join(names) for name in names}


def test_overwrite_replaces_only_earlier_output(tmp_path):
    foreign_files = {"notes.txt": "user", "overlays/annotated.png": "user"}
    write_files(tmp_path, create_proposal_files("a", "b") | foreign_files)
    with pytest.raises(ValueError, match="pass --overwrite"), stage_directory(tmp_path, False, (), PROPOSALS):
        pytest.fail("rejected only after the work")
    with stage_directory(tmp_path, True, (), PROPOSALS) as directory:
        write_files(directory, create_proposal_files("a"))
    assert read_files(tmp_path) == create_proposal_files("a") | foreign_files
    with (
        pytest.raises(ValueError, match=r"annotated\.png"),
        stage_directory(tmp_path, True, (), PROPOSALS) as directory,
    ):
        write_files(directory, create_proposal_files("annotated"))
    assert read_files(tmp_path) == create_proposal_files("a") | foreign_files


@pytest.mark.parametrize("custom_data", ["", "custom_data: ~", "custom_data: {robot: r2}"])
def test_recorded_bag_is_not_replaced(tmp_path, custom_data):
    metadata = f"rosbag2_bagfile_information: {{relative_file_paths: [a.db3], {custom_data}}}"
    write_files(tmp_path, {"metadata.yaml": metadata, "a.db3": "camera"})
    with pytest.raises(ValueError, match="not an earlier output"), stage_directory(tmp_path, True, (), BAG):
        pytest.fail("rejected only after the work")


def test_interrupt_keeps_earlier_output_and_removes_staging(tmp_path):
    with (
        pytest.raises(KeyboardInterrupt),
        stage_file(tmp_path / "model.npz") as file,
        stage_directory(tmp_path / "new/deep") as directory,
    ):
        file.write_text("partial")
        write_files(directory, {"index.json": "partial"})
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("failing_call", range(5))
def test_interrupt_during_replacement_restores_earlier_output(tmp_path, monkeypatch, failing_call):
    call_indices, move = iter(range(100)), shutil.move

    def move_or_interrupt(source, target):
        if next(call_indices) == failing_call:
            raise KeyboardInterrupt
        move(source, target)

    write_files(tmp_path, create_proposal_files("a", "b"))
    monkeypatch.setattr(shutil, "move", move_or_interrupt)
    with pytest.raises(KeyboardInterrupt), stage_directory(tmp_path, True, (), PROPOSALS) as directory:
        write_files(directory, create_proposal_files("a"))
    assert read_files(tmp_path) == create_proposal_files("a", "b")


@pytest.mark.parametrize("source", ["", "overlays", "overlays/a.png"])
def test_input_is_never_replaced(tmp_path, source):
    write_files(tmp_path, create_proposal_files("a"))
    with pytest.raises(ValueError, match="the input"), stage_directory(tmp_path, True, [tmp_path / source], PROPOSALS):
        pytest.fail("rejected only after the work")


def test_concurrently_created_output_is_kept(tmp_path):
    with pytest.raises(ValueError, match="already exists"), stage_file(tmp_path / "a.txt") as file:
        file.write_text("ours")
        write_files(tmp_path, {"a.txt": "theirs"})
    assert read_files(tmp_path) == {"a.txt": "theirs"}


def test_output_is_written_through_dangling_symlink(tmp_path):
    (tmp_path / "link").symlink_to("disk/run")
    with stage_directory(tmp_path / "link") as directory:
        write_files(directory, {"index.json": "result"})
    assert read_files(tmp_path / "disk") == {"run/index.json": "result"}
