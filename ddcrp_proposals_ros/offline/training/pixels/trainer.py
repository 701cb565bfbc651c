"""The pixel network's training loop."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel

from ....core.arrays import Array
from ....core.learned.pixel_network import resize_for_network
from .architecture import DEVICE, PixelModule
from .augmentation import CANVAS_SIZE, crop_batch, jitter_colours
from .export import export_network, import_network
from .images import TrainingImage
from .losses import build_cell_targets, compute_losses
from .optimizer import Optimizer

_FINE_TUNING_RATE, _FULL_RATE = 5e-4, 2.5e-3
_BATCH_SIZE = 8
_WARM_UP_STEPS, _DECAY_FRACTION = 40, 0.75  # the learning rate decays linearly over this final fraction of the steps
_MIN_AVERAGING_WEIGHT = 0.0075
_CALIBRATION_IMAGE_COUNT, _CALIBRATION_PIXELS = 60, 512 * 384


def train_network(
    images: Sequence[TrainingImage], initial_graph: bytes | None, step_count: int, on_step: Callable[[], None]
) -> bytes:
    """Train the network, on a GPU if there is one, and return its ONNX graph.

    Args:
        images: The training set.
        initial_graph: The network to fine-tune. None starts from the encoder's ImageNet weights.
        step_count: The number of batches.
        on_step: Called after each.

    Raises:
        ValueError: No image has an object.
    """
    if not any(image.count_objects() for image in images):
        raise ValueError("the frames contain no labelled objects to train on")
    torch.manual_seed(0)
    rng, probabilities = np.random.default_rng(0), compute_sampling_probabilities(images)
    module = import_network(initial_graph) if initial_graph else PixelModule(pretrained=True)
    module = module.train().to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for layers in (module.stem, *module.stages[:2]):  # their gradients would take a third of the time
        layers.requires_grad_(False).eval()
    optimizer, average = Optimizer(module), AveragedModel(module, avg_fn=_update_average, use_buffers=True)
    peak_rate = _FINE_TUNING_RATE if initial_graph else _FULL_RATE
    for step in range(step_count):
        batch = [images[index] for index in rng.choice(len(images), _BATCH_SIZE, p=probabilities)]
        inputs, labels = _augment_batch(batch, rng)
        cells, boxes = module(inputs)
        has_classes = torch.tensor([image.has_classes for image in batch], device=DEVICE)
        losses = compute_losses(cells, boxes, module.embedding_scales, labels, build_cell_targets(labels), has_classes)
        torch.stack(list(losses.values())).sum().backward()
        decay = (1 - step / step_count) / _DECAY_FRACTION
        optimizer.apply_gradients(peak_rate * min((step + 1) / min(_WARM_UP_STEPS, step_count / 10), 1, decay))
        average.update_parameters(module)
        on_step()
    indices = rng.choice(len(images), min(_CALIBRATION_IMAGE_COUNT, len(images)), replace=False, p=probabilities)
    calibration_images = [resize_for_network(images[index].pixels[..., :3], _CALIBRATION_PIXELS) for index in indices]
    return export_network(average.module, calibration_images)  # type: ignore[arg-type]


def compute_sampling_probabilities(images: Sequence[TrainingImage]) -> Array:
    """A source's share grows as the square root of its size. Within it, images with more objects are more likely."""
    weights = np.array([0.4 + 0.5 * min(image.count_objects(), 16) ** 0.5 for image in images])
    sources = np.array([image.source for image in images])
    for source, image_count in Counter(sources).items():
        weights[sources == source] *= image_count**0.5 / weights[sources == source].sum()
    return weights / weights.sum()


def _update_average(average: Tensor, value: Tensor, count: Tensor | int) -> Tensor:
    """A moving average that spans at most a quarter of the steps so far."""
    return average + (value - average) * max(_MIN_AVERAGING_WEIGHT, 4 / (int(count) + 4))


def _augment_batch(batch: Sequence[TrainingImage], rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Return the network's input, and B x 1 x H x W instance ids."""
    canvases = np.zeros((len(batch), 4, CANVAS_SIZE, CANVAS_SIZE), np.uint8)
    sizes = [image.pixels.shape[1::-1] for image in batch]
    for canvas, image, (width, height) in zip(canvases, batch, sizes):
        canvas[:, :height, :width] = image.pixels.transpose(2, 0, 1)
    crops, labels = crop_batch(torch.from_numpy(canvases), torch.tensor(sizes, dtype=torch.float32))
    rgb = np.stack([jitter_colours(crop, rng) for crop in crops.permute(0, 2, 3, 1).contiguous().numpy()])
    return ((torch.from_numpy(rgb) - 128) / 64).permute(0, 3, 1, 2).to(DEVICE), labels.to(DEVICE)
