"""Parameter defaults that depend on the model file's format."""

from typing import Any

from .model_file import LAST_HANDCRAFTED_FORMAT, read_format_version

# The defaults with which models of formats 1 and 2 were trained and released.
_HANDCRAFTED_DEFAULTS = {
    "min_area": 0.0003,
    "max_area": 0.5,
    "suppression_iou": 0.55,
    "object_score": 0.4,
    "superpixels": 2400,
    "compactness": 7.0,
    "blur": 0.7,
    "snap": False,
    "log_alpha": 0.0,
    "chains": 2,
    "burn_in": 0,
    "branches": 3,
    "scales": 12,
    "first_bias": -2.5,
    "last_bias": 1.5,
    "depth_bias": -0.7,
    "beta": 3.0,
}
_HANDCRAFTED_ACCURATE_OVERRIDES = {
    "suppression_iou": 0.6,
    "superpixels": 5000,
    "snap": True,
    "chains": 6,
    "scales": 16,
    "first_bias": -3.5,
    "depth_bias": 0.0,
}


def get_model_defaults(preset: str, model_file: str) -> dict[str, Any]:
    """Return the defaults that replace those of `preset` when `model_file` is used.

    The result is empty for the current format, and for an unreadable file, which `read_model` reports.
    """
    if preset == "paper" or not model_file:
        return {}
    try:
        version = read_format_version(model_file, preset)
    except ValueError:
        return {}
    if version > LAST_HANDCRAFTED_FORMAT:
        return {}
    return _HANDCRAFTED_DEFAULTS | (_HANDCRAFTED_ACCURATE_OVERRIDES if preset == "accurate" else {})
