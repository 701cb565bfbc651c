"""Start the node, and optionally RViz. Every node parameter is also an argument, which overrides `params_file`."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import Parameter as WildcardParameter
from launch_ros.parameter_descriptions import ParameterValue

from ddcrp_proposals_ros.cli.launch.node import (
    PARAMETERS,
    TOPIC_DESCRIPTIONS,
    get_parameter_files,
    get_remappings,
    parse_parameter_overrides,
    select_rviz_frame,
)
from ddcrp_proposals_ros.offline.io.parameter_files import NODE_NAME

PACKAGE = "ddcrp_proposals_ros"
CONFIG_DIRECTORY = Path(get_package_share_directory(PACKAGE), "config")


def generate_launch_description():
    descriptions = TOPIC_DESCRIPTIONS | {name: parameter.description for name, parameter in PARAMETERS.items()}
    return LaunchDescription(
        [
            DeclareLaunchArgument("namespace", default_value="", description="The node's namespace."),
            DeclareLaunchArgument(
                "params_file", default_value=str(CONFIG_DIRECTORY / "proposals.yaml"), description="The parameter file."
            ),
            DeclareLaunchArgument("log_level", default_value="info", description="debug, info, warn, error or fatal."),
            DeclareLaunchArgument("rviz", default_value="false", description="Open RViz on the outputs."),
            DeclareLaunchArgument(
                "rviz_frame", default_value="", description="RViz's fixed frame. Empty: that of the 3D outputs."
            ),
            *(DeclareLaunchArgument(name, default_value="", description=text) for name, text in descriptions.items()),
            OpaqueFunction(function=create_nodes),
        ]
    )


def create_nodes(context):
    arguments = context.launch_configurations
    overrides = parse_parameter_overrides(arguments)
    # Each override goes under both the node's name and /**, since either section of the file may be applied last.
    named_overrides = {name: ParameterValue(value, value_type=type(value)) for name, value in overrides.items()}
    wildcard_overrides = [WildcardParameter(name, value, value_type=type(value)) for name, value in overrides.items()]
    proposals_node = Node(
        package=PACKAGE,
        executable="proposals_node",
        name=NODE_NAME,
        namespace=LaunchConfiguration("namespace"),
        parameters=[*get_parameter_files(arguments), named_overrides, *wildcard_overrides],
        remappings=get_remappings(arguments),
        ros_arguments=["--log-level", LaunchConfiguration("log_level")],
        output="screen",
    )
    rviz_frame = select_rviz_frame(arguments)
    rviz_node = Node(
        package="rviz2",
        executable="rviz2",
        namespace=LaunchConfiguration("namespace"),
        arguments=["-d", str(CONFIG_DIRECTORY / "proposals.rviz"), "-f", rviz_frame],
        parameters=[{name: value for name, value in overrides.items() if name == "use_sim_time"}],
        condition=IfCondition(LaunchConfiguration("rviz")),
    )
    return [rviz_node, proposals_node]
