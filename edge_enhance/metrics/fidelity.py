"""How close a picture is to a reference."""

from __future__ import annotations

import math

import numpy as np


def psnr(picture: np.ndarray, reference: np.ndarray) -> float:
    """In dB, over all samples. Equal pictures give infinity."""
    error = np.square(picture.astype(np.float32) - reference).mean(dtype=np.float64)
    return 10 * math.log10(255**2 / error) if error else math.inf
