"""Writing the node's outputs for every frame of a recording to a new bag."""

import json
from collections.abc import Collection, Generator, Iterable
from pathlib import Path
from typing import Any

from ...ros.config import NodeConfig
from ...ros.encoding.encoder import OUTPUT_TYPES, OutputEncoder
from ...ros.encoding.scene import SCENE_TYPES
from ...ros.subscription import get_type_name
from ..parallel import propose_frames
from .frames import BagFrame, BagFrames
from .records import OUTPUT_NAMESPACE, Topic
from .serialization import serialize_message
from .writer import WriteFunction, open_bag_writer

_DEPTH_OUTPUTS = ("objects_3d", "support_plane", "points", "markers", *SCENE_TYPES)
_BOX_OUTPUTS = {"objects_3d", "attributes", "markers"}
_OPTIONAL_OUTPUTS = ("points", "markers", "debug_image", "scene_points")  # large, or only for visualisation
_SCENE_OBJECTS_PER_FRAME = 100  # a larger scene is written less often, so that the cost per frame stays constant


def select_outputs(names: Collection[str] | None, config: NodeConfig) -> list[str]:
    """Return the outputs to write: those in `names`, every available one for "all", or the compact ones for None.

    Raises:
        ValueError: A name is unknown or its output is unavailable.
    """
    missing_options = {} if config.use_depth else dict.fromkeys(_DEPTH_OUTPUTS, "--use-depth")
    missing_options |= {} if config.fixed_frame else dict.fromkeys(SCENE_TYPES, "--fixed-frame")
    available = [name for name in OUTPUT_TYPES if name not in missing_options]
    if names is None:
        return [name for name in available if name not in _OPTIONAL_OUTPUTS]
    for name in names:
        if name not in (*OUTPUT_TYPES, "all"):
            raise ValueError(f"there is no output '{name}'; choose from {', '.join(OUTPUT_TYPES)}, or all")
        if name in missing_options:
            raise ValueError(f"the output '{name}' needs {missing_options[name]}")
    return [name for name in available if name in names or "all" in names]


def write_outputs(
    frames: BagFrames,
    directory: Path,
    outputs: Collection[str],
    copy_inputs: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Generator[tuple[BagFrame, Exception | None], None, None]:
    """Write a bag, which is complete when the generator ends. Yield each frame, with the error if it was skipped.

    Args:
        frames: The input, with the node's configuration.
        directory: The rosbag2 directory to create.
        outputs: Keys of `OUTPUT_TYPES`.
        copy_inputs: Also write the camera's topics and the transforms.
        jobs: See `map_ordered`.
        scheduler: See `map_ordered`.
    """
    config = frames.config
    topics = {name: Topic(OUTPUT_NAMESPACE + name, get_type_name(OUTPUT_TYPES[name])) for name in outputs}
    copier = _InputCopier(frames, copy_inputs)
    settings = config.get_proposer_settings()
    encoder = OutputEncoder()  # runs in this thread and in frame order, so that ids do not depend on `jobs`
    custom_data = {"ddcrp_parameters": json.dumps(settings)}  # also identifies the bag as an output for --overwrite
    with open_bag_writer(directory, [*topics.values(), *copier.topics], custom_data) as write:

        def write_messages(messages: Iterable[tuple[str, Any]], time: int) -> None:
            for name, message in messages:
                write(topics[name], time, serialize_message(message, topics[name].type))

        def write_scene(time: int) -> None:
            write_messages(
                ((name, encoder.scene.create_message(name)) for name in SCENE_TYPES if name in outputs), time
            )

        frame_outputs = [name for name in outputs if name not in SCENE_TYPES]
        unwritten_update_count = last_time = 0
        fit_boxes = not _BOX_OUTPUTS.isdisjoint(outputs)
        for frame, proposals in propose_frames(frames, BagFrame.read_inputs, settings, jobs, scheduler, fit_boxes):
            copier.copy_until(last_time := frame.time, write)
            if isinstance(proposals, Exception):
                yield frame, proposals
                continue
            if proposals.depth_error:
                frames.add_depth_error(frame, proposals.depth_error)
            rgb = frame.read_inputs()[0]
            write_messages(encoder.encode(proposals, rgb, frame.header, frame_outputs, config, frame.poses), frame.time)
            scene_map = encoder.scene.scene_map
            if scene_map is not None and frame.poses.fixed is not None and proposals.frame.depth is not None:
                unwritten_update_count += 1
                if unwritten_update_count * _SCENE_OBJECTS_PER_FRAME >= len(scene_map.objects):
                    write_scene(frame.time)
                    unwritten_update_count = 0
            yield frame, None
        if unwritten_update_count:
            write_scene(last_time)
        copier.copy_until(frames.stop, write)


class _InputCopier:
    """Copies the camera's messages and the transforms, interleaved with the outputs by recording time."""

    def __init__(self, frames: BagFrames, is_enabled: bool) -> None:
        self._recording = frames.recording
        topics = {*frames.topics.to_dict().values(), *self._recording.get_transform_topics()}
        self.topics = sorted(topics) if is_enabled else []
        self._records = self._recording.read_with_latched(self.topics, frames.start, frames.stop)
        self._next_record = next(self._records, None)

    def copy_until(self, time: int, write: WriteFunction) -> None:
        while (record := self._next_record) and record.time <= time:
            try:
                write(record.topic, record.time, record.to_cdr())
            except ValueError as error:
                self._recording.add_warning(f"{error}, and is not copied")
            self._next_record = next(self._records, None)
