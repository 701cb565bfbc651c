"""The pixel network's training targets and losses."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.functional import binary_cross_entropy_with_logits as binary_cross_entropy

from .augmentation import PASTED_ID_OFFSET
from .label_maps import BACKGROUND, FIRST_SEGMENT, UNLABELLED

_STRIDE = 4
_ANCHOR_COUNT = 28
_SEGMENT_WEIGHT = 0.4  # relative to an object


class CellTargets(NamedTuple):
    """Targets at one pixel of each of the N cells, in units of cells. The pixel varies from sample to sample, which
    trains the bilinearly interpolated outputs to locate outlines inside a cell."""

    offsets: Tensor  # B x 2: from the cell's centre to that pixel
    ids: Tensor  # B x N
    coordinates: Tensor  # B x 2 x N
    sides: Tensor  # B x N: the square root of the instance's area
    centroids: Tensor  # B x 2 x N
    corners: Tensor  # B x 4 x N
    weights: Tensor  # B x N
    anchors: Tensor  # B x _ANCHOR_COUNT cell indices, about uniform over instances


def get_instance_weights(labels: Tensor) -> Tensor:
    """Return 1 on objects, `_SEGMENT_WEIGHT` on segments and 0 elsewhere."""
    is_segment = (labels >= FIRST_SEGMENT) & (labels < BACKGROUND)
    return ((labels != UNLABELLED) & (labels != BACKGROUND)) * (1 - (1 - _SEGMENT_WEIGHT) * is_segment)


def build_cell_targets(labels: Tensor) -> CellTargets:
    """Measure the instances of B x 1 x H x W label maps."""
    batch_size, device = len(labels), labels.device
    height, width = labels.shape[2] // _STRIDE, labels.shape[3] // _STRIDE
    pixel = torch.randint(_STRIDE, (batch_size, 2), device=device)
    cells = labels.view(batch_size, height, _STRIDE, width, _STRIDE)
    ids = cells[torch.arange(batch_size, device=device), :, pixel[:, 1], :, pixel[:, 0]].flatten(1)
    axes = torch.arange(width, device=device), torch.arange(height, device=device)
    coordinates = torch.stack(torch.meshgrid(*axes, indexing="xy")).flatten(1).float().repeat(batch_size, 1, 1)
    index = ids[:, None].expand(-1, 2, -1)

    def reduce_by_instance(values: Tensor, reduction: str) -> Tensor:
        table = values.new_zeros(batch_size, 2, 2 * PASTED_ID_OFFSET)
        return table.scatter_reduce(2, index, values, reduction, include_self=False).gather(2, index)

    areas = reduce_by_instance(torch.ones_like(coordinates), "sum")
    sides, centroids = areas[:, 0].sqrt(), reduce_by_instance(coordinates, "sum") / areas
    corners = [reduce_by_instance(coordinates, "amin") - 0.5, reduce_by_instance(coordinates, "amax") + 0.5]
    weights = get_instance_weights(ids) * (8 / sides).clamp(max=2) ** 1.3  # recall counts objects, not pixels
    anchors = torch.multinomial(weights / sides.sqrt() + 1e-9, _ANCHOR_COUNT, replacement=True)
    offsets = (pixel + 0.5) / _STRIDE - 0.5
    return CellTargets(offsets, ids, coordinates, sides, centroids, torch.cat(corners, 1), weights, anchors)


def interpolate_at_offsets(values: Tensor, offsets: Tensor) -> Tensor:
    """Sample B x C x H x W bilinearly at B x 2 offsets (x, y) of less than a cell. Returns B x C x (H W)."""
    padded = functional.pad(values, (1, 1, 1, 1), mode="replicate")
    x, y = offsets[:, :, None, None, None].unbind(1)
    rows = (-y).relu() * padded[:, :, :-2] + (1 - y.abs()) * padded[:, :, 1:-1] + y.relu() * padded[:, :, 2:]
    return ((-x).relu() * rows[..., :-2] + (1 - x.abs()) * rows[..., 1:-1] + x.relu() * rows[..., 2:]).flatten(2)


def compute_boundary_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Boundaries are supervised on and around instances and inside background, never inside unlabelled areas."""
    ids = labels.float()
    is_boundary = functional.max_pool2d(ids, 3, 1, 1) != -functional.max_pool2d(-ids, 3, 1, 1)
    near_instance = functional.max_pool2d(get_instance_weights(labels), 3, 1, 1)
    target = functional.avg_pool2d((is_boundary & (near_instance > 0)).float(), 2)
    weights = functional.avg_pool2d(torch.maximum(near_instance, 0.3 * (labels == BACKGROUND)), 2)
    return binary_cross_entropy(logits, target, weights * (1 + 2 * target))


def compute_mask_losses(embeddings: Tensor, quality_logits: Tensor, targets: CellTargets) -> dict[str, Tensor]:
    """Each anchor cell defines a mask, with logit `4 - 6 * distance` between embeddings (B x C x N)."""
    anchors = targets.anchors

    def take_anchors(values: Tensor) -> Tensor:
        return values.gather(2, anchors[:, None].expand(-1, values.shape[1], -1)).mT

    anchor_ids, anchor_embeddings = targets.ids.gather(1, anchors), take_anchors(embeddings)
    anchor_weights = (get_instance_weights(anchor_ids) > 0).float()
    squared_norms = anchor_embeddings.square().sum(2, keepdim=True) + embeddings.square().sum(1, keepdim=True)
    logits = 4 - 6 * ((squared_norms - 2 * anchor_embeddings @ embeddings).clamp(min=0) + 0.0025).sqrt()
    expected = (anchor_ids[..., None] == targets.ids[:, None]).float()

    squared_distances = (take_anchors(targets.coordinates)[..., None] - targets.coordinates[:, None]).square().sum(2)
    radii = (0.6 * targets.sides.gather(1, anchors) + 2)[..., None]
    proximity = 1 / (1 + squared_distances / radii**2) ** 2
    pair_errors = (binary_cross_entropy(logits, expected, reduction="none") * proximity).sum(2) / proximity.sum(2)
    probabilities = logits.sigmoid()
    dice = 2 * (probabilities * expected).sum(2) / (probabilities.square() + expected).sum(2)
    iou = ((logits > 0) * expected).sum(2) / torch.maximum((logits > 0).float(), expected).sum(2)
    quality_errors = binary_cross_entropy(quality_logits.gather(1, anchors), iou, reduction="none")
    return {
        "pairs": 3 * (pair_errors * anchor_weights).mean(),
        "dice": 1.5 * ((1 - dice) * anchor_weights).mean(),
        "mask_quality": 0.3 * (quality_errors * anchor_weights).mean(),
    }


def compute_box_losses(boxes: Tensor, targets: CellTargets) -> dict[str, Tensor]:
    """Generalised IoU of each cell's box (B x 7 x N), and the cross-entropy of its predicted IoU."""
    predicted = (boxes[:, :4] + 2).clamp(max=6).exp()
    expected = (targets.corners - targets.coordinates.repeat(1, 2, 1)).abs()

    def compute_area(distances: Tensor) -> Tensor:
        return (distances[:, 0] + distances[:, 2]) * (distances[:, 1] + distances[:, 3])

    intersection = compute_area(torch.minimum(predicted, expected))
    hull = compute_area(torch.maximum(predicted, expected))
    union = compute_area(predicted) + compute_area(expected) - intersection
    iou, weights = intersection / union, targets.weights / (targets.weights.sum() + 1)
    return {
        "boxes": ((1 - iou + (hull - union) / hull) * weights).sum(),
        "box_quality": 0.3 * binary_cross_entropy(boxes[:, 4], iou.detach(), weights, reduction="sum"),
    }


def compute_losses(
    cells: Tensor, boxes: Tensor, embedding_scales: Tensor, labels: Tensor, targets: CellTargets, has_classes: Tensor
) -> dict[str, Tensor]:
    """Return the weighted losses of the outputs of `PixelModule`.

    `has_classes` (B bool) marks the images whose objects are all instances of a fixed list of classes, and no others.
    """
    cells = cells.float().contiguous()
    unscaled = interpolate_at_offsets(cells[:, 4:], targets.offsets)
    boxes = functional.interpolate(boxes.float().contiguous(), scale_factor=2, mode="bilinear")
    boxes = interpolate_at_offsets(boxes, targets.offsets)

    is_object = (get_instance_weights(targets.ids) == 1).float()
    object_weights = is_object * targets.weights.clamp(min=0.5)
    objectness_weights = object_weights + 0.5 * (targets.ids == BACKGROUND)
    class_weights = (targets.weights / get_instance_weights(targets.ids).clamp(min=_SEGMENT_WEIGHT)).clamp(min=0.25)
    class_weights = class_weights * has_classes[:, None] * (targets.ids < PASTED_ID_OFFSET)
    sides = targets.sides[:, None]
    placement = torch.cat([2 * (targets.centroids - targets.coordinates) / sides, sides.log() - 2], 1)
    placement_errors = functional.smooth_l1_loss(unscaled[:, 1:4], placement, reduction="none", beta=0.2).sum(1)
    return {
        "boundaries": 3 * compute_boundary_loss(functional.pixel_shuffle(cells[:, :4], 2), labels),
        "objectness": 1.5 * binary_cross_entropy(unscaled[:, 0], is_object, objectness_weights),
        "annotated": 2 * binary_cross_entropy(boxes[:, 6], is_object, class_weights),
        "placement": 0.15 * (placement_errors * targets.weights).sum() / (targets.weights.sum() + 1),
        **compute_mask_losses(unscaled * embedding_scales[..., 0], boxes[:, 5], targets),
        **compute_box_losses(boxes, targets),
    }
