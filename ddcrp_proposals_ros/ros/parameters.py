"""A node whose ROS parameters are the fields of `NodeConfig`."""

from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from ..core.parameters import describe_unknown_parameter, get_parameters
from .config import NodeConfig

_DECLARATIONS = get_parameters(NodeConfig)


def get_read_only_settings(config: NodeConfig) -> dict[str, Any]:
    """Return the settings that are read by `configure` and cannot change while the node is active."""
    return {name: getattr(config, name) for name, declaration in _DECLARATIONS.items() if declaration.read_only}


class ConfiguredNode(Node):
    """Keeps `config` equal to the ROS parameters. Parameters that the preset does not use are not declared.

    A subclass sets `is_config_locked` while it is active, which rejects changes to read-only parameters.

    Raises:
        ValueError: An initial parameter value is invalid.
    """

    def __init__(self, node_name: str, **node_options: Any) -> None:
        self.is_config_locked = False
        self._explicit_values: dict[str, Any] = {}  # set by the user; kept when the preset changes
        super().__init__(node_name, **node_options)
        overrides = {name: parameter.value for name, parameter in self._parameter_overrides.items()}
        for name in overrides:
            # Only a warning, because the `/**` section of a parameter file also holds other nodes' parameters.
            if name not in _DECLARATIONS and not self.has_parameter(name) and not name.startswith("qos_overrides."):
                self.get_logger().warning(f"ignored: {describe_unknown_parameter(name, _DECLARATIONS)}")
        self._explicit_values = {name: value for name, value in overrides.items() if name in _DECLARATIONS}
        self.config = NodeConfig.from_settings(**self._explicit_values)
        self._update_declarations()

    def report_unused_qos_overrides(self) -> None:
        """Log the `qos_overrides` parameters without effect. Call after creating all publishers and subscriptions."""
        for name in self._parameter_overrides:
            if name.startswith("qos_overrides.") and not self.has_parameter(name):
                self.get_logger().warning(f"ignored: {name} matches no topic and policy of this node")

    def set_parameters(self, parameter_list: list[Parameter]) -> list[SetParametersResult]:
        return [self.set_parameters_atomically([parameter]) for parameter in parameter_list]

    def set_parameters_atomically(self, parameter_list: list[Parameter]) -> SetParametersResult:
        """Validate and apply a change.

        This overrides the method because an on-set callback runs after rclpy's own checks, too late to convert 1 to
        1.0 or to suggest the correct spelling of a name.
        """
        other_parameters = [
            parameter
            for parameter in parameter_list
            if parameter.name not in _DECLARATIONS and self.has_parameter(parameter.name)
        ]
        changes = {parameter.name: parameter.value for parameter in parameter_list if parameter not in other_parameters}
        try:
            explicit_values = self._merge_changes(changes)
            config = NodeConfig.from_settings(**explicit_values)
        except ValueError as error:
            return SetParametersResult(successful=False, reason=str(error))
        updates = [
            Parameter(name, value=value)
            for name, value in vars(config).items()
            if value is not None
            and self.has_parameter(name)
            and (name in changes or value != getattr(self.config, name))
        ]
        result = super().set_parameters_atomically(other_parameters + updates)
        if result.successful:
            self._explicit_values, self.config = explicit_values, config
            self._update_declarations()
        return result

    def _merge_changes(self, changes: dict[str, Any]) -> dict[str, Any]:
        """Return the explicit values after `changes`. A value of None restores the default."""
        preset = NodeConfig.from_settings(preset=changes.get("preset", self.config.preset)).preset
        for name, value in get_read_only_settings(self.config).items():
            if self.is_config_locked and changes.get(name, value) != value:
                raise ValueError(f"{name} cannot change while the node is active: deactivate it first")
        return {
            name: value
            for name, value in self._explicit_values.items()
            if _DECLARATIONS[name].get_default(preset) is not None
        } | changes

    def _update_declarations(self) -> None:
        for name, value in vars(self.config).items():
            if value is None and self.has_parameter(name):
                self.undeclare_parameter(name)
            elif value is not None and not self.has_parameter(name):
                self.declare_parameter(name, value, _create_descriptor(name), ignore_override=True)


def _create_descriptor(name: str) -> ParameterDescriptor:
    declaration = _DECLARATIONS[name]
    descriptor = ParameterDescriptor(name=name, description=declaration.description)
    constraints = [f"One of {', '.join(declaration.choices)}."] if declaration.choices else []
    if declaration.read_only:
        constraints.append("Read-only while the node is active.")
    descriptor.additional_constraints = " ".join(constraints)
    if declaration.minimum is not None:
        value_type = declaration.value_type
        limits = {"from_value": value_type(declaration.minimum), "to_value": value_type(declaration.maximum)}
        if value_type is int:
            descriptor.integer_range = [IntegerRange(step=1, **limits)]
        else:
            descriptor.floating_point_range = [FloatingPointRange(**limits)]
    return descriptor
