"""Colour and depth image files."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from ddcrp_proposals_ros.offline.io.images import list_images, read_depth, read_rgb, write_image

RGB = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
GREY = RGB[..., 0]


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (GREY, np.dstack([GREY] * 3)),
        (GREY.astype(np.uint16) * 257, np.dstack([GREY] * 3)),
        (RGB[..., ::-1].astype(np.uint16) * 257, RGB),
        (np.dstack([RGB[..., ::-1], GREY]), RGB),
    ],
    ids=["grey", "grey16", "colour16", "alpha"],
)
def test_pixel_formats_give_equal_rgb(tmp_path, suffix, stored, expected):
    path = tmp_path / f"café's photo{suffix.upper()}"
    path.write_bytes(cv2.imencode(suffix, stored)[1])
    assert np.array_equal(read_rgb(path), expected)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("bit_depth", [10, 12])
def test_low_bit_depth_in_16_bit_file_is_scaled(tmp_path, suffix, bit_depth):
    write_image(tmp_path / f"colour{suffix}", RGB.astype(np.uint16) << (bit_depth - 8))
    assert np.array_equal(read_rgb(tmp_path / f"colour{suffix}"), RGB)
    write_image(tmp_path / "grey.png", GREY.astype(np.uint16) << (bit_depth - 8))
    assert np.array_equal(read_rgb(tmp_path / "grey.png")[..., 0], GREY)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_equals_pillows(tmp_path, suffix, orientation):
    image, path = Image.fromarray(RGB), tmp_path / f"rotated{suffix}"
    image.getexif()[274] = orientation
    image.save(path, exif=image.getexif())
    assert np.array_equal(read_rgb(path), ImageOps.exif_transpose(image))


def test_48_megapixel_jpeg_is_read(tmp_path):
    Image.new("L", (8000, 6000)).save(tmp_path / "phone.jpg")
    assert read_rgb(tmp_path / "phone.jpg").shape == (6000, 8000, 3)


def test_images_are_listed_in_natural_order(tmp_path):
    for name in ("frame10.png", "Frame2.JPG", "frame1.png", "notes.txt", "._frame1.png", "Thumbs.db"):
        (tmp_path / name).touch()
    (tmp_path / "old.png").mkdir()
    assert [path.name for path in list_images(tmp_path)] == ["frame1.png", "Frame2.JPG", "frame10.png"]


def test_timestamps_are_listed_in_time_order(tmp_path):
    names = ["9.95.png", "10.png", "10.033.png", "10.1.png", "10.25.png", "10.5.png"]
    for name in names:
        (tmp_path / name).touch()
    assert [path.name for path in list_images(tmp_path)] == names


def test_corrupt_and_oversized_files_are_reported(tmp_path):
    encoded = cv2.imencode(".jpg", np.tile(RGB, (20, 20, 1)))[1].tobytes()
    contents = {"truncated": encoded[: len(encoded) // 2], "not an image": b"", "9000x9000": b"P6 9000 9000 255\n"}
    for cause, content in contents.items():
        (tmp_path / "bad.jpg").write_bytes(content)
        with pytest.raises(ValueError, match=rf"bad\.jpg: .*{cause}"):
            read_rgb(tmp_path / "bad.jpg")


def test_depth_keeps_units_and_8_bit_depth_is_rejected(tmp_path):
    millimetres = GREY.astype(np.uint16) * 250
    metres = (millimetres / 1000).astype(np.float32)
    for name, depth in (("d.png", millimetres), ("d.tif", metres)):
        write_image(tmp_path / name, depth)
        assert read_depth(tmp_path / name).dtype == depth.dtype
        assert np.array_equal(read_depth(tmp_path / name), depth)
    write_image(tmp_path / "preview.png", GREY)
    with pytest.raises(ValueError, match=r"preview\.png: depth must be 16-bit"):
        read_depth(tmp_path / "preview.png")


@pytest.mark.parametrize("suffix", [".npy", ".tif"])
@pytest.mark.parametrize("dtype", [np.int32, np.float64])
def test_wide_depth_types_keep_their_values(tmp_path, suffix, dtype):
    depth, path = GREY.astype(dtype) * 10, tmp_path / f"depth{suffix}"
    if suffix == ".npy":
        np.save(path, depth)
    elif dtype is np.int32:
        Image.fromarray(depth).save(path)  # OpenCV 4.5 would write 8 bits
    else:
        write_image(path, depth)
    assert np.array_equal(read_depth(path), depth)


def test_integer_depth_out_of_range_is_invalid_and_unit_axes_are_removed(tmp_path):
    np.save(tmp_path / "depth.npy", np.array([[[-1, 700], [66_000, 1]]]))
    assert read_depth(tmp_path / "depth.npy").tolist() == [[0, 700], [0, 1]]


@pytest.mark.parametrize(("shape", "cause"), [((15000, 20000), "20000x15000"), ((1000, 480, 640), "H x W")])
def test_oversized_npy_is_rejected_from_header(tmp_path, shape, cause):
    with (tmp_path / "depth.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<u2", "fortran_order": False, "shape": shape})
    with pytest.raises(ValueError, match=cause):
        read_depth(tmp_path / "depth.npy")


@pytest.mark.parametrize("suffix", [".npy", ".tif"])
def test_corrupt_depth_header_raises_value_error(tmp_path, suffix):
    path = tmp_path / f"depth{suffix}"
    (np.save if suffix == ".npy" else write_image)(path, GREY / 100)
    data = path.read_bytes()
    for length in range(0, len(data) - 8, 7):
        path.write_bytes(data[:length] + b"\x12" * 8)
        with pytest.raises(ValueError, match="depth"):
            read_depth(path)
