"""A stream's denoised picture, and the estimate of its noise."""

from __future__ import annotations

import numpy as np

from ..backends.passes import Passes
from ..formats import PixelFormat, Plane
from ..kernels.denoise import Blend

_MOST_KEPT = 0.64
"""The past's share in a still pixel."""
# Boxes that move lie in the upper part of each measure, so noise is read from a low quantile. Under Gaussian noise,
# that quantile is this share of the mean: chi-squared with 1, about 12, and 4 degrees of freedom.
_QUANTILE = 0.3
_QUANTILE_SHARES = np.array([0.148, 0.75, 0.549])
# Where everything moves, differences in time are not noise. Noise keeps them near those between two rows.
_MOST_OVER_SPATIAL = 1.4
# When the camera moves, faint texture cannot be told from noise either. So the past counts for less everywhere as the
# share of boxes that clearly move rises.
_CLEARLY_MOVING = 12
_MOVING_SHARES, _KEPT_WHEN_MOVING = (0.04, 0.16), 0.25
# A box of grey or subsampled pixels has fewer independent samples than one of RGB, so its energy scatters more.
_FEW_SAMPLES_MARGIN = 1.45
_LEAST_LEVEL = 1e-3


class History:
    """Planar, with the frame's own chroma layout, and in 16 bits so that dark gradients do not band."""

    def __init__(self, passes: Passes) -> None:
        frame = passes.source
        layout, letters, (wide, tall) = frame.pixel_format, frame.pixel_format.letters, frame.pixel_format.subsampling
        kinds = tuple(Plane(letter, wide, tall) if letter in "UV" else Plane(letter) for letter in letters)
        self.store = passes.new_history(PixelFormat(f"past_{letters}{wide}{tall}", kinds, 16))
        unit = 2 ** (layout.bits - 8)
        self._black = np.array([0 if frame.full_range else 16, *[128 * layout.is_yuv] * 2]) * unit
        self._scale = 2.0 ** (16 - layout.bits)
        self._is_rgb = layout.is_rgb
        self._components = len(letters)

    def blend(self, passes: Passes, exposure_step: np.ndarray | None) -> Blend:
        """`exposure_step` is each colour's gain since the last frame, or None to start afresh."""
        steps = np.ones(3) if exposure_step is None else exposure_step if self._is_rgb else exposure_step[[1, 1, 1]]
        gains, offsets = (
            tuple(values.astype(np.float32)) for values in (steps / self._scale, (1 - steps) * self._black)
        )
        nothing = np.float32(0)
        blend = Blend(np.float32(self._scale), gains, offsets, nothing, nothing, nothing)
        if exposure_step is None:
            return blend
        samples = passes.sample(self.store, blend)
        rank = int(samples.shape[1] * _QUANTILE)
        coherent, energy, spatial = np.partition(samples, rank)[:, rank] / _QUANTILE_SHARES
        ceiling = spatial * _MOST_OVER_SPATIAL
        energy = min(energy, ceiling) if self._is_rgb else min(energy, ceiling * self._components) * _FEW_SAMPLES_MARGIN
        levels = min(coherent, ceiling), energy
        per_coherent, per_energy = (np.float32(1 / max(level, _LEAST_LEVEL)) for level in levels)
        moving = np.mean(samples[0] * per_coherent > _CLEARLY_MOVING)
        kept = np.float32(np.interp(moving, _MOVING_SHARES, (_MOST_KEPT, _KEPT_WHEN_MOVING)))
        return blend._replace(kept=kept, per_coherent=per_coherent, per_energy=per_energy)
