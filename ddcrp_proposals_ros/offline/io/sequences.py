"""Image files and sequence directories: each colour image with its depth image, calibration and pose."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ...core.arrays import Array
from ...core.geometry.camera import CalibrationError, CameraModel, Intrinsics
from ...ros.decoding.camera import is_rectified
from .cameras import Calibration, read_calibration
from .images import DEPTH_SUFFIXES, IMAGE_SUFFIXES, count_frames, list_images, read_depth, read_orientation, read_rgb
from .orientation import Orientation, infer_orientation
from .poses import PoseFile

_CALIBRATION_NAMES = ("camera.json", "camera.yaml")
_SEQUENCE_ENTRIES = ("depth", "label", "ignore", "poses.txt", *_CALIBRATION_NAMES)
_MAX_LISTED_NAMES = 3


class MissingDepthError(ValueError):
    """Depth was requested, but the input has no depth directory."""


@dataclass(frozen=True)
class ImageFrame:
    """The files of one frame. All results describe the upright image. Pixels are read again by each call."""

    path: Path
    depth_path: Path | None
    calibration: Calibration | None
    _: KW_ONLY
    pose_file: PoseFile | None = None

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def intrinsics(self) -> Intrinsics | None:
        """The pinhole parameters as the calibration file states them. See `get_camera_model`."""
        return self.calibration.intrinsics if self.calibration else None

    @property
    def camera_pose(self) -> Array | None:
        """The 4 x 4 transform from the optical frame to the world. Raises ValueError if poses.txt is malformed."""
        pose = self.pose_file.get_pose(self.name) if self.pose_file else None
        return None if pose is None else self._sensor_orientation.transform_pose(pose)

    def rgb(self) -> Array:
        """Read the colour image as H x W x 3 uint8."""
        return read_rgb(self.path)

    def read_depth(self) -> Array | None:
        """Read the depth image as uint16 millimetres or as float32, or return None if the frame has none."""
        if self.depth_path is None:
            return None
        depth = read_depth(self.depth_path)
        if any(self._sensor_orientation) and not any(read_orientation(self.depth_path)):
            depth = self._sensor_orientation.transform_image(depth)
        if self.calibration and self.calibration.depth_unit and depth.dtype == np.uint16:
            return np.where(depth < 65535, depth * np.float32(self.calibration.depth_unit), np.float32(0))
        return depth

    def get_camera_model(self, size: tuple[int, int]) -> CameraModel | None:
        """Return the model of the upright image of `size` (width, height). Raise CalibrationError if none fits."""
        return self._get_calibrated_model(size).resize(size) if self.calibration else None

    def read_inputs(self) -> tuple[Array, Array | None, CameraModel | Intrinsics | None]:
        """Read the positional arguments of `Proposer.propose`."""
        rgb = self.rgb()
        if self.calibration is None:
            return rgb, self.read_depth(), None
        try:
            return rgb, self.read_depth(), self._get_calibrated_model((rgb.shape[1], rgb.shape[0]))
        except CalibrationError:  # `propose` detects the same fault, and reports it with a result in 2D
            return rgb, self.read_depth(), self.calibration.intrinsics

    def infer_orientation(self, image: Array, image_path: Path) -> Orientation:
        """Return the transform that aligns `image`, the depth or labels read from `image_path`, with `rgb()`."""
        orientation = read_orientation(self.path)
        if not any(orientation) or any(read_orientation(image_path)):
            return Orientation()
        return infer_orientation(image, self.rgb(), orientation)

    @cached_property
    def _sensor_orientation(self) -> Orientation:
        """The transform from the orientation that the depth file, the calibration and the pose share."""
        orientation = read_orientation(self.path)
        if any(orientation) and self.depth_path and not any(read_orientation(self.depth_path)):
            return self.infer_orientation(read_depth(self.depth_path), self.depth_path)
        return orientation

    def _get_calibrated_model(self, size: tuple[int, int]) -> CameraModel:
        assert self.calibration
        orientation = self._sensor_orientation
        model = self.calibration.get_model(orientation.transform_size(size))
        is_upright = orientation.transpose and (model.size[0] - model.size[1]) * (size[0] - size[1]) > 0
        return model if is_upright else orientation.transform_camera(model)


def list_frames(
    path: Path,
    depth: Path | None = None,
    camera: Path | None = None,
    use_depth: bool = False,
    image_geometry: str = "auto",
    warn: Callable[[str], None] | None = None,
) -> list[ImageFrame]:
    """Return the frames of an image file, a directory of images, or a sequence directory with rgb/.

    Args:
        path: The file or directory.
        depth: A depth file for a single image, or a directory of depth files with the images' stems.
        camera: The colour camera's calibration file. With depth it defaults to the sequence's camera.json.
        use_depth: Default `depth` to the sequence's depth/.
        image_geometry: "raw", "rectified", or "auto": by the name of `path`, as for a topic.
        warn: Called with a message that counts what is ignored: entries that are not images, and further pages.

    Raises:
        MissingDepthError: `use_depth` is set and there is no depth directory.
        ValueError: There are no images, or depth has no valid calibration.
    """
    path = Path(path)
    source = path / "rgb" if (path / "rgb").is_dir() else path
    images = list_images(source)
    if not images:
        contents = _format_names(_list_ignored_entries(source, images))
        raise ValueError(
            f"{source}: no images in this directory" + (f", which contains {contents}" if contents else "")
        )
    if warn:
        if source.is_dir() and (names := _list_ignored_entries(source, images)):
            warn(f"{source}: ignored {len(names)} of its entries, which are not image files: {_format_names(names)}")
        _report_multi_frame_files(images, warn)
    root = get_sequence_directory(images[0].parent)
    if use_depth and depth is None:
        depth = root / "depth"
        if not depth.is_dir():
            raise MissingDepthError(f"{path}: use_depth is set, but there is no {depth}")
    if depth is not None and camera is None and (camera := find_calibration_file(root)) is None:
        raise ValueError(f"{depth}: depth needs the colour camera's intrinsics; pass --camera camera.json")
    calibration = read_calibration(camera, is_rectified(path.name, image_geometry)) if camera else None
    depth_paths = _match_depth_paths(images, Path(depth)) if depth else {}
    pose_file = find_pose_file(root)
    return [ImageFrame(image, depth_paths.get(image.stem), calibration, pose_file=pose_file) for image in images]


def get_sequence_directory(directory: Path) -> Path:
    """Return the directory of depth/, camera.json and poses.txt: the parent of rgb/, or else `directory` itself."""
    return directory.absolute().parent if directory.absolute().name == "rgb" else directory


def find_calibration_file(sequence_directory: Path) -> Path | None:
    """Return the directory's camera.json or camera.yaml, if it has one."""
    return next(filter(Path.is_file, (sequence_directory / name for name in _CALIBRATION_NAMES)), None)


def find_pose_file(sequence_directory: Path) -> PoseFile | None:
    """Return the directory's poses.txt, if it has one."""
    path = sequence_directory / "poses.txt"
    return PoseFile(path) if path.is_file() else None


def index_images(directory: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> dict[str, Path]:
    """Return a directory's images by file stem, or an empty dict if it does not exist."""
    return {path.stem: path for path in list_images(directory, suffixes)} if directory.is_dir() else {}


def get_output_names(frames: Sequence[ImageFrame]) -> list[str]:
    """Return a unique output file stem per frame. Files with equal stems, as a.jpg and a.png, keep their suffixes."""
    counts = Counter(name.casefold() for frame in frames for name in {frame.name, frame.path.name})
    return [frame.name if counts[frame.name.casefold()] == 1 else frame.path.name for frame in frames]


def _list_ignored_entries(directory: Path, images: list[Path]) -> list[str]:
    expected_names = {*_SEQUENCE_ENTRIES, *(image.name for image in images)}
    entries = (entry for entry in directory.iterdir() if entry.name not in expected_names)
    return sorted(entry.name + "/" * entry.is_dir() for entry in entries if not entry.name.startswith("."))


def _report_multi_frame_files(images: list[Path], warn: Callable[[str], None]) -> None:
    counts = {image.name: count for image in images if (count := count_frames(image)) > 1}
    if counts:
        ignored_count = sum(counts.values()) - len(counts)
        warn(f"only a file's first page or frame is read; ignored {ignored_count} in {_format_names(list(counts))}")


def _format_names(names: list[str]) -> str:
    return ", ".join(names[:_MAX_LISTED_NAMES]) + ", ..." * (len(names) > _MAX_LISTED_NAMES)


def _match_depth_paths(images: list[Path], depth: Path) -> dict[str, Path]:
    if depth.is_file():
        if len(images) > 1:
            raise ValueError(f"{depth} is one depth image for {len(images)} colour images; pass a directory")
        return {images[0].stem: depth}
    depth_paths = {path.stem: path for path in list_images(depth, DEPTH_SUFFIXES)}
    if not any(image.stem in depth_paths for image in images):
        raise ValueError(f"{depth}: no depth file has the name of a colour image, such as {images[0].stem}.png")
    # An unmatched image gets the expected path, so that reading its depth fails with that path in the message.
    return {image.stem: depth_paths.get(image.stem, depth / f"{image.stem}.png") for image in images}
