"""RECAD's loss, and the pixel and structure losses that let a short run converge. Pictures are N x 3 x H x W."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from .perceptual import PerceptualLoss
from .recipe import WaterRecipe

_RGB_TO_XYZ = ((0.4340, 0.3762, 0.1898), (0.2127, 0.7152, 0.0721), (0.0178, 0.1095, 0.8727))
"""Each row is divided by its value for white."""
_BLEND_BOUNDS = (0.25, 0.75)
_WINDOW = 4
_SMALL_ERROR = 3e-4


def pixel_loss(enhanced: Tensor, reference: Tensor) -> Tensor:
    """The logarithm of each picture's squared error, as in PSNR, so that a few odd references do not rule the batch."""
    return ((enhanced - reference).square().mean((1, 2, 3)) / _SMALL_ERROR).log1p().mean() / 30


def structure_loss(enhanced: Tensor, reference: Tensor) -> Tensor:
    """One minus the contrast and structure part of SSIM, in blocks."""

    def variance(values: Tensor) -> Tensor:
        return functional.avg_pool2d(values.square(), _WINDOW) - functional.avg_pool2d(values, _WINDOW).square()

    return (variance(enhanced - reference) / (variance(enhanced) + variance(reference) + 0.03**2)).mean()


def to_lab(rgb: Tensor) -> Tensor:
    """CIE L*a*b* of sRGB, divided by 100."""
    linear = torch.where(rgb > 0.04045, ((rgb.clamp(min=0.04) + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = torch.einsum("oc,nchw->nohw", rgb.new_tensor(_RGB_TO_XYZ), linear)
    x, y, z = torch.where(xyz > 0.008856, xyz.clamp(min=0.008) ** (1 / 3), 7.787 * xyz + 16 / 116).unbind(1)
    return torch.stack([1.16 * y - 0.16, 5 * (x - y), 2 * (y - z)], 1)


def colour_loss(enhanced: Tensor, reference: Tensor) -> Tensor:
    return (to_lab(enhanced) - to_lab(reference)).abs().mean()


def contrast_loss(enhanced: Tensor, reference: Tensor) -> Tensor:
    """One minus the correlation between the two pictures' Laplacians."""
    planes = (picture.mean(1) for picture in (enhanced, reference))
    ours, theirs = ((one.diff(2, dim=1)[:, :, 1:-1] + one.diff(2, dim=2)[:, 1:-1]).flatten(1) for one in planes)
    return 1 - functional.cosine_similarity(ours, theirs, eps=0.3).mean()


class WaterLoss(nn.Module):
    def __init__(self, recipe: WaterRecipe, device: torch.device) -> None:
        super().__init__()
        self._weights = recipe.loss
        self._perceptual = None if recipe.perceptual == "none" else PerceptualLoss(recipe.perceptual, device)
        self.blend = nn.Parameter(torch.zeros(()))

    @property
    def perceptual_share(self) -> Tensor:
        """It is learned, from one half. Unbounded, it would run to whichever term is smaller."""
        least, most = _BLEND_BOUNDS
        return least + (most - least) * self.blend.sigmoid()

    def forward(self, enhanced: Tensor, reference: Tensor) -> Tensor:
        # Clipped as the runtime clips, but a pixel that should come back keeps its gradient.
        enhanced = enhanced + (enhanced.clamp(0, 1) - enhanced).detach()
        total = self._weights.pixel * pixel_loss(enhanced, reference)
        total = total + self._weights.structure * structure_loss(enhanced, reference)
        if not self._weights.paper:
            return total
        paper = (colour_loss(enhanced, reference) + contrast_loss(enhanced, reference)) / 2
        if self._perceptual is not None:
            paper = torch.lerp(paper, self._perceptual(enhanced, reference), self.perceptual_share)
        return total + self._weights.paper * paper
