"""Augmentation of batches for the pixel network."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....core.arrays import Array
from .label_maps import FIRST_SEGMENT, UNLABELLED

CANVAS_SIZE = 512
CROP_SHAPE = (288, 352)
PASTED_ID_OFFSET = 256
_PASTE_PROBABILITY = 0.35
_ANY_ROLL_PROBABILITY = 0.08  # wrist cameras take every angle


def sample_uniform(batch: Tensor, low: float, high: float, *shape: int) -> Tensor:
    return torch.rand(len(batch), *shape, device=batch.device) * (high - low) + low


def sample_bernoulli(batch: Tensor, probability: float, *shape: int) -> Tensor:
    return sample_uniform(batch, 0, 1, *shape) < probability


def crop_batch(canvases: Tensor, sizes: Tensor) -> tuple[Tensor, Tensor]:
    """Apply a random zoom, rotation, aspect ratio and flip, then paste objects from the neighbouring sample.

    Args:
        canvases: B x 4 x CANVAS_SIZE x CANVAS_SIZE uint8: RGB and the label map.
        sizes: B x 2: the width and height that each image fills.

    Returns:
        B x 3 x H x W RGB from 0 to 255, and B x 1 x H x W instance ids.
    """
    zoom = sample_uniform(sizes, -0.55, 0.45, 1).exp()
    angle = sample_uniform(sizes, -0.4, 0.4) * sample_bernoulli(sizes, 0.35)
    angle += sample_uniform(sizes, -math.pi, math.pi) * sample_bernoulli(sizes, _ANY_ROLL_PROBABILITY)
    half_extent = sample_uniform(sizes, -0.12, 0.12, 2).exp() / 2 / zoom
    half_extent = torch.stack([half_extent[:, 0] * CROP_SHAPE[1], half_extent[:, 1] * CROP_SHAPE[0]], 1)
    centre = sizes / 2 + sample_uniform(sizes, -1, 1, 2) * ((sizes / 2 - half_extent).abs() + 4)
    half_extent[:, 0] *= 1 - 2 * sample_bernoulli(sizes, 0.5).float()
    rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    matrix = torch.cat([rotation * half_extent[:, None], centre[..., None] - CANVAS_SIZE / 2], 2) * 2 / CANVAS_SIZE
    # Not `affine_grid`: its matrix product runs in TF32, which displaces pixels.
    rows, columns = ((torch.arange(side, device=sizes.device) * 2 + 1) / side - 1 for side in CROP_SHAPE)
    x_axis, y_axis, origin = matrix[:, None, None].unbind(4)
    grid = x_axis * columns[:, None] + y_axis * rows[:, None, None] + origin
    rgb = functional.grid_sample(canvases[:, :3].float(), grid, align_corners=False)
    labels = functional.grid_sample(canvases[:, 3:].float(), grid, "nearest", align_corners=False).long()

    is_pasted_id = sample_bernoulli(sizes, 0.4, 256) & sample_bernoulli(sizes, _PASTE_PROBABILITY, 1)
    is_pasted_id[:, UNLABELLED], is_pasted_id[:, FIRST_SEGMENT:] = False, False
    source_labels = labels.roll(1, 0)
    is_pasted = is_pasted_id.gather(1, source_labels.flatten(1)).view_as(labels)
    rgb = torch.lerp(rgb, rgb.roll(1, 0), functional.avg_pool2d(is_pasted.float(), 3, 1, 1))
    return rgb, torch.where(is_pasted, source_labels + PASTED_ID_OFFSET, labels)


def jitter_colours(rgb: Array, rng: np.random.Generator) -> Array:
    """Vary saturation, white balance, exposure, focus, motion blur, gamma and noise of H x W x 3 float32 RGB."""
    saturation, gains = rng.uniform(0.5, 1.5), np.exp(rng.uniform(-0.1, 0.1, 3) + rng.uniform(-0.4, 0.25))
    matrix = np.diag(gains) @ (saturation * np.eye(3) + (1 - saturation) / 3)
    rgb = cv2.transform(rgb, matrix[::-1].copy() if rng.random() < 0.12 else matrix).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.3:
        sharpness = rng.uniform(0, 1.9)  # below 1 blurs, above 1 sharpens
        rgb = cv2.addWeighted(rgb, sharpness, cv2.blur(rgb, (3, 3)), 1 - sharpness, 0)
    elif rng.random() < 0.11:
        rgb = cv2.blur(rgb, (5, 1) if rng.random() < 0.5 else (1, 5))
    rgb = cv2.LUT(rgb, (255 * np.linspace(0, 1, 256) ** np.exp(rng.uniform(-0.3, 0.3))).astype(np.float32))
    return rgb + rng.uniform(0, 8) * rng.standard_normal(rgb.shape, np.float32) if rng.random() < 0.3 else rgb
