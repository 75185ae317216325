"""What a job did."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Summary:
    frames: int = 0
    dropped: int = 0
    """Frames of a live source that a newer one overtook, before the enhancer or before an output."""
    enhance_seconds: float = 0.0
    """Time inside the enhancer, without decoding and encoding."""
    latency_median: float = 0.0
    latency_p99: float = 0.0
    latency_worst: float = 0.0
    """Seconds from a frame's arrival until an output has taken it, over a live source's last frames."""
    stages: list[dict[str, Any]] = field(default_factory=list)
    """For decoding, enhancing and each output: its name, its seconds a frame, and the frames dropped before it."""
    raw_frames: int = 0
    """Frames that went through unenhanced, and marked as such."""
    signal_losses: int = 0
    estimates: int = 0
    """Runs of a network that is given key frames, or that runs beside the stream."""
    outputs: list[Path] = field(default_factory=list)
    unchanged: int = 0
    """Stills that were copied as they are: daylight, and measurements."""
    already_done: int = 0
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def add(self, other: Summary) -> None:
        for name, value in vars(other).items():
            total = getattr(self, name)
            total += value
            setattr(self, name, total)
