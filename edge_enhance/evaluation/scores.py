"""Every measure of one picture, and their means."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Dict, Iterable

import numpy as np

from .. import metrics
from ..metrics.character import character
from ..metrics.naturalness import naturalness

Scores = Dict[str, Any]
"""From a measure's name to its value, which is None where it is undefined."""
COLUMNS = {
    "psnr": "PSNR",
    "ssim": "SSIM",
    "niqe": "NIQE",
    "brisque": "BRISQUE",
    "pi": "PI",
    "uiqm": "UIQM",
    "uicm": "UICM",
    "uism": "UISM",
    "uiconm": "UIConM",
    "luminance": "Mean luma",
    "contrast": "Contrast",
    "entropy": "Entropy",
    "sharpness": "Sharpness",
    "clipped_percent": "Clipped %",
    "lit_detail": "Lit detail",
    "psnr_to_input": "PSNR to input",
    "noise": "Noise",
    "flicker": "Flicker",
    "milliseconds": "ms a frame",
    "fps": "FPS",
    "megabytes": "Memory MB",
    "tf": "TF",
    "cf": "CF",
    "rf": "RF",
    "efficiency": "Efficiency",
    "eei": "EEI",
}
EQUAL_PSNR = 100.0
"""Stands for infinity, which neither a mean nor JSON can hold."""


def score(before: np.ndarray, after: np.ndarray, reference: np.ndarray | None, params: Path | None) -> Scores:
    found: Scores = {}
    if reference is not None:
        found.update(psnr=min(metrics.psnr(after, reference), EQUAL_PSNR), ssim=metrics.ssim(after, reference))
    if params is not None:
        found.update(naturalness(after, params))
    underwater = metrics.uiqm(after)
    found.update(underwater._asdict() if underwater else {}, **character(after))
    found.update(
        clipped_percent=100 * metrics.clipped_share(before, after), lit_detail=metrics.lit_detail(before, after)
    )
    return {**found, "psnr_to_input": min(metrics.psnr(after, before), EQUAL_PSNR), "noise": metrics.noise(after)}


def defined(rows: Iterable[Scores], name: str) -> list[float]:
    return [row[name] for row in rows if row.get(name) is not None]


def means(rows: list[Scores]) -> Scores:
    """Over the pictures where each is defined."""
    found = {name: defined(rows, name) for name in COLUMNS if any(name in row for row in rows)}
    return {name: math.fsum(values) / len(values) if values else None for name, values in found.items()}


def shown(value: float | None) -> str:
    if value is None:
        return "-"
    decimals = 0 if abs(value) >= 1000 or not value else 2 if abs(value) >= 10 else 3 if abs(value) >= 0.1 else 4
    return f"{value:.{decimals}f}"
