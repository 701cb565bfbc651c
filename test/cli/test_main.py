"""Behaviour that all commands share: help, errors, interrupts and closed pipes."""

import os
import resource
import signal
import subprocess

import numpy as np
import pytest
from support.commands import DDCRP, RGB

from ddcrp_proposals_ros.cli.main import COMMANDS, main
from ddcrp_proposals_ros.offline.io.images import read_rgb, write_image


@pytest.mark.parametrize("command", COMMANDS)
def test_help_is_printed(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"ddcrp {command}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("propose missing.png", "missing.png: No such file"),
        ("propose bad.png", "bad.png: not an image"),
        ("propose lab", "lab: no images"),
        ("propose image.png --depth image.png", "--camera"),
        ("propose image.png --use-depth", "--depth"),
        ("propose image.png --video film.txt", "film.txt"),
        ("propose image.png --max-proposals 0", "max_proposals must be from 1"),
        ("propose image.png --kappa0 1", "not used by preset 'default'"),
        ("propose image.png --model-file bad.png", "bad.png"),
        ("propose image.png --params-file none.yaml", "none.yaml: No such file"),
        ("propose image.png --point 500,5", "160x120 image"),
        ("propose image.png --image-topic /a", "not a bag"),
        ("propose image.png --start 2", "no frame between"),
        ("eval missing", "missing: No such file"),
        ("eval bad.png", "bad.png: not valid JSON"),
        ("eval lab --window 2", "--window has no effect"),
    ],
)
def test_invalid_input_gives_one_error_line_and_no_output(run_ddcrp, scene, tmp_path, arguments, cause):
    write_image(tmp_path / "image.png", RGB)
    (tmp_path / "bad.png").write_text("not an image")
    (line,) = run_ddcrp(*arguments.split(), "--out", "out", status=1).err.splitlines()
    assert cause in line
    assert {path.name for path in tmp_path.iterdir()} == {"lab", "image.png", "bad.png"}


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_leaves_no_output(scene, tmp_path, signal_number):
    for index in range(500):
        (scene / f"rgb/later{index}.png").symlink_to("frame2.png")
    command = [*DDCRP, "propose", scene, "--out", "out", "--video", "all.mp4"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.send_signal(signal_number)
        assert process.communicate()[1].strip().endswith("ddcrp: interrupted")
    assert process.returncode == 130
    assert [path.name for path in tmp_path.iterdir()] == ["lab"]


@pytest.mark.parametrize("output", [("--out", "result"), ("--video", "result.mp4"), ("--video", "result.avi")])
def test_full_disk_leaves_no_output(run_ddcrp, scene, tmp_path, output):
    run_ddcrp("propose", scene, "--video", "lab/warm.mp4")  # so that every kernel is cached before writing fails
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    result = subprocess.run(
        [*DDCRP, "propose", scene, *output],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1])),
    )
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith(f"ddcrp: {output[1]}: ")
    assert [path.name for path in tmp_path.iterdir()] == ["lab"]


@pytest.mark.parametrize("command", ["propose", "segment", "eval"])
def test_closed_pipes_do_not_lose_output(scene, tmp_path, command):
    read_end, write_end = os.pipe()
    os.close(read_end)
    result = subprocess.run([*DDCRP, command, scene, "--out", tmp_path / "out"], stdout=write_end, stderr=write_end)
    os.close(write_end)
    assert result.returncode == 0
    assert len(list((tmp_path / "out").rglob("*.png"))) >= 2


@pytest.mark.parametrize("command", ["propose", "segment", "eval"])
def test_overwrite_replaces_earlier_output_and_keeps_other_files(run_ddcrp, scene, tmp_path, command):
    run_ddcrp(command, scene, "--out", "out")
    (scene / "rgb/frame10.png").unlink()
    (tmp_path / "out/overlays").mkdir(exist_ok=True)
    write_image(tmp_path / "out/overlays/annotated.png", RGB)
    run_ddcrp(command, scene, "--out", "out", "--overwrite")
    assert not list((tmp_path / "out").rglob("frame10*"))
    assert np.array_equal(read_rgb("out/overlays/annotated.png"), RGB)


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ("propose --out out", "overlays/frame2.png"),
        ("propose --out out", "proposals.json"),
        ("propose --video out/recording.mp4", "recording.mp4"),
        ("segment --out out", "labels/other.png"),
        ("eval --out out", "results.json"),
    ],
)
def test_overwrite_rejects_foreign_files(run_ddcrp, scene, tmp_path, arguments, name):
    path = tmp_path / "out" / name
    path.parent.mkdir(parents=True)
    path.write_text("{}")
    assert "not an earlier output" in run_ddcrp(*arguments.split(), scene, "--overwrite", status=1).err
    assert [file for file in (tmp_path / "out").rglob("*") if file.is_file()] == [path]
    assert path.read_text() == "{}"
