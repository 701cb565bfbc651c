"""Video file output."""

import errno
import os
import struct
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from ...core.arrays import Array

CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
_MAX_SIDE = 1920  # pixels

# OpenCV cannot write metadata, so the signature is appended, in the container's element for padding.
_SIGNATURE = b"ddcrp overlay video\0"
_PADDING_HEADERS = {
    ".avi": struct.pack("<4sI", b"JUNK", len(_SIGNATURE)),
    ".mkv": bytes([0xEC, 0x80 | len(_SIGNATURE)]),  # EBML Void
    **dict.fromkeys((".mp4", ".mov"), struct.pack(">I4s", 8 + len(_SIGNATURE), b"free")),
}


def has_video_signature(path: Path) -> bool:
    """Return whether `VideoWriter` wrote this file."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - len(_SIGNATURE)))
        return file.read() == _SIGNATURE


def count_video_frames(path: Path, max_count: int | None = None) -> int:
    """Return the number of decodable frames, up to `max_count`."""
    reader = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    frame_count = sum(islice(iter(reader.grab, False), max_count))
    reader.release()
    return frame_count


class VideoWriter:
    """A context manager that encodes RGB frames. The first frame sets the size, and others are letterboxed to it."""

    def __init__(self, path: Path, fps: float) -> None:
        if path.suffix.lower() not in CODECS:
            raise ValueError(f"{path.name}: a video's name must end in one of {', '.join(CODECS)}")
        self._path, self._fps = path, fps
        self._writer = cv2.VideoWriter()
        self._size = (0, 0)
        self._frame_count = 0

    def __enter__(self) -> "VideoWriter":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        self._writer.release()
        if error_type is not None or not self._frame_count:
            return
        if count_video_frames(self._path) != self._frame_count:  # OpenCV ignores write errors
            raise OSError(errno.ENOSPC, "the video file is incomplete; check the free disk space")
        with self._path.open("ab") as file:
            file.write(_PADDING_HEADERS[self._path.suffix.lower()] + _SIGNATURE)

    def add_frame(self, rgb: Array) -> None:
        """Append an H x W x 3 uint8 image."""
        if not self._frame_count:
            self._open_stream(*rgb.shape[:2])
        if rgb.shape[1::-1] != self._size:
            rgb = np.asarray(ImageOps.pad(Image.fromarray(rgb), self._size))
        self._writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
        self._frame_count += 1

    def _open_stream(self, height: int, width: int) -> None:
        scale = min(1, _MAX_SIDE / max(height, width))
        self._size = 2 * max(8, round(width * scale / 2)), 2 * max(8, round(height * scale / 2))  # even, for codecs
        codec = CODECS[self._path.suffix.lower()]
        fourcc = cv2.VideoWriter.fourcc(*codec)
        if not self._writer.open(str(self._path), cv2.CAP_FFMPEG, fourcc, self._fps, self._size):
            raise ValueError(f"{self._path.name}: OpenCV cannot open the file for writing with the {codec} codec")
