"""U3LIE: seven depthwise-separable layers that predict a curve map, and the curve that the map steers."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

CURVE_STEPS = 8


class SeparableConv(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs)
        self.pointwise = nn.Conv2d(inputs, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.pointwise(self.depthwise(features))


class U3LIE(nn.Module):
    """Pictures are N x 3 x H x W in 0..1. At `width` 32 this is the layout of Zero-DCE++."""

    def __init__(self, width: int = 8) -> None:
        super().__init__()
        channels = [(3, width)] + [(width, width)] * 3 + [(2 * width, width)] * 2 + [(2 * width, 3)]
        self.layers = nn.ModuleList(SeparableConv(inputs, outputs) for inputs, outputs in channels)

    def estimate(self, picture: Tensor) -> Tensor:
        """The curve map in -1..1, at the picture's size. Negative values brighten."""
        first = self.layers[0](picture).relu()
        second = self.layers[1](first).relu()
        third = self.layers[2](second).relu()
        features = self.layers[3](third).relu()
        features = self.layers[4](torch.cat([third, features], 1)).relu()
        features = self.layers[5](torch.cat([second, features], 1)).relu()
        return self.layers[6](torch.cat([first, features], 1)).tanh()

    def forward(self, picture: Tensor, cell: int = 1, strength: float = 1.0) -> Tensor:
        """Enhance with the map estimated on cells of `cell` pixels. A cell of 1 is the published method."""
        curve_map = self.estimate(shrink(picture, cell)) * strength
        return apply_curve(picture, enlarge(curve_map, cell, picture))


def shrink(picture: Tensor, cell: int) -> Tensor:
    """The mean of each cell; those at the right and bottom edges may be partial."""
    return picture if cell == 1 else functional.avg_pool2d(picture, cell, ceil_mode=True)


def enlarge(curve_map: Tensor, cell: int, picture: Tensor) -> Tensor:
    """Bilinear between cell centres, out to the size of `picture`."""
    if cell == 1:
        return curve_map
    enlarged = functional.interpolate(curve_map, scale_factor=cell, mode="bilinear")
    return enlarged[..., : picture.shape[-2], : picture.shape[-1]]


def apply_curve(picture: Tensor, curve_map: Tensor) -> Tensor:
    for _ in range(CURVE_STEPS):
        picture = picture + curve_map * (picture * picture - picture)
    return picture
