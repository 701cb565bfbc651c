"""The lifecycle node, which connects the runtime components."""

import contextlib
import traceback
from collections.abc import Callable
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleState, TransitionCallbackReturn
from std_srvs.srv import Trigger

from ..core.compilation import COMPILATION_MESSAGE
from ..core.threads import limit_library_threads
from .allocator import release_free_memory
from .config import NodeConfig
from .encoding.encoder import OutputEncoder
from .lifecycle import AsyncLifecycleNode
from .parameters import ConfiguredNode, get_read_only_settings
from .runtime.diagnostics import Diagnostics
from .runtime.outputs import OutputPublishers
from .runtime.persistent_inputs import PersistentInputs
from .runtime.pipeline import Pipeline
from .runtime.precompile import load_cached_kernels, precompile_kernels, warm_up_kernels
from .runtime.trigger import SERVICE_QOS, TriggerService
from .subscription import QOS_POLL_PERIOD


class ProposalsNode(ConfiguredNode, AsyncLifecycleNode):
    """Publishes ranked object proposals for a camera. Use a `SingleThreadedExecutor`; frames have their own thread.

    `configure` loads the model, creates the publishers, and subscribes to the inputs that may be sent only once.
    `activate` subscribes to the images and prompts, and starts the frame thread.
    """

    def __init__(self, node_name: str = "ddcrp_proposals", **node_options: Any) -> None:
        super().__init__(node_name, **node_options)
        self._diagnostics = Diagnostics(self)
        self._trigger = TriggerService(self, self._on_trigger_request, self._on_trigger_response)
        self.create_service(Trigger, "~/reset_scene", self._on_reset_scene, qos_profile=SERVICE_QOS)
        self._encoder: OutputEncoder | None = None
        self._persistent_inputs: PersistentInputs | None = None
        self._outputs: OutputPublishers | None = None
        self._pipeline: Pipeline | None = None
        self._warmed_up_settings: dict[str, Any] = {}
        self._configured_settings: dict[str, Any] = {}
        self._is_compiling = False
        self._transition_error = ""
        # A steady clock keeps diagnostics and timeouts running while simulated time is paused.
        self.create_timer(QOS_POLL_PERIOD, self._on_timer, clock=Clock(clock_type=ClockType.STEADY_TIME))
        if self.config.autostart:
            self.schedule_autostart()

    def prepare_transition(self) -> None:
        with contextlib.suppress(Exception):  # the transition raises the same error and reports it
            self._warm_up()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._run_transition("configure", self._configure)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._run_transition("activate", self._activate)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._run_transition("deactivate", self._deactivate)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._run_transition("clean up", self._clean_up)

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._run_transition("shut down", self._clean_up)

    def destroy_node(self) -> None:
        self._clean_up()
        super().destroy_node()

    def fail_pending_triggers(self) -> None:
        """Spin the executor until every ~/trigger call has a response. Without one, its client would wait forever."""
        while self._trigger.unanswered_count and (executor := self.executor):
            self._trigger.fail_requests("the node is shutting down")
            executor.spin_once()

    def _run_transition(self, name: str, callback: Callable[[], None]) -> TransitionCallbackReturn:
        try:
            callback()
        except Exception as error:  # Humble's rclpy would discard it without logging
            self._transition_error = f"cannot {name}: {error}"
            is_input_error = isinstance(error, (ValueError, OSError))
            self._diagnostics.report_error(
                self._transition_error, "" if is_input_error else f"\n{traceback.format_exc()}"
            )
            return TransitionCallbackReturn.FAILURE
        self._transition_error = ""
        return TransitionCallbackReturn.SUCCESS

    def _warm_up(self) -> None:
        config = self.config
        settings = get_read_only_settings(config) | {"fixed_frame": bool(config.fixed_frame)}
        if settings != self._warmed_up_settings:
            if not load_cached_kernels(config):
                self._compile_kernels(config)
            limit_library_threads(config.threads)  # last, because it affects only libraries that are already loaded
            release_free_memory()
            self._warmed_up_settings = settings

    def _compile_kernels(self, config: NodeConfig) -> None:
        self.get_logger().info(COMPILATION_MESSAGE)
        self._is_compiling = True
        try:
            precompile_kernels(config)
            warm_up_kernels(config)
        finally:
            self._is_compiling = False

    def _configure(self) -> None:
        """Also runs again on `activate` after read-only parameters changed; inputs, ids and the map then persist."""
        self._warm_up()
        self._close_outputs()
        self._outputs = OutputPublishers(self, latched=not self.config.continuous)
        self._encoder = self._encoder or OutputEncoder()
        self._persistent_inputs = self._persistent_inputs or PersistentInputs(self)
        self._persistent_inputs.subscribe_to_calibration(self.config)
        self._update_subscriptions()
        self._configured_settings = get_read_only_settings(self.config)

    def _activate(self) -> None:
        if get_read_only_settings(self.config) != self._configured_settings:
            self._configure()
        assert self._outputs and self._encoder and self._persistent_inputs
        self._poll_inputs(pause=False)
        self._pipeline = Pipeline(
            self,
            lambda: self.config,
            self._persistent_inputs,
            self._encoder,
            self._outputs,
            self._trigger,
            self._diagnostics,
        )
        self.is_config_locked = True
        self.report_unused_qos_overrides()
        topics = ", ".join(self._pipeline.input_topics)
        self.get_logger().info(f"active with preset '{self.config.preset}', reading {topics}")

    def _deactivate(self) -> None:
        if self._pipeline is not None:
            self._pipeline.close()
            self._trigger.fail_requests("the node was deactivated")
            self._publish_scene()
        self._pipeline = None
        self.is_config_locked = False

    def _clean_up(self) -> None:
        self._deactivate()
        self._close_outputs()
        if self._persistent_inputs is not None:
            self._persistent_inputs.close()
        self._encoder = self._persistent_inputs = None

    def _close_outputs(self) -> None:
        if self._outputs is not None:
            self._outputs.close()
        self._outputs, self._configured_settings = None, {}

    def _publish_scene(self) -> None:
        if self._outputs and self._encoder:
            with self._outputs.lock:
                self._outputs.publish_scene(self._encoder.scene, is_forced=True)

    def _on_reset_scene(self, _request: Any, response: Any) -> Any:
        if not self.config.fixed_frame:
            response.message = "there is no scene map: set fixed_frame"
        elif not (self._outputs and self._encoder):
            response.message = self._inactive_message
        else:
            with self._outputs.lock:
                self._encoder.set_fixed_frame(self.config.fixed_frame)
                self._encoder.reset_scene(self.get_clock().now().to_msg())
                self._publish_scene()
            response.success = True
        return response

    def _on_trigger_request(self) -> str | None:
        if self.config.continuous:
            return "the node runs continuously: start it with continuous:=false"
        self._poll_inputs(pause=False)
        return None if self._pipeline else self._inactive_message

    def _on_trigger_response(self, success: bool) -> None:
        """Ensure that no latched message is older than the response."""
        if self._outputs is not None:
            if not success:
                self._outputs.invalidate_messages()
            self._outputs.remove_stale_messages()
        if self._pipeline is not None and not success:
            self._pipeline.discard_triggered_frame()

    @property
    def _inactive_message(self) -> str:
        return f"the node is {self.state_label}, not active"

    def _update_subscriptions(self) -> None:
        if (inputs := self._persistent_inputs) is None:
            return
        if self.config.target_frame or self.config.fixed_frame or (self._pipeline and self._pipeline.expects_points):
            inputs.subscribe_to_transforms()
        for subscription in inputs.subscriptions + (self._pipeline.subscriptions if self._pipeline else []):
            subscription.update_qos()

    def _poll_inputs(self, pause: bool) -> None:
        """Take the messages that queued up while the inputs were paused, then pause or resume them."""
        if (inputs := self._persistent_inputs) is None:
            return
        if inputs.callback_group.is_paused:
            for subscription in inputs.subscriptions + (self._pipeline.frame_subscriptions if self._pipeline else []):
                subscription.take_messages()
        inputs.callback_group.is_paused = pause

    def _on_timer(self) -> None:
        self._poll_inputs(pause=self._pipeline is None or self._pipeline.is_idle)
        self._update_subscriptions()
        if self._outputs is not None:
            self._outputs.remove_stale_messages()
        if self._pipeline is not None:
            self._pipeline.check_fixed_frame()
        if self._diagnostics.is_publish_due:
            if self._transition_error:
                self._diagnostics.report_error(self._transition_error)
            activity = COMPILATION_MESSAGE if self._is_compiling else self._inactive_message
            self._diagnostics.publish_status(*self._pipeline.check_inputs() if self._pipeline else (activity, {}))
        self._trigger.expire_requests(self.config.trigger_timeout, self._diagnostics.get_problem_messages)
