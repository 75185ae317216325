"""NIQE and BRISQUE, as in their authors' MATLAB releases. Lower is more natural. Neither sees colour or exposure."""

from __future__ import annotations

import math
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..frame import Frame
from ..kernels.statistics import grey_of, halved, normalised, side_sums
from . import parameters

_BLOCK = 96
_SHAPES = np.arange(200, 10001) / 1000


def niqe(picture: np.ndarray, params: str | Path | None = None) -> float | None:
    """None for a picture with fewer than two blocks of 96x96 that are not flat."""
    return _niqe(_grey(picture), parameters.load(params))


def brisque(picture: np.ndarray, params: str | Path | None = None) -> float | None:
    """None for a flat picture. A very clean one may score below zero."""
    return _brisque(_grey(picture), parameters.load(params))


def naturalness(picture: np.ndarray, params: str | Path | None = None) -> dict[str, float | None]:
    """Both, and their mean: the perceptual index."""
    grey, trained = _grey(picture), parameters.load(params)
    first, second = _niqe(grey, trained), _brisque(grey, trained)
    return {"niqe": first, "brisque": second, "pi": None if first is None or second is None else (first + second) / 2}


def _grey(picture: np.ndarray) -> np.ndarray:
    if Frame.from_array(picture).pixel_format.bits != 8:
        raise InputError("NIQE and BRISQUE are defined for 8 bits; give an array of uint8")
    return grey_of(picture) if picture.shape[2:] > (1,) else np.array(picture.reshape(picture.shape[:2]), order="C")


def _niqe(grey: np.ndarray, trained: parameters.Parameters) -> float | None:
    rows, columns = (size // _BLOCK * _BLOCK for size in grey.shape)
    if not rows * columns:
        return None
    grey, parts = np.ascontiguousarray(grey[:rows, :columns]), []
    for plane, side in ((grey, _BLOCK), (halved(grey), _BLOCK // 2)):
        shape, mean, left, right, scale = _asymmetric_fit(side_sums(normalised(plane, True), side, side), side**2)
        pairs = np.stack([shape, mean, left * scale, right * scale], 2)
        parts += [pairs[:, 0, :1], pairs[:, 0, 2:].mean(1, keepdims=True), pairs[:, 1:].reshape(-1, 16)]
    features = np.hstack(parts)
    defined = features[np.isfinite(features).all(1)]
    if len(defined) < 2:
        return None
    distance = trained.pristine_mean - np.nanmean(features, 0)
    return float(np.sqrt(distance @ np.linalg.pinv((trained.pristine_covariance + np.cov(defined.T)) / 2) @ distance))


def _brisque(grey: np.ndarray, trained: parameters.Parameters) -> float | None:
    if grey.min() == grey.max():  # Zeros lie past the edge, which would pass for structure.
        return None
    parts: list[np.ndarray] = []
    for plane in (grey, halved(grey)):
        sums = side_sums(normalised(plane, False), *plane.shape)[0]
        shape, mean, left, right, _ = _asymmetric_fit(sums, plane.size)
        variance, magnitude = (sums[0, 1] + sums[0, 3]) / plane.size, sums[0, 4] / plane.size
        symmetric = _SHAPES[abs(1 / _ratios()[0] - variance / max(magnitude**2, 1e-300)).argmin()]
        parts += [np.array([symmetric, variance]), np.stack([shape, mean, left**2, right**2], 1)[1:].ravel()]
    least, most = trained.ranges
    scaled = 2 * (np.concatenate(parts) - least) / (most - least) - 1
    score = trained.coefficients @ np.exp(-trained.gamma * np.square(trained.vectors - scaled).sum(1)) - trained.rho
    return float(score) if np.isfinite(score) else None


@lru_cache(maxsize=None)
def _ratios() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each shape of generalised Gaussian: squared mean magnitude over variance, and two factors of its scale."""
    first, second, third = (np.vectorize(math.gamma)(order / _SHAPES) for order in (1, 2, 3))
    return second**2 / (first * third), np.sqrt(first / third), second / first


def _asymmetric_fit(sums: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """The shape, mean, two deviations and scale factor. NaN where one side is empty, but for the shape."""
    below, squares_below, above, squares_above, magnitudes = np.moveaxis(sums, -1, 0)
    ratios, scales, mean_factors = _ratios()
    with np.errstate(all="ignore"):
        left, right = np.sqrt(squares_below / below), np.sqrt(squares_above / above)
        skew = left / right
        ratio = (
            magnitudes**2 / count / (squares_below + squares_above) * (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
        )
    # MATLAB's search gives the first shape where the ratio is undefined.
    nearest = np.searchsorted((ratios[1:] + ratios[:-1]) / 2, np.nan_to_num(ratio))
    return _SHAPES[nearest], (right - left) * scales[nearest] * mean_factors[nearest], left, right, scales[nearest]
