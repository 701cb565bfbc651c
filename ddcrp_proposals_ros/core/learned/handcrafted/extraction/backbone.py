"""The DINOv2 backbone of the `accurate` preset. No other preset needs PyTorch and transformers."""

import math
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ....arrays import Array

_PATCH_COUNT = 768
_RELATIVE_LAYER_DEPTHS = (0.5, 1.0)  # the middle layer separates instances; the last is semantic
_MEAN, _STD = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)  # ImageNet's
_LOAD_LOCK = threading.Lock()  # transformers changes PyTorch's global state while it loads a model


class Backbone:
    """A DINOv2 model, given by a Hugging Face name or a directory."""

    def __init__(self, name: str, thread_count: int) -> None:
        with _LOAD_LOCK:
            self._model = _load_backbone(name)
        self._thread_count = thread_count

    def __call__(self, rgb: Array) -> Array:
        """Return rows x columns x C float32 patch features of an H x W x 3 uint8 image."""
        import torch

        model, aspect = self._model, rgb.shape[0] / rgb.shape[1]
        rows, columns = (
            min(max(round(math.sqrt(_PATCH_COUNT * ratio)), 1), _PATCH_COUNT) for ratio in (aspect, 1 / aspect)
        )
        patch_size = model.config.patch_size
        image = (
            cv2.resize(rgb, (columns * patch_size, rows * patch_size), interpolation=cv2.INTER_AREA) - _MEAN
        ) / _STD
        torch.set_num_threads(self._thread_count)
        with torch.inference_mode():
            pixels = torch.from_numpy(image).permute(2, 0, 1)[None].to(model.device, model.dtype)
            states = model(pixel_values=pixels, output_hidden_states=True).hidden_states
            layers = [
                states[round(depth * (len(states) - 1))][0, -rows * columns :] for depth in _RELATIVE_LAYER_DEPTHS
            ]
            features = torch.cat([model.layernorm(layer) for layer in layers], dim=1)
        return features.float().cpu().numpy().reshape(rows, columns, -1)


@lru_cache(maxsize=1)
def _load_backbone(name: str) -> Any:
    try:
        import torch
        from transformers import AutoModel
        from transformers.utils import logging
    except ImportError:
        raise ValueError(
            "an `accurate` model of format 1 or 2 needs PyTorch and transformers: run `make env EXTRAS=accurate`, "
            "or `pip install '.[accurate]'` in the checkout"
        ) from None
    logging.disable_progress_bar()
    try:
        model = AutoModel.from_pretrained(str(Path(name).expanduser())).eval()
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"cannot load the backbone '{name}' from a directory or Hugging Face: {cause}") from None
    if not model.config.model_type.startswith("dinov2"):
        raise ValueError(f"the backbone '{name}' is a {model.config.model_type} model, not DINOv2")
    if torch.cuda.is_available():
        return model.cuda()
    return model.bfloat16() if supports_bfloat16() else model


def supports_bfloat16() -> bool:
    """Return whether the CPU has native bfloat16, which halves inference time. Emulating it is much slower."""
    import torch

    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())
