"""The frames of a recording, decoded as in the node."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from ...ros.config import NodeConfig
from ...ros.decoding.frames import DecodedFrame, decode_frame
from ...ros.decoding.timestamps import NANOSECONDS_PER_SECOND, format_stamp, to_nanoseconds
from ...ros.poses import NO_POSES, FramePoses
from .frame_directory import FrameDirectory
from .reader import open_bag
from .recording import Recording
from .selection import FULL_RANGE, TimeRange, TopicNames
from .synchronization import MAX_DELAY, RecordingSynchronizer, SynchronizedFrame
from .topic_selection import select_camera_topics
from .transforms import find_root_frame, select_transform_topics

_MAX_LISTED_PROBLEMS = 10
_RATE_SAMPLE_COUNT = 30
_DEFAULT_FRAME_RATE = 30.0


class BagFrame(NamedTuple):
    time: int  # when the colour image was recorded, in nanoseconds
    header: Any
    decoded: DecodedFrame | ValueError
    poses: FramePoses = NO_POSES

    @property
    def name(self) -> str:
        return format_stamp(self.time)

    @property
    def stamp(self) -> int:
        """The image's stamp in nanoseconds, or the recording time if the message is unreadable."""
        return self.time if self.header is None else to_nanoseconds(self.header.stamp)

    def read_inputs(self) -> tuple[Any, ...]:
        """Return the positional arguments of `Proposer.propose`. Raises ValueError for an invalid frame."""
        if isinstance(self.decoded, ValueError):
            raise self.decoded
        return *self.decoded.inputs, self.poses.up


@contextmanager
def open_frames(
    path: Path,
    config: NodeConfig,
    topic_names: TopicNames,
    time_range: TimeRange = FULL_RANGE,
    infer_fixed_frame: bool = False,
) -> Iterator["BagFrames"]:
    """Open a bag and yield its frames. See `BagFrames` for the arguments and exceptions."""
    with open_bag(path) as bag:
        yield BagFrames(bag, config, topic_names, time_range, infer_fixed_frame)


class BagFrames:
    """An iterable of `BagFrame`, for one pass.

    Args:
        recording: The input.
        config: The node's parameters.
        topic_names: The topics that are not to be selected automatically.
        time_range: The part to read. `frame_count` is None unless it is the full range.
        infer_fixed_frame: Default `config.fixed_frame` to the root of the camera's transform tree.

    Raises:
        ValueError: The camera's topics are missing, ambiguous or unregistered, or needed transforms are missing.
    """

    def __init__(
        self,
        recording: Recording,
        config: NodeConfig,
        topic_names: TopicNames,
        time_range: TimeRange,
        infer_fixed_frame: bool = False,
    ) -> None:
        self.recording = recording
        if isinstance(recording, FrameDirectory):
            self.topics = recording.topics
        else:
            self.topics = select_camera_topics(recording, config.use_depth, topic_names, config.image_geometry)
        self.start, self.stop = recording.get_time_bounds(time_range)
        self.frame_count = recording.message_counts[self.topics.image] if time_range == FULL_RANGE else None
        if infer_fixed_frame and not config.fixed_frame:
            transform_topics = select_transform_topics(recording, self.topics.image)
            root = find_root_frame(recording, transform_topics, self._read_frame_id(), self.start)
            config = replace(config, fixed_frame=root)
        self.config = config
        self._synchronizer = RecordingSynchronizer(recording, self.topics, config)
        if not self._synchronizer.transform_topics:
            self._require_no_transforms()
        self._problem_counts: Counter[str] = Counter()
        self._read_count = self._depth_count = self._pose_count = 0
        self._first_depth_problem = self._first_pose_problem = ""

    def __iter__(self) -> Iterator[BagFrame]:
        for frame in self._synchronizer.read_frames(self.start, self.stop):
            self._read_count += 1
            yield self._decode_frame(frame)
        if not self._read_count:
            raise ValueError(f"{self.recording.path}: {self.topics.image.name} has no frame between --start and --end")

    @property
    def topic_names(self) -> list[str]:
        """The names of the topics that are read."""
        return [topic.name for topic in (*self.topics.to_dict().values(), *self._synchronizer.transform_topics)]

    def add_depth_error(self, frame: BagFrame, depth_error: str) -> None:
        """Count the `Proposals.depth_error` of a frame."""
        self._problem_counts[depth_error] += 1
        if isinstance(frame.decoded, DecodedFrame) and frame.decoded.depth is not None:
            self._depth_count -= 1
            self._first_depth_problem = self._first_depth_problem or depth_error

    def estimate_frame_rate(self) -> float:
        """Return the rate in Hz, from the median interval between the first frames."""
        records = islice(self.recording.read_records([self.topics.image], self.start), _RATE_SAMPLE_COUNT + 1)
        intervals = [second - first for first, second in pairwise(record.time for record in records) if second > first]
        return NANOSECONDS_PER_SECOND / median(intervals) if intervals else _DEFAULT_FRAME_RATE

    def get_warnings(self) -> list[str]:
        """Return one line per defect of the recording. Call it after the last frame.

        Raises:
            ValueError: No frame had usable depth despite `use_depth`, or no frame had any of the configured poses.
        """
        for requirement, frame_count, problem in (
            ("usable depth", self._depth_count, self._first_depth_problem),
            ("a pose", self._pose_count, self._first_pose_problem),
        ):
            if problem and not frame_count:
                causes = "; ".join([problem, *self.recording.warnings])
                raise ValueError(f"{self.recording.path}: no frame has {requirement}: {causes}")
        listed = self._problem_counts.most_common(_MAX_LISTED_PROBLEMS)
        lines = [f"in {count} of {self._read_count} frames, {problem}" for problem, count in listed]
        if unlisted_count := self._problem_counts.total() - sum(count for _, count in listed):
            lines.append(f"{unlisted_count} further problems are not listed")
        if self.frame_count and (lost_count := self.frame_count - self._read_count) > 0:
            lines.append(f"{lost_count} of {self.frame_count} frames are lost in damaged parts of the bag")
        for topic, count in self._synchronizer.unreadable_counts.items():
            lines.append(f"{count} of {self.recording.message_counts[topic]} messages on {topic.name} are unreadable")
        return self.recording.warnings + lines

    def _read_frame_id(self) -> str:
        return next((image.header.frame_id for image in self.recording.read_messages(self.topics.image)), "")

    def _require_no_transforms(self) -> None:
        for parameter in ("target_frame", "fixed_frame"):
            frame = getattr(self.config, parameter)
            if frame and frame.lstrip("/") != (camera_frame := self._read_frame_id().lstrip("/")):
                raise ValueError(
                    f"{self.recording.path}: {parameter} needs a transform from '{camera_frame}' to '{frame}', "
                    "but the recording has no /tf, /tf_static or poses.txt"
                )

    def _decode_frame(self, frame: SynchronizedFrame) -> BagFrame:
        time, messages, poses = frame
        if isinstance(messages, ValueError):
            return BagFrame(time, None, messages)
        try:
            decoded = decode_frame(messages)
        except ValueError as error:
            return BagFrame(time, messages.image.header, error)
        problems = [str(problem) for problem in decoded.problems]
        if self.topics.depth and messages.depth is None:
            problems.append(
                f"no depth image lies within sync_tolerance ({self.config.sync_tolerance:g} s) "
                f"and was recorded within {MAX_DELAY / NANOSECONDS_PER_SECOND:g} s"
            )
        self._problem_counts.update([*problems, *poses.problems])
        self._first_depth_problem = self._first_depth_problem or next(iter(problems), "")
        self._first_pose_problem = self._first_pose_problem or next(iter(poses.problems), "")
        self._depth_count += decoded.depth is not None
        self._pose_count += poses.target is not None or poses.fixed is not None
        return BagFrame(time, messages.image.header, decoded, poses)
