"""How long the latest frames took at some stage."""

from __future__ import annotations

from collections import deque

_KEPT = 2000


class Timings:
    """One thread may read while others add."""

    def __init__(self) -> None:
        self._seconds: deque[float] = deque(maxlen=_KEPT)
        self.add = self._seconds.append

    @property
    def latest(self) -> float | None:
        return self._seconds[-1] if self._seconds else None

    def figures(self) -> dict[str, float]:
        ordered = sorted(self._seconds) or [0.0]
        return {"median": ordered[len(ordered) // 2], "p99": ordered[len(ordered) * 99 // 100], "worst": ordered[-1]}
