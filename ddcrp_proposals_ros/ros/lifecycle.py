"""A lifecycle node with autostart, whose slow transitions do not block the executor."""

import threading
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.task import Future


class AsyncLifecycleNode(LifecycleNode):
    """Runs `prepare_transition` on a worker thread before `configure` and `activate`, while the executor spins."""

    def __init__(self, node_name: str, **node_options: Any) -> None:
        super().__init__(node_name, **node_options)
        # A separate callback group serialises the transitions without blocking other callbacks.
        self._transition_group = MutuallyExclusiveCallbackGroup()
        service: Any = self._service_change_state
        self._default_change_state, service.callback = service.callback, self._on_change_state
        service.callback_group = self._transition_group
        self._transition_group.add_entity(service)

    def schedule_autostart(self) -> None:
        """Configure and activate once an executor spins the node. On failure, its `spin` raises ValueError."""
        callback: Any = self._run_autostart  # executors await coroutines, which the type hints omit
        self.create_guard_condition(callback, self._transition_group).trigger()

    @property
    def state_label(self) -> str:
        return self._state_machine.current_state[1]

    def prepare_transition(self) -> None:
        """Do the slow part of the next transition in advance. Must not raise."""
        raise NotImplementedError

    async def _run_autostart(self) -> None:
        await self._start_preparation()
        for trigger_transition in (self.trigger_configure, self.trigger_activate):
            if trigger_transition() != TransitionCallbackReturn.SUCCESS:
                raise ValueError("autostart failed; the cause is logged above")

    async def _on_change_state(self, request: Any, response: Any) -> Any:
        labels = {transition_id: label for transition_id, label, *_ in self._state_machine.available_transitions}
        label = request.transition.label or labels.get(request.transition.id)
        if label not in labels.values():  # rclpy would raise, which terminates the executor
            self.get_logger().warning(
                f"transition {label or request.transition.id} is not available in state '{self.state_label}'"
            )
            return response
        if label in ("configure", "activate"):
            await self._start_preparation()
        return self._default_change_state(request, response)

    def _start_preparation(self) -> Future:
        executor = self.executor
        assert executor is not None
        future: Future = Future(executor=executor)

        def run_preparation() -> None:
            self.prepare_transition()
            future.set_result(None)
            executor.wake()  # rclpy resumes a waiting coroutine only when its executor wakes

        threading.Thread(target=run_preparation, name="ddcrp_prepare", daemon=True).start()
        return future
