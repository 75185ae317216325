"""RECAD-lite: small networks that each see a thumbnail and its statistics, and predict the affine grid directly."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..kernels.constants import (
    LARGEST_GAIN,
    LITE_INPUT_SCALE,
    LITE_MATRIX_SCALE,
    LITE_OFFSET_SCALE,
    LITE_STEM,
    LITE_SUMMARY,
    LITE_WIDTH,
    STANDARD_MEAN,
    STANDARD_SPREAD,
)
from .grid import standardise

_DROPOUT = 0.2


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, 1, padding_mode="replicate")


class Member(nn.Module):
    """Untrained, it only standardises each colour. What it learns is the departure from that."""

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.down = _conv(6, LITE_STEM, 2), _conv(LITE_STEM, LITE_WIDTH, 2)
        self.local, self.mix = _conv(LITE_WIDTH, LITE_WIDTH), _conv(LITE_WIDTH, LITE_WIDTH)
        self.summary = nn.Conv2d(6 + 2 * (LITE_STEM + LITE_WIDTH), LITE_SUMMARY, 1)
        self.deeper = nn.Conv2d(LITE_SUMMARY, LITE_SUMMARY, 1)
        self.steer = nn.Conv2d(LITE_SUMMARY, LITE_WIDTH, 1)
        self.everywhere, self.here = nn.Conv2d(LITE_SUMMARY, 12, 1), nn.Conv2d(LITE_WIDTH, 12, 1)
        for tensor in (*self.everywhere.parameters(), *self.here.parameters()):
            nn.init.zeros_(tensor)

    def forward(self, thumbnail: Tensor) -> Tensor:
        """The grid, with a cell for each 4x4 of the thumbnail's."""
        standard, mean, spread = standardise(thumbnail)
        stem = self.stem((torch.cat([thumbnail, standard], 1) - STANDARD_MEAN) * LITE_INPUT_SCALE).relu()
        down = self.down(stem).relu()
        local = self.local(down).relu()
        statistics = torch.cat([mean - STANDARD_MEAN, spread], 1) * LITE_INPUT_SCALE
        pooled = [pool((2, 3), keepdim=True) for pool in (stem.mean, stem.amax, local.mean, local.amax)]
        summary = self.summary(torch.cat([statistics, *pooled], 1)).relu()
        summary = summary + self.deeper(functional.dropout(summary, _DROPOUT, self.training)).relu()
        mixed = self.mix((down + local + self.steer(summary)).relu()).relu()
        changes = (self.here(mixed) + self.everywhere(summary)).float().unflatten(1, (3, 4))

        identity = torch.eye(3, device=thumbnail.device)[..., None, None]
        gains = (identity + changes[:, :, :3] * LITE_MATRIX_SCALE) * (STANDARD_SPREAD / spread)[:, None]
        gains = gains * LARGEST_GAIN / gains.square().sum(2, keepdim=True).clamp(min=LARGEST_GAIN**2).sqrt()
        offsets = STANDARD_MEAN + changes[:, :, 3] * LITE_OFFSET_SCALE - (gains * mean[:, None]).sum(2)
        return torch.cat([gains, offsets[:, :, None]], 2).flatten(1, 2)


class RECADLite(nn.ModuleList):
    """The mean of its members' grids. Each is trained on its own loss, so their errors partly cancel."""

    def __init__(self, members: int) -> None:
        super().__init__(Member() for _ in range(members))

    def forward(self, thumbnail: Tensor) -> Tensor:
        return torch.stack([member(thumbnail) for member in self]).mean(0)
