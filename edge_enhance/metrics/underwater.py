"""UIQM (Panetta, Gao and Agaian), in the form that most published tables use. Higher is better."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

_BLOCK = 10
_TRIMMED = 0.1


class UIQM(NamedTuple):
    uiqm: float
    uicm: float
    """Colourfulness."""
    uism: float
    """Sharpness."""
    uiconm: float
    """Contrast."""


def uiqm(rgb: np.ndarray) -> UIQM | None:
    """None for a picture smaller than one block of 10x10."""
    if min(rgb.shape[:2]) < _BLOCK:
        return None
    red, green, blue = planes = np.ascontiguousarray(rgb.transpose(2, 0, 1)).astype(np.int16)
    opponents = [_trimmed_moments(values) for values in (2 * (red - green), red + green - 2 * blue)]
    means, variances = np.transpose(opponents)
    colour = -0.0268 * np.linalg.norm(means) + 0.1586 * np.sqrt(variances.sum())
    sharpness = sum(share * _edge_enhancement(plane) for share, plane in zip((0.299, 0.587, 0.114), planes))
    least, most = _extremes(planes.min(0))[0], _extremes(planes.max(0))[1]
    michelson = ((most - least) / np.maximum(most + least, 1))[most > least]
    contrast = -(michelson * np.log(michelson)).sum() / least.size
    return UIQM(*map(float, (0.0282 * colour + 0.2953 * sharpness + 3.5753 * contrast, colour, sharpness, contrast)))


def _trimmed_moments(doubled: np.ndarray) -> tuple[float, float]:
    """The mean without the top and bottom tenths, and the variance of all values about it."""
    counts = np.bincount(doubled.ravel() + 510, minlength=1021)
    values, cut = np.arange(-510, 511) / 2, _TRIMMED * doubled.size
    kept = np.diff(counts.cumsum().clip(cut, doubled.size - cut), prepend=cut)
    mean = np.average(values, weights=kept)
    return float(mean), float(np.average((values - mean) ** 2, weights=counts))


def _edge_enhancement(plane: np.ndarray) -> float:
    """EME of the colour times its Sobel edges. A block with a zero in it counts as zero."""
    padded = np.pad(plane, 1, "edge")
    down, across = padded[2:] - padded[:-2], padded[:, 2:] - padded[:, :-2]
    steps = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:], across[:-2] + 2 * across[1:-1] + across[2:]
    least, most = _extremes(np.sqrt(sum(np.square(one, dtype=np.float32) for one in steps)) * plane)
    return 2 * float(np.log(most[least > 0] / least[least > 0]).sum()) / least.size


def _extremes(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = (size // _BLOCK for size in plane.shape)
    bands = plane[: rows * _BLOCK, : columns * _BLOCK].reshape(rows, _BLOCK, -1)
    least, most = (one.reshape(rows, columns, _BLOCK) for one in (bands.min(1), bands.max(1)))
    return least.min(2).astype(np.float64), most.max(2).astype(np.float64)
