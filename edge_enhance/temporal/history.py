"""A stream's denoised picture."""

from __future__ import annotations

import numpy as np

from ..backends.passes import Passes
from ..kernels.denoise import Blend
from ..kernels.history import BLEND_FLOATS, as_blend, begin_blend, finish_blend, history_traits
from ..kernels.past import history_format


class History:
    def __init__(self, passes: Passes) -> None:
        frame = passes.source
        self.store = passes.new_history(history_format(frame.pixel_format))
        self._traits = history_traits(frame.pixel_format, frame.full_range)

    def blend(self, passes: Passes, exposure: np.ndarray, strength: float = 1.0) -> Blend:
        """For the kernel that enhances this frame, which also brings the history up to date."""
        values = np.empty(BLEND_FLOATS, np.float32)
        if begin_blend(exposure, self._traits, values):
            finish_blend(passes.sample(self.store, as_blend(values)), self._traits, strength, values)
        return as_blend(values)
