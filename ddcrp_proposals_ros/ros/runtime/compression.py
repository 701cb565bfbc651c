"""In-memory compression of buffered image messages. The decoders read the results like the original messages."""

from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from ...core.arrays import Array
from ..decoding.encodings import DEPTH_ENCODINGS, MASK_ENCODINGS, get_layout
from ..decoding.images import decode_rgb

_JPEG_QUALITY = 95
_MAX_JPEG_SIDE = 65500  # pixels


class RunLengthImage:
    """The fields of a raw image message, with `data` decoded on access.

    Depth in millimetres shrinks to about 40% and a mask to 15%, in a tenth of the time of zlib or PNG.
    """

    def __init__(self, image: Any, words: Array) -> None:
        self.header, self.height, self.width, self.step = image.header, image.height, image.width, image.step
        self.encoding, self.is_bigendian = image.encoding, image.is_bigendian
        is_run_start = np.append(True, words[1:] != words[:-1])
        self._word_count, self._run_starts = len(words), np.packbits(is_run_start)
        self._values = words.compress(is_run_start)
        self.byte_count = self._run_starts.nbytes + self._values.nbytes

    @property
    def data(self) -> bytearray:
        starts = np.flatnonzero(np.unpackbits(self._run_starts).view(bool))
        return bytearray(self._values.repeat(np.diff(starts, append=self._word_count)))


def compress_losslessly(message: Any) -> Any:
    """Return a raw depth image or mask as a `RunLengthImage`, and any other message unchanged."""
    if getattr(message, "encoding", None) not in DEPTH_ENCODINGS + MASK_ENCODINGS:
        return message
    word_size = get_layout(message.encoding).dtype.itemsize
    words = np.frombuffer(message.data, f"u{word_size}", len(message.data) // word_size)
    return RunLengthImage(message, words) if len(words) else message


def compress_color(message: Any) -> Any:
    """Return a raw colour image as a JPEG, and a compressed or invalid one unchanged.

    Sensor noise limits lossless codecs to half the size, at several times JPEG's CPU time.
    """
    if not hasattr(message, "encoding") or max(message.height, message.width) > _MAX_JPEG_SIDE:
        return message
    try:
        bgr = cv2.cvtColor(decode_rgb(message), cv2.COLOR_RGB2BGR)
    except ValueError:  # reported if a prompt refers to the frame
        return message
    data = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
    return SimpleNamespace(header=message.header, format="jpeg", data=data)


def count_bytes(message: Any) -> int:
    """Return the size of an image message's pixel data in memory."""
    return message.byte_count if isinstance(message, RunLengthImage) else len(message.data)
