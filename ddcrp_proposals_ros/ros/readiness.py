"""Preconditions for starting a replay. Each wait is a generator that a launch file polls; the caller spins the node."""

import time
from collections.abc import Callable, Collection, Iterator
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import State
from lifecycle_msgs.srv import GetState
from rclpy.node import Node

PollingLoop = Iterator[tuple[()]]


def wait_for_response(
    ros_node: Node, service_type: Any, service: str, predicate: Callable[[Any], bool] = lambda _: True
) -> PollingLoop:
    """Wait for a response that satisfies `predicate`. Each poll repeats the call: a new client's reply can get lost."""
    client: Any = ros_node.create_client(service_type, service)
    futures: list[Any] = []
    while not any(future.done() and predicate(future.result()) for future in futures):
        if client.service_is_ready():
            futures.append(client.call_async(service_type.Request()))
        yield ()


def wait_until_listening(ros_node: Node, node_name: str, recorded_topics: Collection[str]) -> PollingLoop:
    """Wait until the node is active, and each of `recorded_topics` that it publishes has a subscriber."""

    def is_active(response: Any) -> bool:
        return response.current_state.id == State.PRIMARY_STATE_ACTIVE

    yield from wait_for_response(ros_node, GetState, f"{node_name}/get_state", is_active)
    while not all(ros_node.count_subscribers(topic) for topic in recorded_topics if ros_node.count_publishers(topic)):
        yield ()


def wait_for_image_publisher(ros_node: Node, node_name: str, timeout: float) -> PollingLoop:
    """Wait until the node's diagnostics count an image publisher; its discovery may lag ours by seconds.

    Raises:
        TimeoutError: It has none after `timeout` seconds, so the recording would play to no subscriber.
    """
    diagnostics: dict[str, str] = {}

    def store_diagnostics(message: Any) -> None:
        for status in message.status:
            if f"/{status.name}".startswith(f"{node_name}:"):
                diagnostics.update({pair.key: pair.value for pair in status.values})

    ros_node.create_subscription(DiagnosticArray, "/diagnostics", store_diagnostics, 10)
    deadline = time.monotonic() + timeout
    while diagnostics.get("image publishers", "0") == "0":
        if time.monotonic() > deadline:
            raise TimeoutError(f"{node_name} has no image publisher after {timeout:g} s: check the argument image:=")
        yield ()
