"""Measures of picture quality. Pictures are H x W x 3 arrays of 8-bit RGB."""

from .fidelity import psnr
from .night import clipped_share, lit_detail, luma
from .temporal import flicker

__all__ = ["clipped_share", "flicker", "lit_detail", "luma", "psnr"]
