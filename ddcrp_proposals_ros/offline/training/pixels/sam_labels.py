"""Label maps from SAM 2.1: objects from box prompts, segments and background from a point grid."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from transformers import Sam2Model

from .architecture import DEVICE
from .label_maps import BACKGROUND, FIRST_SEGMENT, UNLABELLED

_INPUT_SIZE = 1024
_MIN_PREDICTED_IOU, _MIN_STABILITY, _SUPPRESSION_IOU = 0.75, 0.88, 0.7
_MIN_SEGMENT_PIXELS = 40
_MIN_BACKGROUND_FRACTION = 0.04
_IMAGENET_MEAN_AND_STD = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


class SamLabeller:
    """`model_name` is a SAM 2.1 model on Hugging Face or a directory. Raises ValueError if it cannot be loaded."""

    def __init__(self, model_name: str) -> None:
        self.device, self.grid_size = DEVICE, 12 if DEVICE == "cuda" else 6  # the grid's points along each side
        try:
            self.model = Sam2Model.from_pretrained(model_name, dtype=torch.float32).to(DEVICE).eval()
        except (OSError, ValueError) as error:
            raise ValueError(f"cannot load the SAM model '{model_name}': {error}") from None

    @torch.inference_mode()
    def label_image(self, rgb: NDArray, boxes: Sequence[Sequence[float]]) -> NDArray:
        """Return the H x W uint8 label map of H x W x 3 RGB. `boxes` are (x0, y0, x1, y1) in image fractions."""
        labels = np.zeros(rgb.shape[:2], np.uint8)
        with torch.autocast(self.device, torch.bfloat16, enabled=self.device == "cuda"):
            embeddings = self._encode_image(rgb)
            if boxes:
                prompts = torch.tensor([boxes[: FIRST_SEGMENT - 1]], device=self.device) * _INPUT_SIZE
                output = self.model(image_embeddings=embeddings, input_boxes=prompts, multimask_output=False)
                for object_id, mask in enumerate(resize_masks(output.pred_masks[0, :, 0], labels.shape), 1):
                    labels[mask] = object_id
            logits = self._predict_grid_masks(embeddings, labels)
        if len(logits):
            add_segments(labels, resize_masks(suppress_duplicates(logits), labels.shape))
        return labels

    def _encode_image(self, rgb: NDArray) -> list[Tensor]:
        pixels = torch.tensor(rgb, device=self.device).permute(2, 0, 1)[None].float() / 255
        pixels = functional.interpolate(pixels, (_INPUT_SIZE, _INPUT_SIZE), mode="bilinear")
        mean, std = torch.tensor(_IMAGENET_MEAN_AND_STD, device=self.device)[:, :, None, None]
        return self.model.get_image_embeddings((pixels - mean) / std)

    def _predict_grid_masks(self, embeddings: list[Tensor], labels: NDArray) -> Tensor:
        """Return the logits of the confident, stable masks at the unlabelled grid points, by descending score."""
        points = (np.indices((self.grid_size, self.grid_size)).reshape(2, -1).T + 0.5) / self.grid_size
        columns, rows = (points * labels.shape[::-1]).astype(int).T
        points = points[labels[rows, columns] == UNLABELLED]
        if not len(points):
            return torch.empty(0)
        prompts = torch.tensor(points * _INPUT_SIZE, dtype=torch.float32, device=self.device)[None, :, None]
        batches = prompts.split(256 if self.device == "cuda" else 16, 1)
        outputs = [self.model(image_embeddings=embeddings, input_points=batch) for batch in batches]
        logits = torch.cat([output.pred_masks.flatten(0, 2) for output in outputs])
        scores = torch.cat([output.iou_scores.flatten() for output in outputs]).float()
        stability = (logits > 1).sum((1, 2)) / (logits > -1).sum((1, 2)).clamp(min=1)
        is_valid = (scores > _MIN_PREDICTED_IOU) & (stability > _MIN_STABILITY)
        return logits[is_valid][scores[is_valid].argsort(descending=True)]


def suppress_duplicates(logits: Tensor) -> Tensor:
    """Drop each mask that overlaps an earlier one, as one matrix product on the device."""
    masks = (logits[:, ::2, ::2] > 0).flatten(1).float()
    intersections = masks @ masks.T
    areas = intersections.diag()
    iou = intersections / (areas[:, None] + areas - intersections + 1e-6)
    return logits[iou.triu(1).amax(0) < _SUPPRESSION_IOU]


def resize_masks(logits: Tensor, shape: tuple[int, ...]) -> NDArray:
    """Return N x H x W bool masks, by descending area."""
    masks = functional.interpolate(logits[None].float(), shape, mode="bilinear")[0] > 0
    return masks[masks.sum((1, 2)).argsort(descending=True)].cpu().numpy()


def add_segments(labels: NDArray, masks: NDArray) -> None:
    """Objects cover segments, and segments cover background. A part of an earlier segment is dropped."""
    is_background, segment_id = np.zeros(labels.shape, bool), FIRST_SEGMENT
    for mask in masks:
        is_free = mask & (labels == UNLABELLED)
        area = np.count_nonzero(mask)
        if np.count_nonzero(is_free) < max(0.5 * area, _MIN_SEGMENT_PIXELS):
            continue
        touches_border = mask[:3].any() or mask[-3:].any() or mask[:, :3].any() or mask[:, -3:].any()
        if touches_border and area > _MIN_BACKGROUND_FRACTION * mask.size:
            is_background |= is_free
        elif segment_id < BACKGROUND:
            labels[is_free] = segment_id
            segment_id += 1
    labels[is_background & (labels == UNLABELLED)] = BACKGROUND
