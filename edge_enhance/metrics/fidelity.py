"""How close a picture is to a reference."""

from __future__ import annotations

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_BELL = np.exp(-0.5 * (np.arange(-5, 6) / 1.5) ** 2)
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2


def psnr(picture: np.ndarray, reference: np.ndarray) -> float:
    """In dB, over all samples. Equal pictures give infinity."""
    error = np.square(picture.astype(np.float32) - reference).mean(dtype=np.float64)
    return 10 * math.log10(255**2 / error) if error else math.inf


def ssim(picture: np.ndarray, reference: np.ndarray) -> float | None:
    """The mean over colours and over every whole 11x11 Gaussian window of sigma 1.5. None if none fits."""

    def means(plane: np.ndarray) -> np.ndarray:
        for axis in (0, 1):
            plane = sliding_window_view(plane, len(_BELL), axis) @ (_BELL / _BELL.sum())
        return plane

    if min(picture.shape[:2]) < len(_BELL):
        return None
    scores = []
    for planes in zip(*(np.atleast_3d(one).transpose(2, 0, 1) for one in (picture, reference))):
        ours, theirs = (plane.astype(np.float64) for plane in planes)
        first, second = means(ours), means(theirs)
        product, squares = first * second, first * first + second * second
        covariance, variances = means(ours * theirs) - product, means(ours * ours + theirs * theirs) - squares
        scores.append(np.mean((2 * product + _C1) * (2 * covariance + _C2) / ((squares + _C1) * (variances + _C2))))
    return float(np.mean(scores))
