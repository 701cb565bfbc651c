"""Colour, depth and label image files. The readers raise a ValueError that names the file."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageFile, TiffImagePlugin, UnidentifiedImageError

from ...core.arrays import Array
from ...core.images import MAX_PIXELS, convert_colour_to_uint8, validate_image_size
from .files import get_natural_sort_key, prefix_errors
from .orientation import Orientation

# Pillow cannot decode the last three. They are listed so that such frames are reported as skipped.
IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".mpo", ".jp2", ".j2k", ".png", ".bmp", ".dib", ".tif", ".tiff", ".webp",
    ".ppm", ".pgm", ".pbm", ".pnm", ".gif", ".tga", ".avif", ".heic", ".heif", ".jxl",
)  # fmt: skip
DEPTH_SUFFIXES = (".png", ".tif", ".tiff", ".pgm", ".npy")

# Not JPEG, whose further pictures are previews or gain maps.
_MULTI_FRAME_SUFFIXES = (".tif", ".tiff", ".gif", ".png", ".webp", ".avif")
_ORIENTATION_TAG = 274


def list_images(path: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> list[Path]:
    """Return `path` if it is a file, else the directory's non-hidden files with one of `suffixes`, in natural order."""
    path = Path(path)
    if path.is_file():
        return [path]
    images = (entry for entry in path.iterdir() if entry.suffix.lower() in suffixes and not entry.is_dir())
    return sorted((image for image in images if not image.name.startswith(".")), key=get_natural_sort_key)


def read_rgb(path: Path) -> Array:
    """Return an image as H x W x 3 uint8, with its EXIF orientation applied and its alpha channel dropped."""
    with _open_image(path) as image:
        if image.mode == "F":
            raise ValueError("expected a colour image, not floating-point values")
        if image.mode.startswith("I"):
            grey = convert_colour_to_uint8(_decode_upright(image).clip(0, 65535).astype(np.uint16))
            return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
        # Pillow keeps only the high byte of 16-bit colour, which loses most of a 10-bit or 12-bit image.
        if image.tile and re.search(";16|65535", str(image.tile[0][3])):
            bgr = _decode_with_opencv(path, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION)
            rgb = cv2.cvtColor(convert_colour_to_uint8(bgr), cv2.COLOR_BGR2RGB)
            return _get_pending_orientation(image).transform_image(rgb)
        return _decode_upright(image, "RGB")


def read_depth(path: Path) -> Array:
    """Return H x W depth in the file's units: uint16 for integers, with 0 for values out of range, else float32."""
    depth = _read_npy(path) if Path(path).suffix.lower() == ".npy" else _read_depth_image(path)
    if depth.dtype.kind not in "iuf" or depth.itemsize == 1 or depth.ndim != 2:
        raise ValueError(
            f"{path}: depth must be 16-bit millimetres or float metres in one channel, "
            f"not {depth.dtype} of shape {depth.shape}"
        )
    if depth.dtype.kind == "f":
        with np.errstate(over="ignore"):  # the largest float64 marks invalid pixels in some files
            return depth.astype(np.float32, copy=False)
    if depth.dtype == np.uint16:
        return depth
    return np.where((depth > 0) & (depth <= np.uint16(65535)), depth, 0).astype(np.uint16)


def read_labels(path: Path) -> Array:
    """Return H x W int32 labels: grey values, palette indices, or packed RGB values (0 for black)."""
    with _open_image(path) as image:
        if len(image.getbands()) == 1:
            return _decode_upright(image).astype(np.int32)
        return _decode_upright(image, "RGB") @ np.array([1 << 16, 1 << 8, 1], np.int32)


def read_orientation(path: Path) -> Orientation:
    """Return the EXIF orientation from a file's header. It is the identity for a file that Pillow cannot open."""
    try:
        with _open_image(path) as image:
            return _get_orientation(image)
    except ValueError:  # reading the pixels reports it
        return Orientation()


def count_frames(path: Path) -> int:
    """Return the number of pages or animation frames in a file. It is 1 for a file that Pillow cannot open."""
    if path.suffix.lower() in _MULTI_FRAME_SUFFIXES:
        with suppress(ValueError), _open_image(path) as image:  # reading the pixels reports an error
            return getattr(image, "n_frames", 1)
    return 1


def write_image(path: Path, image: Array) -> None:
    """Write H x W x 3 RGB, or one channel of 8 or 16 bits, in the format that the suffix of `path` selects."""
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    Path(path).write_bytes(cv2.imencode(Path(path).suffix, pixels)[1].data)  # cv2.imwrite does not report a full disk


@contextmanager
def _open_image(path: Path) -> Iterator[ImageFile.ImageFile]:
    """Read the header only, so that an oversized image is rejected before it is decoded."""
    with prefix_errors(path), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about malformed metadata, and about sizes that are rejected below
        try:
            with Image.open(path) as image:
                validate_image_size(image.height, image.width)
                yield image
        except UnidentifiedImageError:
            raise ValueError("not an image in a supported format, such as JPEG, PNG or TIFF") from None
        except Image.DecompressionBombError:
            raise ValueError(f"the image exceeds the limit of {MAX_PIXELS} pixels") from None


def _get_orientation(image: Image.Image) -> Orientation:
    # The PNG plugin's override of `getexif` decodes the whole image.
    return Orientation.from_exif(Image.Image.getexif(image).get(_ORIENTATION_TAG))


def _get_pending_orientation(image: Image.Image) -> Orientation:
    """The TIFF decoders of Pillow and OpenCV apply the orientation themselves."""
    return Orientation() if image.format == "TIFF" else _get_orientation(image)


def _decode_upright(image: Image.Image, mode: str | None = None) -> Array:
    orientation = _get_pending_orientation(image)
    image.load()
    return orientation.transform_image(np.array(image if mode in (None, image.mode) else image.convert(mode)))


def _decode_with_opencv(path: Path, flags: int) -> Array:
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if pixels is None:
        raise ValueError("the image data is truncated or corrupt")
    return pixels


def _read_depth_image(path: Path) -> Array:
    with prefix_errors(path), Path(path).open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about malformed tags
        header = file.read(8)
        if header[:4] in (b"II*\0", b"MM\0*"):  # TIFF: Pillow parses the tags, but cannot decode float64
            tags = TiffImagePlugin.ImageFileDirectory_v2(header)
            file.seek(tags.next)
            tags.load(file)
            if tags.get(TiffImagePlugin.BITSPERSAMPLE) == (64,):  # OpenCV 4.5 would misread int32
                validate_image_size(tags.get(TiffImagePlugin.IMAGELENGTH, 0), tags.get(TiffImagePlugin.IMAGEWIDTH, 0))
                return _decode_with_opencv(path, cv2.IMREAD_UNCHANGED)
    with _open_image(path) as image:
        return _decode_upright(image)


def _read_npy(path: Path) -> Array:
    """Check the header before reading the data. Axes of length 1, as in 1 x H x W, are removed."""
    npy = np.lib.format
    with prefix_errors(path), Path(path).open("rb") as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if len(shape) > 2:
            shape = tuple(length for length in shape if length != 1)
        if len(shape) != 2 or dtype.kind not in "iuf":
            raise ValueError(f"depth must be an H x W array of numbers, not {dtype} of shape {shape}")
        validate_image_size(*shape)
        return np.load(path).reshape(shape)
