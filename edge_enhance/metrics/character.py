"""What a picture is like, with no judgement: its luminance, contrast, entropy, sharpness and noise."""

from __future__ import annotations

import numpy as np

from .night import luma

_NOISE_BLOCK = 16
_NOISE_QUANTILE = 0.25


def character(rgb: np.ndarray) -> dict[str, float | None]:
    """Of luma: the mean in 0..1, the standard deviation, the entropy in bits, and the Laplacian's variance."""
    grey = luma(rgb)
    shares, codes = np.bincount(grey.astype(np.uint8).ravel(), minlength=256) / grey.size, np.arange(256)
    mean, present = shares @ codes, shares[shares > 0]
    laplacian = np.diff(grey, 2, 0)[:, 1:-1] + np.diff(grey, 2, 1)[1:-1]
    return {
        "luminance": float(mean / 255),
        "contrast": float(np.sqrt(shares @ (codes - mean) ** 2)),
        "entropy": float(present @ np.log2(1 / present)),
        "sharpness": float(laplacian.var()) if laplacian.size else None,
    }


def noise(rgb: np.ndarray) -> float | None:
    """Luma's noise in codes, by Immerkaer's filter, at the lower quartile of 16x16 blocks to leave texture out."""
    response = abs(np.diff(np.diff(luma(rgb), 2, 0), 2, 1))
    rows, columns = (size // _NOISE_BLOCK for size in response.shape)
    if not rows * columns:
        return None
    blocks = response[: rows * _NOISE_BLOCK, : columns * _NOISE_BLOCK].reshape(rows, _NOISE_BLOCK, columns, -1)
    return float(np.quantile(blocks.mean((1, 3)), _NOISE_QUANTILE) * np.sqrt(np.pi / 2) / 6)
