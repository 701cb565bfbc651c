"""Parameter declarations and validation: the source of ROS parameters, command-line options and the docs' table."""

import dataclasses
import difflib
import math
import numbers
import os
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

ConfigType = TypeVar("ConfigType")
_TYPE_DESCRIPTIONS = {bool: "true or false", int: "an integer", float: "a number", str: "a string"}


@dataclasses.dataclass(frozen=True)
class Parameter:
    """One parameter's declaration. A dict `default` maps each preset that uses the parameter to its default."""

    default: Any
    description: str
    minimum: float | None = None
    maximum: float | None = None
    choices: tuple[str, ...] = ()
    read_only: bool = False  # read when the node is configured; changes are rejected while it is active

    @property
    def value_type(self) -> type:
        return type(next(iter(self.default.values())) if isinstance(self.default, dict) else self.default)

    def get_default(self, preset: str) -> Any:
        """Return the default for `preset`, or None if that preset does not use this parameter."""
        return self.default.get(preset) if isinstance(self.default, dict) else self.default

    def validate(self, name: str, value: Any) -> Any:
        """Return `value` converted to `value_type`.

        Raises:
            ValueError: It has another type, or is out of range. The message calls the parameter `name`.
        """
        converted = self._convert_value(value)
        if converted is None:
            raise ValueError(f"{name} must be {_TYPE_DESCRIPTIONS[self.value_type]}, not {value!r}")
        if self.choices and converted not in self.choices:
            raise ValueError(f"{name} must be one of {', '.join(self.choices)}, not {value!r}")
        if self.minimum is not None and not self.minimum <= converted <= self.maximum:
            raise ValueError(f"{name} must be from {self.minimum} to {self.maximum}, not {value!r}")
        return converted

    def _convert_value(self, value: Any) -> Any:
        if isinstance(value, (bool, np.bool_)):
            return bool(value) if self.value_type is bool else None
        if isinstance(value, (str, os.PathLike)):
            return os.fspath(value) if self.value_type is str else None
        if isinstance(value, numbers.Real) and self.value_type in (int, float) and math.isfinite(value):
            number = float(value) if self.value_type is float else math.floor(value)
            return number if number == value else None  # YAML's 1 and 1.0 are both valid for int and float
        return None


def declare_parameter(default: Any, description: str, *limits: float, **options: Any) -> Any:
    """Return a field of a configuration dataclass. `limits` are the minimum and maximum; see `Parameter`."""
    return dataclasses.field(metadata={"parameter": Parameter(default, description, *limits, **options)})  # type: ignore[arg-type]


def get_parameters(config: Any) -> dict[str, Parameter]:
    """Return the declarations of a configuration class or instance, by name."""
    return {field.name: field.metadata["parameter"] for field in dataclasses.fields(config)}


def describe_unknown_parameter(name: str, known_names: Iterable[str]) -> str:
    """Return the error message for a misspelt parameter, which suggests the most similar of `known_names`."""
    closest_names = difflib.get_close_matches(name, list(known_names), n=1, cutoff=0)
    return f"there is no parameter '{name}'; the nearest is '{closest_names[0]}'"


def build_config(
    config_class: type[ConfigType],
    values: dict[str, Any],
    selector: str = "preset",
    default_overrides: dict[str, Any] | None = None,
) -> ConfigType:
    """Validate `values` and fill in the defaults. Parameters that the preset does not use are None.

    Args:
        config_class: A dataclass of `declare_parameter` fields.
        values: Parameter values by name. None selects the default.
        selector: The name of the parameter that selects the preset.
        default_overrides: Defaults that replace the preset's.

    Raises:
        ValueError: A name is unknown, a value is invalid, or the preset does not use a given parameter.
    """
    declarations = get_parameters(config_class)
    for name in values:
        if name not in declarations:
            raise ValueError(describe_unknown_parameter(name, declarations))
    overrides = {name: declarations[name].validate(name, value) for name, value in values.items() if value is not None}
    preset = overrides.get(selector, declarations[selector].default)
    defaults = {name: declaration.get_default(preset) for name, declaration in declarations.items()}
    defaults |= default_overrides or {}
    for name in overrides:
        if defaults[name] is None:
            supported_presets = " and ".join(declarations[name].default)
            raise ValueError(f"{name} is not used by {selector} '{preset}', only by {supported_presets}")
    return config_class(**(defaults | overrides))
