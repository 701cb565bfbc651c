"""The pixel network: a pretrained mobile encoder and a top-down decoder."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
EMBEDDING_SCALES = (0.125,) * 4 + (0.5,) * 12  # the first four channels also have regression targets of their own

_ENCODER_NAME = "mobilenetv4_conv_small.e2400_r224_in1k"
_WIDTHS = (32, 64, 96, 128)  # of the encoder's first four stages and of the decoder, at strides 4, 8, 16 and 32


def build_block(input_width: int, output_width: int, kernel_size: int = 1, groups: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(input_width, output_width, kernel_size, 1, kernel_size // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(output_width), nn.ReLU(inplace=True))


def build_stage(width: int) -> nn.Sequential:
    return nn.Sequential(build_block(width, width, 5, width), build_block(width, width), build_block(width, width, 3))


class PixelModule(nn.Module):
    """The trainable form of the pixel network. `pretrained` downloads the encoder's ImageNet weights."""

    embedding_scales: Tensor

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        encoder: Any = timm.create_model(_ENCODER_NAME, pretrained=pretrained)
        self.stem = nn.Sequential(encoder.conv_stem, encoder.bn1)
        self.stages = encoder.blocks[: len(_WIDTHS)]
        self.laterals = nn.ModuleList(map(build_block, _WIDTHS, _WIDTHS))
        self.context = nn.Conv2d(_WIDTHS[3], _WIDTHS[3], 1)
        self.reductions = nn.ModuleList(map(build_block, _WIDTHS[1:], _WIDTHS[:3]))
        finest = nn.Sequential(build_block(_WIDTHS[0], _WIDTHS[0], 3), build_block(_WIDTHS[0], _WIDTHS[0], 3))
        self.decoders = nn.ModuleList([finest, *map(build_stage, _WIDTHS[1:])])
        self.cell_head = nn.Conv2d(_WIDTHS[0], 4 + len(EMBEDDING_SCALES), 1)
        self.box_head = nn.Conv2d(_WIDTHS[1], 7, 3, padding=1)
        self.register_buffer("embedding_scales", torch.tensor(EMBEDDING_SCALES)[:, None, None], persistent=False)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Run the network.

        Args:
            image: B x 3 x H x W, as (RGB - 128) / 64. H and W are multiples of 32.

        Returns:
            B x 20 x H/4 x W/4: the boundary logits of each cell's four quadrants, then its unscaled embedding.
            B x 7 x H/8 x W/8: four log distances to the sides of the instance's box, then the logits of the box's
            IoU, of the embedding mask's IoU, and of the instance being of an annotated class.
        """
        features, pyramid = self.stem(image), []
        for stage in self.stages:
            features = stage(features)
            pyramid.append(features)
        features = self.laterals[3](pyramid[3])
        outputs = [self.decoders[3](features + self.context(functional.adaptive_avg_pool2d(features, 1)))]
        for level in (2, 1, 0):
            upsampled = functional.interpolate(self.reductions[level](outputs[-1]), scale_factor=2, mode="bilinear")
            outputs.append(self.decoders[level](upsampled + self.laterals[level](pyramid[level])))
        return self.cell_head(outputs[3]), self.box_head(outputs[2])
