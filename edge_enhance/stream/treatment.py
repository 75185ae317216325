"""What becomes of each frame of a video: enhanced, or raw and marked as such."""

from __future__ import annotations

import logging
import time

from ..enhancer import Enhancer, checked_strength
from ..errors import reason
from ..frame import Frame
from .compare import side_by_side
from .marks import marked
from .settings import Settings

log = logging.getLogger(__name__)
LATE_SECONDS = 0.5
"""Nobody may steer by a picture that has waited longer."""
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0


class Treatment:
    """Another thread may set `strength` and `bypass`. They take effect with the next frame.

    For a `live` source it never raises. A failed enhancer is tried again, less often each time, lest the picture flash.
    """

    def __init__(self, enhancer: Enhancer, settings: Settings, live: bool) -> None:
        self.strength, self.bypass = enhancer.strength, False
        self.failure: str | None = None
        """Why the enhancer is out of use just now."""
        self.failures: list[str] = []
        self.raw_frames, self.is_raw = 0, False
        self._enhancer, self._settings, self._live = enhancer, settings, live
        self._step = enhancer.stream(denoise=settings.denoise, live=live)
        self._pause = self._failed_at = 0.0

    @property
    def strength(self) -> float | str:
        return self._strength

    @strength.setter
    def strength(self, value: float | str) -> None:
        self._strength = checked_strength(value)

    @property
    def estimates(self) -> int:
        return self._step.estimates or 0

    def prepare(self, format: str) -> None:
        try:
            self._step.prepare(format)
        except Exception as error:
            self._fail(error)

    def __call__(self, frame: Frame, out: Frame | None = None) -> Frame:
        why = "BYPASS" if self.bypass else None
        if not why and time.monotonic() >= self._failed_at + self._pause:
            try:
                return self._enhanced(frame, out)
            except Exception as error:
                self._fail(error)
        return self.raw(frame, why or "ENHANCER FAILED", out)

    def raw(self, frame: Frame, why: str, out: Frame | None = None) -> Frame:
        """Any thread may call this."""
        self.raw_frames, self.is_raw = self.raw_frames + 1, True
        raw = self._beside(frame, marked(frame, f"RAW: {why}"))
        return raw if out is None else raw.copy_to(out)

    def _enhanced(self, frame: Frame, out: Frame | None) -> Frame:
        self._enhancer.strength = self.strength
        enhanced, self.is_raw = self._step(frame, out=out), False
        if self.failure:
            self.failure = None
            log.warning("The enhancer works again.")
        self._settings.on_result(enhanced, self._settings.denoise)
        return self._beside(frame, enhanced)

    def _beside(self, before: Frame, after: Frame) -> Frame:
        return side_by_side(before, after) if self._settings.compare else after

    def _fail(self, error: Exception) -> None:
        if not self._live:
            raise error
        cause, now = reason(error) or type(error).__name__, time.monotonic()
        if cause != self.failure:
            log.warning("The enhancer failed, so the raw picture goes through: %s", cause)
        self.failure, self.failures = cause, self.failures or [f"the enhancer failed: {cause}"]
        is_recent = now - self._failed_at < 2 * _LONGEST_PAUSE
        self._pause, self._failed_at = min(max(2 * self._pause * is_recent, _FIRST_PAUSE), _LONGEST_PAUSE), now
        self._step = self._enhancer.stream(denoise=self._settings.denoise, live=True)
