"""The messages of one frame, and their conversion to the arguments of `Proposer.propose`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ...core.arrays import Array
from ...core.geometry.camera import CameraModel
from ...core.images import validate_aligned_image
from .camera import NotRegisteredError, decode_camera_info, remap_depth, validate_depth_camera, validate_depth_frame_id
from .images import decode_depth, decode_mask, decode_rgb


@dataclass(frozen=True)
class CameraMessages:
    """A colour image and the messages that belong to it. Only their attributes are read."""

    image: Any
    depth: Any = None
    camera_info: Any = None
    depth_info: Any = None
    ignore_mask: Any = None
    rectified: bool = False  # see `is_rectified`
    depth_rectified: bool = False  # see `is_rectified_depth`


class DecodedFrame(NamedTuple):
    rgb: Array
    depth: Array | None
    intrinsics: CameraModel | None
    ignore: Array | None
    problems: list[ValueError]  # why depth is not used

    @property
    def inputs(self) -> tuple[Array, Array | None, CameraModel | None, Array | None]:
        """The positional arguments of `Proposer.propose`."""
        return self.rgb, self.depth, self.intrinsics, self.ignore


def decode_frame(messages: CameraMessages) -> DecodedFrame:
    """Decode one frame. Unusable depth is omitted, with its cause in `problems`.

    Raises:
        ValueError: The colour image or the ignore mask is invalid. Without the mask, the robot would be proposed.
    """
    rgb = decode_rgb(messages.image)
    depth = intrinsics = ignore = None
    problems: list[ValueError] = []
    if messages.depth is not None:
        try:
            depth, intrinsics = _decode_geometry(messages, rgb)
        except NotRegisteredError as error:
            problems.append(error)
        except ValueError as error:
            problems.append(ValueError(f"depth is not used: {error}"))
    if messages.ignore_mask is not None:
        try:
            ignore = validate_aligned_image("the mask", decode_mask(messages.ignore_mask), rgb)
        except ValueError as error:
            raise ValueError(f"invalid ignore_mask: {error}") from None
    return DecodedFrame(rgb, depth, intrinsics, ignore, problems)


def _decode_geometry(messages: CameraMessages, rgb: Array) -> tuple[Array, CameraModel]:
    validate_depth_frame_id(messages.image, messages.depth)
    if messages.camera_info is None:
        raise ValueError("no camera_info has arrived")
    camera = decode_camera_info(messages.camera_info, rgb.shape, messages.rectified)
    depth_rectified = messages.rectified or messages.depth_rectified
    depth_camera = decode_camera_info(messages.camera_info, rgb.shape, depth_rectified)
    validate_depth_camera(depth_camera, messages.depth_info, depth_rectified)
    depth = decode_depth(messages.depth)
    try:
        depth = validate_aligned_image("depth", depth, rgb)
    except ValueError as error:
        raise NotRegisteredError(error) from None
    return depth if depth_camera == camera else remap_depth(depth, depth_camera, camera), camera
