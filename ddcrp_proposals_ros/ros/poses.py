"""The camera's pose in `target_frame` and `fixed_frame`, for one image. Does not import ROS."""

from typing import Any, NamedTuple

from ..core.arrays import Array
from .config import NodeConfig
from .decoding.timestamps import to_nanoseconds
from .transforms import TransformBuffer


class FramePoses(NamedTuple):
    """4 x 4 transforms from the image's optical frame. None: the frame is not configured, or the lookup failed."""

    target: Array | None = None
    fixed: Array | None = None
    problems: tuple[str, ...] = ()  # one message per failed lookup

    @property
    def up(self) -> Array | None:
        """The z axis of `fixed_frame` in the optical frame: the `up` argument of `Proposer.propose`."""
        return None if self.fixed is None else self.fixed[2, :3]


NO_POSES = FramePoses()


def lookup_poses(transform_buffer: TransformBuffer, header: Any, config: NodeConfig) -> FramePoses:
    """Return the poses at the stamp of an image's `header`."""
    poses: list[Array | None] = []
    problems = []
    for parameter, frame_id in (("target_frame", config.target_frame), ("fixed_frame", config.fixed_frame)):
        pose = None
        if frame_id:
            try:
                pose = transform_buffer.lookup(frame_id, header.frame_id, to_nanoseconds(header.stamp))
            except ValueError as error:
                problems.append(f"no output in {parameter}: {error}")
        poses.append(pose)
    return FramePoses(poses[0], poses[1], tuple(problems))
