"""The affine grid in PyTorch: N x 12 x rows x columns, holding three gains and an offset for each output colour."""

from __future__ import annotations

from typing import NamedTuple

from torch import Tensor

from ..kernels.constants import LEAST_SPREAD, STANDARD_MEAN, STANDARD_SPREAD


class Standardised(NamedTuple):
    picture: Tensor
    mean: Tensor
    spread: Tensor


def standardise(picture: Tensor) -> Standardised:
    """Bring each colour to a common mean and spread, which removes most of a cast and of haze."""
    mean = picture.mean((2, 3), keepdim=True)
    spread = ((picture - mean).square().mean((2, 3), keepdim=True) + LEAST_SPREAD**2).sqrt()
    return Standardised((picture - mean) / spread * STANDARD_SPREAD + STANDARD_MEAN, mean, spread)


def apply_grid(picture: Tensor, grid: Tensor) -> Tensor:
    """`grid` has the picture's size. The result is not held to 0..1."""
    red, green, blue, offset = grid.unflatten(1, (3, 4)).unbind(2)
    return red * picture[:, :1] + green * picture[:, 1:2] + blue * picture[:, 2:] + offset
