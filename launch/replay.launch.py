"""Play a recording into the node under simulated time. Also takes the arguments of proposals.launch.py."""

import os
from contextlib import ExitStack

from ament_index_python.packages import get_package_prefix, get_package_share_directory, get_packages_with_prefixes
from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    SetLaunchConfiguration,
    Shutdown,
    TimerAction,
)
from launch.event_handlers import OnProcessExit, OnShutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.ros_adapters import get_ros_node

from ddcrp_proposals_ros.cli.launch.replay import DEFAULT_ARGUMENTS, Replay
from ddcrp_proposals_ros.ros.shared_memory import create_profile_environment

PACKAGE = "ddcrp_proposals_ros"
DDCRP_EXECUTABLE = os.path.join(get_package_prefix(PACKAGE), "lib", PACKAGE, "ddcrp")
NODE_LAUNCH_FILE = os.path.join(get_package_share_directory(PACKAGE), "launch", "proposals.launch.py")
POLL_PERIOD = 0.25  # seconds
DESCRIPTIONS = {
    "player": "ros2 for `ros2 bag play`, or ddcrp for `ddcrp play`.",
    "rate": "Speed, as a multiple of the recording's.",
    "loop": "Start again at the end.",
    "record": "A new directory to record the outputs in.",
    "record_topics": "The outputs to record, separated by commas.",
    "use_sim_time": "Take the time from the player.",
}


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="The recording. With player:=ddcrp, also a directory of frames."),
            *(
                DeclareLaunchArgument(name, default_value=DEFAULT_ARGUMENTS[name], description=description)
                for name, description in DESCRIPTIONS.items()
            ),
            OpaqueFunction(function=configure_replay),
            IncludeLaunchDescription(PythonLaunchDescriptionSource(NODE_LAUNCH_FILE)),
            OpaqueFunction(function=start_replay),
        ]
    )


def configure_replay(context):
    replay = Replay(context.launch_configurations, DDCRP_EXECUTABLE, "ros2bag" in get_packages_with_prefixes())
    context.extend_locals({"replay": replay})
    return [SetLaunchConfiguration(name, value) for name, value in replay.arguments.items() if isinstance(value, str)]


def start_replay(context):
    """Start the recorder, and the player once both the recorder and the node have subscribed."""
    replay, profile_files = context.locals.replay, ExitStack()
    environment = profile_files.enter_context(create_profile_environment())  # without it rosbag2 loses most raw frames
    command = replay.build_player_command()
    player = ExecuteProcess(cmd=command, name="player", output="screen", additional_env=environment)

    def on_process_exit(event, context):
        if context.is_shutdown:
            return None
        delay = replay.get_shutdown_delay(event.process_name, event.action is player, event.returncode)
        shutdown = Shutdown(reason=f"{event.process_name} ended")
        return None if delay is None else TimerAction(period=delay, actions=[shutdown])

    handlers = OnProcessExit(on_exit=on_process_exit), OnShutdown(on_shutdown=lambda *_: profile_files.close())
    actions = [RegisterEventHandler(handler) for handler in handlers]
    if replay.recorded_topics:
        actions.append(ExecuteProcess(cmd=replay.build_recorder_command(), name="recorder", output="screen"))
    return [*actions, *poll_steps(context, replay.run_startup(get_ros_node(context), player))]


def poll_steps(_context, steps):
    """Run a generator that yields tuples of actions, advancing it every `POLL_PERIOD`."""
    if (actions := next(steps, None)) is None:
        return []
    return [*actions, TimerAction(period=POLL_PERIOD, actions=[OpaqueFunction(function=poll_steps, args=[steps])])]
