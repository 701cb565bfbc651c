"""The decisions of replay.launch.py: the node's topics, the player's and recorder's commands, and when to exit."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...offline.bags import is_frame_directory
from .node import Arguments, get_node_name, parse_parameter_overrides, resolve_parameters, select_rviz_frame

DEFAULT_RECORD_TOPICS = (
    "detections,superpixels,membership,objects,attributes,labels,mask,objects_3d,support_plane,scene"
)
RECORDABLE_TOPICS = (
    *DEFAULT_RECORD_TOPICS.split(","),
    *("points", "markers", "debug_image", "scene_points", "selections", "selection_labels", "selections_3d"),
)
DEFAULT_ARGUMENTS = {
    "player": "ros2",
    "rate": "1.0",
    "loop": "false",
    "record": "",
    "record_topics": DEFAULT_RECORD_TOPICS,
    "use_sim_time": "true",
}
ROSBAG2_PLAYER_NAME = f"rosbag2_player_{os.getpid()}"  # under the default name, another player could answer our calls
DISCOVERY_TIMEOUT = 30  # seconds for the node to discover the player's image topic
_LAST_FRAME_DELAY = 1.5  # seconds for the node to process the last frame, and for subscribers to receive the result


class Replay:
    """One replay of a recording into the node.

    Args:
        arguments: The launch arguments.
        executable: The path of `ddcrp`. It reads the recording, since its Python may have libraries that ours lacks.
        has_rosbag2: Whether `ros2 bag` is installed.

    Raises:
        OSError: `bag` or `params_file` does not exist, or `record` does.
        ValueError: Another argument is invalid, or the recording has no usable camera.
    """

    def __init__(self, arguments: Arguments, executable: str, has_rosbag2: bool) -> None:
        self.node_name, self._executable = get_node_name(arguments), executable
        self.arguments = DEFAULT_ARGUMENTS | {name: value for name, value in arguments.items() if value}
        for name in ("bag", "record", "params_file"):
            if self.arguments.get(name):  # the shell does not expand the ~ in bag:=~/kitchen
                self.arguments[name] = str(Path(self.arguments[name]).expanduser().absolute())
        self._validate_arguments(has_rosbag2)
        self._resolve_camera_arguments()

    @property
    def recorded_topics(self) -> list[str]:
        names = self.arguments["record_topics"].split(",") if self.arguments["record"] else []
        return [f"{self.node_name}/{name.strip()}" for name in names]

    def build_player_command(self) -> list[str]:
        arguments = self.arguments
        timing = ["--clock", "--rate", arguments["rate"], *(["--loop"] if self._is_enabled("loop") else [])]
        remappings = arguments.get("player_remappings", "").split()  # for compressed topics without the usual suffix
        if arguments["player"] == "ddcrp":
            rules = [token for remapping in remappings for token in ("--remap", remapping)]
            return [*self._build_ddcrp_command(), *timing, "--wait", str(DISCOVERY_TIMEOUT), "--ros-args", *rules]
        # rosbag2's clock runs while it fills its queue, and overdue messages are sent in a burst: start paused.
        options = "--start-paused --read-ahead-queue-size 200 --wait-for-all-acked 2000 --disable-keyboard-controls"
        rules = [f"__node:={ROSBAG2_PLAYER_NAME}", *remappings]
        return ["ros2", "bag", "play", arguments["bag"], *timing, *options.split(), "--remap", *rules]

    def build_recorder_command(self) -> list[str]:
        # It runs on wall time, since on simulated time it would subscribe only after the first frames.
        # --regex is the only way to name topics that every distribution accepts without a warning.
        pattern = f"^({'|'.join(self.recorded_topics)})$"
        return ["ros2", "bag", "record", "--output", self.arguments["record"], "--regex", pattern]

    def run_startup(self, ros_node: Any, player: Any) -> Iterator[tuple[Any, ...]]:
        """Yield `(player,)` when it is time to start the player, and `()` to be polled again until playback runs.

        The caller must spin `ros_node`.
        """
        from ...ros import readiness  # imports rclpy

        yield from readiness.wait_until_listening(ros_node, self.node_name, self.recorded_topics)
        yield (player,)
        if self.arguments["player"] == "ros2":  # `ddcrp play` waits for a subscriber itself
            from rosbag2_interfaces.srv import IsPaused, Resume

            yield from readiness.wait_for_response(ros_node, IsPaused, f"/{ROSBAG2_PLAYER_NAME}/is_paused")
            yield from readiness.wait_for_image_publisher(ros_node, self.node_name, DISCOVERY_TIMEOUT)
            yield from readiness.wait_for_response(ros_node, Resume, f"/{ROSBAG2_PLAYER_NAME}/resume")

    def get_shutdown_delay(self, process_name: str, is_player: bool, exit_status: int) -> float | None:
        """Return the seconds from a process's exit to shutdown, or None to keep running. Raise if it failed."""
        if exit_status and is_player and self.arguments["player"] == "ros2":
            raise RuntimeError("`ros2 bag play` failed. ROS 1 bags, truncated bags and directories need player:=ddcrp")
        if exit_status:
            raise RuntimeError(f"{process_name} exited with status {exit_status}")
        if not is_player:
            return 0.0
        return None if self._is_enabled("rviz") else _LAST_FRAME_DELAY  # RViz keeps showing the last frame

    def _validate_arguments(self, has_rosbag2: bool) -> None:
        arguments = self.arguments
        if not os.path.exists(arguments["bag"]):
            raise FileNotFoundError(f"bag: {arguments['bag']} does not exist")
        if os.path.lexists(arguments["record"]):
            raise FileExistsError(f"record: {arguments['record']} already exists")
        for name in arguments["record_topics"].split(","):
            if name.strip() not in RECORDABLE_TOPICS:
                raise ValueError(f"record_topics: there is no output '{name}', only {', '.join(RECORDABLE_TOPICS)}")
        if arguments["player"] not in ("ros2", "ddcrp"):
            raise ValueError(f"player must be ros2 or ddcrp, not '{arguments['player']}'")
        for name in ("loop", "rviz"):
            if arguments.get(name, "false").lower() not in ("true", "false", "1", "0"):
                raise ValueError(f"{name} must be true or false, not '{arguments[name]}'")
        if arguments["player"] == "ros2" and not has_rosbag2:
            raise ValueError("player:=ros2 needs `ros2 bag`, which is not installed: give player:=ddcrp")
        if arguments["record"] and not has_rosbag2:
            raise ValueError("record:= needs `ros2 bag`, which is not installed: write the results with `ddcrp bag`")

    def _resolve_camera_arguments(self) -> None:
        """Add the arguments that subscribe the node to the recording's camera."""
        arguments, parameters = self.arguments, resolve_parameters(self.arguments)
        is_posed_sequence = all(Path(arguments["bag"], name).exists() for name in ("poses.txt", "depth"))
        if is_posed_sequence or parameters.get("fixed_frame") or parameters.get("target_frame"):
            arguments["use_depth"] = str(parameters.setdefault("use_depth", True)).lower()

        result = subprocess.run([*self._build_ddcrp_command(), "--describe"], capture_output=True, text=True)
        if result.returncode and arguments["player"] == "ros2" and arguments.get("image"):
            print(f"using the given topics without checking them: {result.stderr.strip()}", file=sys.stderr)
            return
        if result.returncode:
            raise ValueError(result.stderr.strip())
        camera_arguments = json.loads(result.stdout)
        image_frame = camera_arguments.pop("frame_id", "")
        if parameters.get("fixed_frame") or not parameters.get("use_depth"):
            camera_arguments.pop("fixed_frame", None)
        arguments.update({name: value for name, value in camera_arguments.items() if value})
        arguments["rviz_frame"] = select_rviz_frame(arguments, image_frame)

    def _build_ddcrp_command(self) -> list[str]:
        arguments = self.arguments
        command = [self._executable, "play", arguments["bag"]]
        for name in ("image", "depth", "camera_info", "ignore_mask"):
            if arguments.get(name) and not is_frame_directory(Path(arguments["bag"])):
                command += [f"--{name.replace('_', '-')}-topic", arguments[name]]
        if arguments.get("params_file"):
            command += ["--params-file", arguments["params_file"], "--node", self.node_name]
        if (use_depth := parse_parameter_overrides(arguments).get("use_depth")) is not None:
            command.append("--use-depth" if use_depth else "--no-use-depth")
        return command

    def _is_enabled(self, name: str) -> bool:
        return self.arguments.get(name, "").lower() in ("true", "1")
