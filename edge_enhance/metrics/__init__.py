"""Measures of picture quality and of efficiency. Pictures are H x W x 3 arrays of 8-bit RGB."""

from .character import noise
from .edge_index import Cost, Factors, eei, efficiency, factors
from .fidelity import psnr, ssim
from .naturalness import brisque, niqe
from .night import clipped_share, lit_detail, luma
from .temporal import flicker
from .underwater import uiqm

__all__ = [
    "Cost",
    "Factors",
    "brisque",
    "clipped_share",
    "eei",
    "efficiency",
    "factors",
    "flicker",
    "lit_detail",
    "luma",
    "niqe",
    "noise",
    "psnr",
    "ssim",
    "uiqm",
]
