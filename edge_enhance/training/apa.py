"""Adaptive Pre-enhancement Augmentation: the moderately brightened picture that the paper's recipe trains on."""

from __future__ import annotations

import cv2
import numpy as np

RED_GAIN = 1.2
SATURATION_GAIN = 1.2
VALUE_GAIN = 0.6
_CODES = np.arange(256.0)


def adaptive_gamma(mean_luma: float) -> float:
    """The darker the picture (0..1), the stronger the lift."""
    return float(np.clip(2.2 - 0.5 * np.log(mean_luma + 1e-6), 1.5, 3.5))


def _remap(picture: np.ndarray, channel: int, table: np.ndarray) -> None:
    picture[..., channel] = table.round().clip(0, 255).astype(np.uint8)[picture[..., channel]]


def pre_enhance(rgb: np.ndarray) -> np.ndarray:
    """APA of an 8-bit RGB picture."""
    ycrcb = cv2.cvtColor(cv2.bilateralFilter(rgb, 5, 75, 75), cv2.COLOR_RGB2YCrCb)
    _remap(ycrcb, 0, 255 * (_CODES / 255) ** (1 / adaptive_gamma(float(ycrcb[..., 0].mean()) / 255)))
    ycrcb[..., 0] = cv2.createCLAHE(clipLimit=2.5, tileGridSize=(8, 8)).apply(ycrcb[..., 0])

    lab = cv2.cvtColor(cv2.cvtColor(ycrcb, cv2.COLOR_YCrCb2RGB), cv2.COLOR_RGB2Lab)
    _remap(lab, 1, (_CODES - 128) * RED_GAIN + 128)

    hsv = cv2.cvtColor(cv2.cvtColor(lab, cv2.COLOR_Lab2RGB), cv2.COLOR_RGB2HSV)
    _remap(hsv, 1, _CODES * SATURATION_GAIN)
    _remap(hsv, 2, _CODES * VALUE_GAIN)
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
