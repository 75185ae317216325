"""RECAD: a Retinex network in five stages.

Its authors published no code. This is a reconstruction from the article, with the widths that it leaves open chosen
to meet its 0.42 M parameters and 19.3 G multiply-adds.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..kernels.constants import LEAST_TONE, TONE_EPSILON
from .grid import standardise


def _conv(inputs: int, outputs: int, *, bias: bool = True, padding: str = "zeros") -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias, padding_mode=padding)  # type: ignore[arg-type]


class ChannelAttention(nn.Module):
    """ECA: each channel is scaled by a gate that sees its own whole-image mean and its two neighbours'."""

    def __init__(self) -> None:
        super().__init__()
        self.gate = nn.Conv1d(1, 1, 3, padding=1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return features * self.gate(features.mean((2, 3))[:, None]).sigmoid()[:, 0, :, None, None]


def _attention(eca: bool) -> nn.Module:
    return ChannelAttention() if eca else nn.Identity()


def _normalised(width: int, *, bias: bool) -> nn.Module:
    return nn.Sequential(_conv(width, width, bias=bias), nn.BatchNorm2d(width))


def _double(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(_conv(inputs, outputs // 2), nn.LeakyReLU(), _conv(outputs // 2, outputs), nn.LeakyReLU())


class Residual(nn.Module):
    def __init__(self, width: int, eca: bool) -> None:
        super().__init__()
        self.first, self.second = _normalised(width, bias=True), _normalised(width, bias=True)
        self.attention = _attention(eca)

    def forward(self, features: Tensor) -> Tensor:
        change = self.attention(self.second(functional.leaky_relu(self.first(features))))
        return functional.leaky_relu(features + change)


class Decomposition(nn.Module):
    def __init__(self, inputs: int, eca: bool) -> None:
        super().__init__()
        self.stem = nn.Conv2d(inputs, 32, 1)
        self.convs = nn.ModuleList(_conv(32, 32, padding="replicate") for _ in range(3))
        self.attentions = nn.ModuleList(_attention(eca) for _ in range(3))
        self.residual = Residual(32, eca)
        self.reflectance, self.illumination = (_conv(32, outputs, padding="replicate") for outputs in (3, 1))

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        features = self.stem(inputs)
        for index in range(2):
            features = self.attentions[index](self.convs[index](features).relu())
        features = self.convs[2](self.attentions[2](self.residual(features))).relu()
        return self.reflectance(features), self.illumination(features)


class DarkAreas(nn.Module):
    """A weight for each pixel, from the illumination at two scales."""

    def __init__(self) -> None:
        super().__init__()
        self.fine, self.coarse, self.merge = _conv(1, 1), nn.Conv2d(1, 1, 5, 2, 2), nn.Conv2d(3, 1, 1)

    def forward(self, illumination: Tensor) -> Tensor:
        fine, coarse = (functional.silu(branch(illumination).relu()) for branch in (self.fine, self.coarse))
        coarse = functional.interpolate(coarse, scale_factor=2, mode="bilinear")
        return self.merge(torch.cat([illumination, fine, coarse], 1)).sigmoid()


class ToneUnit(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(1))
        self.local = nn.Sequential(_conv(1, 1, bias=False), nn.LeakyReLU(), _conv(1, 1, bias=False), nn.LeakyReLU())

    def forward(self, light: Tensor) -> Tensor:
        toned = (1 + self.scale * light).clamp(min=LEAST_TONE).log() + self.local(light)
        return functional.layer_norm(toned, toned.shape[1:], eps=TONE_EPSILON).sigmoid()


class LightEnhancer(nn.Module):
    """A U-Net with one pooling level. The paper's last LeakyReLU follows a sigmoid, where it does nothing."""

    def __init__(self, eca: bool) -> None:
        super().__init__()
        self.encoder = nn.Sequential(_double(4, 32), Residual(32, eca), _attention(eca))
        self.bottom = nn.Sequential(_conv(32, 32), nn.LeakyReLU(), _double(32, 64), _attention(eca))
        self.up = nn.ConvTranspose2d(64, 32, 2, 2)
        self.decoder = nn.Sequential(_double(64, 32), nn.Conv2d(32, 1, 1))
        self.tone = ToneUnit()

    def forward(self, inputs: Tensor) -> Tensor:
        skip = self.encoder(inputs)
        deep = self.up(self.bottom(functional.max_pool2d(skip, 2)))
        return self.tone(self.decoder(torch.cat([deep, skip], 1)))


def _refinement(eca: bool) -> nn.Module:
    halves = (
        nn.Sequential(_conv(inputs, 24), nn.LeakyReLU(), _attention(eca), Residual(24, eca)) for inputs in (1, 24)
    )
    return nn.Sequential(*halves, _conv(24, 1))


class Denoiser(nn.Module):
    def __init__(self, eca: bool) -> None:
        super().__init__()
        self.head, self.tail = _conv(3, 64, bias=False), _conv(64, 3, bias=False)
        self.units = nn.ModuleList(_normalised(64, bias=False) for _ in range(3))
        self.residuals = nn.ModuleList(Residual(64, eca) for _ in range(2))

    def forward(self, picture: Tensor) -> Tensor:
        features = self.residuals[0](self.units[0](self.head(picture).relu()).relu())
        features = self.residuals[1](self.units[2](self.units[1](features).relu()).relu())
        return picture - self.tail(features)


class RECAD(nn.Module):
    """Pictures are N x 3 x H x W in 0..1. The first four switches are the paper's ablations.

    With `standardised`, which is ours, the network also sees the picture with each colour brought to a common mean
    and spread, and builds its result on that one.
    """

    def __init__(
        self,
        *,
        eca: bool = True,
        dark_areas: bool = True,
        refinement: bool = True,
        denoising: bool = True,
        standardised: bool = False,
    ) -> None:
        super().__init__()
        self.standardised = standardised
        self.decomposition = Decomposition(7 if standardised else 4, eca)
        self.dark_areas = DarkAreas() if dark_areas else None
        self.enhancer = LightEnhancer(eca)
        self.refinement = _refinement(eca) if refinement else nn.Identity()
        self.denoiser = Denoiser(eca) if denoising else nn.Identity()

    def forward(self, picture: Tensor) -> Tensor:
        height, width = picture.shape[2:]
        base = functional.pad(picture, (0, width % 2, 0, height % 2), "replicate")
        inputs = [base.amax(1, keepdim=True), base]
        if self.standardised:
            base = standardise(base).picture
            inputs.append(base)
        reflectance, illumination = self.decomposition(torch.cat(inputs, 1))
        if self.dark_areas is not None:
            illumination = illumination * self.dark_areas(illumination)
        light = self.refinement(self.enhancer(torch.cat([reflectance, illumination], 1)))
        return self.denoiser(reflectance * light + base)[..., :height, :width]
