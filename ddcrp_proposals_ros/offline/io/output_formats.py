"""Recognition of the outputs of ddcrp by their contents. `--overwrite` replaces nothing else."""

import json
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import yaml

from .files import read_json
from .video import CODECS, count_video_frames, has_video_signature

PROPOSALS_DESCRIPTION = "ddcrp object proposals"
INVENTORY_DESCRIPTION = "ddcrp scene inventory"

_SEGMENTATION_DIRECTORIES = ("labels", "overlays", "boundaries")
_GENERATED_FILES = {"rgb/0.jpg", "label/0.png", "depth/0.png", "camera.json"}


class OutputFormat(NamedTuple):
    """The files that one command writes to its output directory."""

    patterns: tuple[str, ...]  # globs, relative to the directory
    # Yields the relative paths of an earlier output, and may raise if there is none. None accepts every match.
    list_earlier_files: Callable[[Path], Iterable[str]] | None = None

    def classify_files(self, directory: Path) -> tuple[set[Path], set[Path]]:
        """Return the files in `directory` that match `patterns`: those of an earlier output, and the others."""
        matches = {path for pattern in self.patterns for path in directory.glob(pattern) if path.is_file()}
        if self.list_earlier_files is None:
            return matches, set()
        earlier_files: set[Path] = set()
        with suppress(OSError, ValueError, LookupError, TypeError, yaml.YAMLError):  # any other file of that name
            earlier_files = matches & {directory / name for name in self.list_earlier_files(directory)}
        return earlier_files, matches - earlier_files


def is_earlier_output_file(path: Path) -> bool:
    """Return whether an existing file is empty, a model file, or a video that ddcrp wrote."""
    if not path.stat().st_size:
        return True
    if path.suffix.lower() in CODECS:
        return has_video_signature(path) or _is_unsigned_overlay_video(path)
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "format_version.npy" in archive.namelist()
    return False


def _is_unsigned_overlay_video(path: Path) -> bool:
    """Earlier releases wrote no signature. Accept their video if it is in an output and has a frame per overlay."""
    directory = path.resolve().parent
    earlier_files, _ = PROPOSALS.classify_files(directory.parent if directory.name == "overlays" else directory)
    overlay_count = sum(file.suffix == ".png" for file in earlier_files)
    return overlay_count > 0 and overlay_count == count_video_frames(path, overlay_count + 1)


def _list_proposal_files(directory: Path) -> Iterator[str]:
    # The file may be gigabytes long. `open_coco_writer` puts `info` on the first line and `images` on the last.
    with (directory / "proposals.json").open("rb") as file:
        signature = f'{{"info": {{"description": "{PROPOSALS_DESCRIPTION}"'.encode()
        if file.read(len(signature)) != signature:
            return
        images = [image for line in file if line.startswith(b'"images"') for image in json.loads(b"{" + line)["images"]]
    yield "proposals.json"
    for name in (image["file_name"] for image in images):
        overlay = f"overlays/{name}.png"  # see `get_output_names`
        yield overlay if (directory / overlay).exists() else f"overlays/{Path(name).stem}.png"


def _list_segmentation_files(directory: Path) -> Iterator[str]:
    for path in directory.glob("boundaries/*.png"):
        names = [f"{subdirectory}/{path.name}" for subdirectory in _SEGMENTATION_DIRECTORIES]
        if all((directory / name).is_file() for name in names):
            yield from names


def _list_evaluation_files(directory: Path) -> Iterator[str]:
    results = read_json(directory / "results.json")
    if "skipped" in results and ("parameters" in results or "segmentation_parameters" in results):
        yield from ("results.json", "curves.png", "reliability.png")


def _list_generated_files(directory: Path) -> Iterator[str]:
    for camera_path in directory.glob("[0-9]*/camera.json"):
        scene = camera_path.parent
        names = {path.relative_to(scene).as_posix() for path in scene.rglob("[!.]*") if path.is_file()}
        if names == _GENERATED_FILES:
            # A generated camera is centred, and its focal length is a random number with many decimals.
            fx, fy, cx, cy = (read_json(camera_path)[key] for key in ("fx", "fy", "cx", "cy"))
            if fx == fy != round(fx, 6) and (cx, cy) == (319.5, 239.5):
                yield from (f"{scene.name}/{name}" for name in names)


def _list_bag_files(directory: Path) -> Iterator[str]:
    metadata = yaml.safe_load((directory / "metadata.yaml").read_bytes())["rosbag2_bagfile_information"]
    if "ddcrp_parameters" in metadata["custom_data"]:
        yield from ("metadata.yaml", *metadata["relative_file_paths"])


def _list_inventory_files(directory: Path) -> Iterator[str]:
    inventory = read_json(directory / "scene.json")
    if inventory["info"]["description"] == INVENTORY_DESCRIPTION:
        yield from ("scene.json", *inventory["info"]["files"])
        for entry in inventory["objects"]:
            yield from (entry["best_view"]["image"], entry["points"])


PROPOSALS = OutputFormat(("proposals.json", "overlays/*.png"), _list_proposal_files)
SEGMENTATIONS = OutputFormat(tuple(f"{name}/*.png" for name in _SEGMENTATION_DIRECTORIES), _list_segmentation_files)
EVALUATION = OutputFormat(("results.json", "curves.png", "reliability.png"), _list_evaluation_files)
GENERATED_SCENES = OutputFormat(tuple(f"{'[0-9]' * 5}*/{name}" for name in _GENERATED_FILES), _list_generated_files)
BAG = OutputFormat(("metadata.yaml", "*.mcap", "*.db3", "*.zstd"), _list_bag_files)
INVENTORY = OutputFormat(
    ("scene.json", "scene.ply", "scene.rrd", "contact_sheet.png", "objects/*.png", "objects/*.ply"),
    _list_inventory_files,
)
