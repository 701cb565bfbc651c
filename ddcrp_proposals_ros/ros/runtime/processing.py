"""The work of the frame thread on one frame or prompt: decode, propose, encode, publish."""

import operator
from collections import deque
from collections.abc import Collection, Sequence
from typing import NamedTuple

from std_msgs.msg import Header

from ...core.arrays import Array
from ...core.proposals import Proposals
from ...core.proposer import Proposer
from ..config import NodeConfig
from ..decoding.frames import CameraMessages, DecodedFrame, decode_frame
from ..encoding.encoder import OutputEncoder
from ..encoding.images import create_mask_message
from ..encoding.selections import SELECTION_TYPES, LabelledSelection, encode_selections
from ..poses import FramePoses
from ..transforms import TransformBuffer
from .diagnostics import Diagnostics
from .inputs import FrameInputs
from .outputs import OutputPublishers
from .prompts import Prompt
from .selection import select_by_detections, select_by_point
from .synchronizer import BufferedFrame

_CACHE_SIZE = 2  # results take megabytes, so a prompt on an older frame runs `propose` again


class FrameResult(NamedTuple):
    frame: BufferedFrame
    inputs: tuple[object, ...]  # the parameters, depth and ignore mask, which are compared by identity
    config: NodeConfig
    rgb: Array
    poses: FramePoses
    proposals: Proposals
    problems: Sequence[str]  # why configured outputs are missing


class FrameProcessor:
    """Used by the frame thread only. Methods raise ValueError for a frame that cannot be decoded."""

    def __init__(
        self,
        config: NodeConfig,
        inputs: FrameInputs,
        transform_buffer: TransformBuffer,
        encoder: OutputEncoder,
        outputs: OutputPublishers,
        diagnostics: Diagnostics,
    ) -> None:
        self._inputs, self._transform_buffer, self._encoder = inputs, transform_buffer, encoder
        self._outputs, self._diagnostics = outputs, diagnostics
        self._config, self._proposer = config, Proposer(**config.get_proposer_settings())
        self._results: deque[FrameResult] = deque()
        self._published_frame: BufferedFrame | None = None

    def check_frame(self, frame: BufferedFrame, config: NodeConfig) -> list[str]:
        """Report and return the problems of a frame's inputs, without computing proposals."""
        return self._decode_inputs(frame, self._inputs.collect_messages(frame, config), config)[2]

    def compute_result(self, frame: BufferedFrame, config: NodeConfig) -> FrameResult:
        """Return the proposals of a frame, and report its problems."""
        depth, messages = frame.depth, self._inputs.collect_messages(frame, config)
        inputs = config, depth, messages.ignore_mask
        for result in self._results:
            if result.frame is frame and all(map(operator.is_, result.inputs, inputs)):
                return result
        if not self._inputs.synchronizer.keeps_history:  # no prompt is expected
            self._results.clear()
        elif len(self._results) == _CACHE_SIZE:
            self._results.popleft()  # before `propose`, which can then reuse the memory
        decoded, poses, problems = self._decode_inputs(frame, messages, config)
        proposals = self._get_proposer(config).propose(*decoded.inputs, up=poses.up)
        if proposals.depth_error:
            problems.append(proposals.depth_error)
            self._diagnostics.report_warning(proposals.depth_error)
        self._results.append(FrameResult(frame, inputs, config, decoded.rgb, poses, proposals, problems))
        return self._results[-1]

    def publish_result(self, result: FrameResult, topics: Collection[str]) -> None:
        header, encoder = result.frame.image.message.header, self._encoder
        with self._outputs.lock:
            self._outputs.invalidate_messages()
            self._outputs.publish_messages(
                encoder.encode(result.proposals, result.rgb, header, topics, result.config, result.poses)
            )
            self._outputs.publish_scene(encoder.scene, is_forced=not result.config.continuous)
        self._published_frame = result.frame

    def process_prompt(self, prompt: Prompt, config: NodeConfig) -> None:
        """Publish the selections of a prompt, under the header of its frame. A failed selection is reported."""
        frame = prompt.frame
        assert frame is not None
        header = frame.image.message.header
        if not prompt.is_point and not prompt.message.detections:  # frequent from a detector, and needs no `propose`
            decoded = decode_frame(self._inputs.collect_messages(frame, config))
            self._publish_selections([], decoded.rgb.shape[:2], decoded.depth is not None, header)
            return
        proposals = self.compute_result(frame, config).proposals

        def report_problem(cause: object) -> None:
            self._diagnostics.report_warning(f"{prompt.topic} selected nothing: {cause}")

        entries, mask = [], None
        if prompt.is_point:
            try:
                selection = select_by_point(prompt.message, header, proposals, config, self._transform_buffer)
            except ValueError as error:
                report_problem(error)
            else:
                object_id = self._encoder.mask_target.select(selection, frame.image.stamp, config)
                entries, mask = [LabelledSelection(selection, str(object_id or ""))], selection.mask
        else:
            entries = select_by_detections(prompt.message, proposals, config, report_problem)

        self._publish_selections(entries, proposals.frame.input_shape, proposals.frame.depth is not None, header)
        if mask is not None and frame is self._published_frame:  # ~/mask never goes back in time
            with self._outputs.lock:
                self._outputs.publish_messages([("mask", create_mask_message(mask, header))])

    def _publish_selections(
        self, entries: Sequence[LabelledSelection], shape: tuple[int, ...], has_depth: bool, header: Header
    ) -> None:
        outputs = self._outputs
        with outputs.lock:
            outputs.invalidate_messages(SELECTION_TYPES)
            topics = outputs.get_selection_topics()
            outputs.publish_messages(encode_selections(entries, shape, has_depth, header, topics))

    def _decode_inputs(
        self, frame: BufferedFrame, messages: CameraMessages, config: NodeConfig
    ) -> tuple[DecodedFrame, FramePoses, list[str]]:
        decoded, poses = decode_frame(messages), self._inputs.lookup_poses(frame, config)
        problems = [*map(str, decoded.problems), *poses.problems]
        if config.use_depth and messages.depth is None:
            problems.append(self._inputs.describe_missing_depth(config))
        for problem in problems:
            self._diagnostics.report_warning(problem)
        return decoded, poses, problems

    def _get_proposer(self, config: NodeConfig) -> Proposer:
        if config is not self._config and config.get_proposer_settings() != self._config.get_proposer_settings():
            self._proposer = Proposer(**config.get_proposer_settings())
        self._config = config
        return self._proposer
