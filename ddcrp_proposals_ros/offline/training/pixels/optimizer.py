"""Muon (Jordan et al. 2024) for the convolutions' weights, and Adam for the other parameters."""

import torch
from torch import Tensor

from .architecture import PixelModule

_ENCODER_RATE_FACTOR = 0.25  # keeps more of the pretrained features
_ADAM_RATE_FACTOR = 1.5
_MOMENTUM, _WEIGHT_DECAY = 0.92, 0.05
_MAX_GRADIENT_NORM = 3.0


class Optimizer:
    """`torch.optim.Muon` takes only matrices, and computes in bfloat16, which most CPUs emulate slowly."""

    def __init__(self, module: PixelModule) -> None:
        self._module = module
        self._matrices: list[tuple[Tensor, Tensor, float]] = []  # a parameter, its momentum and its rate factor
        groups = []
        for name, parameter in module.named_parameters():
            factor = _ENCODER_RATE_FACTOR if name.startswith("stages") else 1.0
            if not parameter.requires_grad:
                continue
            if parameter.ndim == 4 and parameter.shape[1] > 1 and "_head" not in name:
                self._matrices.append((parameter, torch.zeros_like(parameter), factor))
            else:
                groups.append({"params": [parameter], "factor": factor * _ADAM_RATE_FACTOR})
        self._adam = torch.optim.Adam(groups, betas=(0.9, 0.98))

    @torch.no_grad()
    def apply_gradients(self, learning_rate: float) -> None:
        """Update the parameters, and clear their gradients."""
        torch.nn.utils.clip_grad_norm_(self._module.parameters(), _MAX_GRADIENT_NORM)
        for group in self._adam.param_groups:
            group["lr"] = learning_rate * group["factor"]
        self._adam.step()
        for parameter, momentum, factor in self._matrices:
            assert parameter.grad is not None
            update = _orthogonalize_update(
                parameter.grad.lerp(momentum.lerp_(parameter.grad, 1 - _MOMENTUM), _MOMENTUM)
            )
            parameter.mul_(1 - learning_rate * factor * _WEIGHT_DECAY).sub_(update, alpha=learning_rate * factor)
        self._module.zero_grad()


def _orthogonalize_update(update: Tensor) -> Tensor:
    """Bring the singular values near 1 by Newton-Schulz iteration, then scale to the size of an Adam update."""
    matrix = update.flatten(1) / (update.norm() + 1e-7)
    is_tall = len(matrix) > matrix.shape[1]
    matrix = matrix.T if is_tall else matrix
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return (matrix.T if is_tall else matrix).reshape(update.shape) * 0.2 * matrix.shape[1] ** 0.5
