"""How a frame meets the denoising history: its exposure, and the noise that its sampled boxes show."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import float32

from ..formats import PixelFormat
from .arithmetic import ramp
from .compiler import inline, kernel
from .denoise import Blend
from .ranks import ranked

_MOST_KEPT = 0.64
"""The past's share in a still pixel."""
# Boxes that move lie in the upper part of each measure, so noise is read from a low quantile. Under Gaussian noise,
# that quantile is this share of the mean: chi-squared with 1, about 12, and 4 degrees of freedom.
_QUANTILE = 0.3
_QUANTILE_SHARES = (0.148, 0.75, 0.549)
# Where everything moves, differences in time are not noise. Noise keeps them near those between two rows.
_MOST_OVER_SPATIAL = 1.4
# When the camera moves, faint texture cannot be told from noise either. So the past counts for less everywhere as the
# share of boxes that clearly move rises.
_CLEARLY_MOVING = 12
_MOVING_SHARES, _KEPT_WHEN_MOVING = (0.04, 0.16), 0.25
# A box of grey or subsampled pixels has fewer independent samples than one of RGB, so its energy scatters more.
_FEW_SAMPLES_MARGIN = 1.45
_LEAST_LEVEL = 1e-3
BLEND_FLOATS = 10


def history_traits(layout: PixelFormat, full_range: bool) -> np.ndarray:
    """From the frame's codes to the history's; each component's black; whether it is RGB; how many components."""
    black = np.array([0 if full_range else 16, *[128 * layout.is_yuv] * 2]) * 2 ** (layout.bits - 8)
    return np.array([2 ** (16 - layout.bits), *black, layout.is_rgb, len(layout.letters)], np.float32)


@inline
def as_blend(values: Any) -> Blend:
    gains, offsets = (values[1], values[2], values[3]), (values[4], values[5], values[6])
    return Blend(values[0], gains, offsets, values[7], values[8], values[9])


@kernel
def begin_blend(exposures: Any, traits: Any, values: Any) -> bool:
    """Sets `values` for a `Blend` that keeps nothing. Returns whether the history is of the frame before this one."""
    exposure = exposures[0]
    is_current = exposure.is_same_scene != 0 and exposure.frames_since_history == 1
    exposure.frames_since_history = 0
    values[0], values[7], values[8], values[9] = traits[0], 0, 0, 0
    for component in range(3):
        gain = exposure.gains[component if traits[4] else 1] if is_current else 1.0
        values[1 + component], values[4 + component] = gain / traits[0], (1 - gain) * traits[1 + component]
    return is_current


@kernel
def finish_blend(samples: Any, traits: Any, strength: float, values: Any) -> None:
    """Sets what is kept, from `sample_measures`. That fades with a grid's `strength`, as water passes into air."""
    rank = int(samples.shape[1] * _QUANTILE)
    ceiling = ranked(samples[2], rank) / _QUANTILE_SHARES[2] * _MOST_OVER_SPATIAL
    coherent, energy = ranked(samples[0], rank) / _QUANTILE_SHARES[0], ranked(samples[1], rank) / _QUANTILE_SHARES[1]
    energy = min(energy, ceiling) if traits[4] else min(energy, ceiling * traits[5]) * _FEW_SAMPLES_MARGIN
    values[8], values[9] = 1 / max(min(coherent, ceiling), _LEAST_LEVEL), 1 / max(energy, _LEAST_LEVEL)
    moving = 0
    for measure in samples[0]:
        moving += measure * values[8] > float32(_CLEARLY_MOVING)
    share = ramp(moving / samples.shape[1], _MOVING_SHARES[0], _MOVING_SHARES[1])
    values[7] = (_MOST_KEPT + (_KEPT_WHEN_MOVING - _MOST_KEPT) * share) * np.sqrt(np.sqrt(strength))
