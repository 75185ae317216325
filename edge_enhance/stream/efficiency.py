"""EEI for a run. Quality is sampled by a process at the lowest priority, one frame at a time, off the frame's path."""

from __future__ import annotations

import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from typing import Any, Sequence

from ..enhancer import Enhancer
from ..errors import EnhanceError
from ..frame import Frame
from ..media.codec_frames import to_rgb_bytes
from ..metrics import parameters
from ..metrics.calibration import load_calibration
from ..metrics.edge_index import figures
from ..metrics.model_cost import remembered_cost
from ..metrics.naturalness import naturalness
from ..worker import Worker

_REST_PER_WORK = 30
"""After a sample, the sampler rests this many times as long as the sample took, so it uses about 3% of one core."""
_LARGEST = (3840, 2160)


def _score(planes: Any, format: str, tags: dict[str, Any]) -> tuple[dict[str, float | None], float]:
    start = time.process_time()
    return naturalness(to_rgb_bytes(Frame(planes, format, **tags))), time.process_time() - start


def _middle(frame: Frame) -> list[Any]:
    """At most a 4K frame's worth, so that memory stays bounded."""
    largest = _LARGEST if frame.width >= frame.height else _LARGEST[::-1]
    left, top = (max(0, size - most) // 4 * 2 for size, most in zip((frame.width, frame.height), largest))
    return [
        plane[top // kind.tall :, left // kind.wide :][: largest[1] // kind.tall, : largest[0] // kind.wide]
        for plane, kind in zip(frame.planes, frame.pixel_format.planes)
    ]


class Efficiency:
    def __init__(self, enhancer: Enhancer, weights: Sequence[float]) -> None:
        self._enhancer, self._weights = enhancer, weights
        self._worker = Worker(idle=True) if parameters.are_cached() else None
        self._sender = ThreadPoolExecutor(1, thread_name_prefix="sampler")
        self._job: Future[None] | None = None
        self._due = 0.0
        self._sums, self._samples, self._undefined = dict.fromkeys(("niqe", "brisque", "pi"), 0.0), 0, 0
        self._call: tuple[tuple[int, int], str, bool | None] | None = None

    def offer(self, frame: Frame, denoise: bool | None) -> None:
        """It never waits. `frame` must not be written to afterwards. `denoise` is None for a still."""
        self._call = (frame.width, frame.height), frame.format, denoise
        if self._worker is not None and time.monotonic() >= self._due:
            self._due = float("inf")
            self._job = self._sender.submit(self._sample, self._worker, frame)

    def _sample(self, worker: Worker, frame: Frame) -> None:
        scores, seconds = worker.call(_score, _middle(frame), frame.format, frame.tags)
        if scores["pi"] is None:
            self._undefined += 1
        else:
            self._sums = {name: total + scores[name] for name, total in self._sums.items()}
            self._samples += 1
        self._due = time.monotonic() + seconds * _REST_PER_WORK

    def report(self) -> dict[str, Any]:
        """What is known, and under "unavailable" why there is no EEI."""
        try:
            baseline = load_calibration(self._enhancer.device == "cuda")
            if self._call is None:
                raise EnhanceError("no frame was enhanced")
            missing = self._finish_sampling()
            cost = remembered_cost(self._enhancer, *self._call)
        except EnhanceError as error:
            return {"eei": None, "unavailable": str(error)}
        means = {name: total / self._samples if self._samples else None for name, total in self._sums.items()}
        found = figures(cost, baseline, means["pi"], self._weights)
        why = missing or (
            "PI is not above zero" if self._samples else "the sampled frames are flat or too small to score"
        )
        counts = {"weights": list(self._weights), "samples": self._samples, "unscored_samples": self._undefined}
        sides = {"model": asdict(cost), "baseline": asdict(baseline)}
        return {**found, **means, **counts, **sides, "unavailable": why if found["eei"] is None else None}

    def _finish_sampling(self) -> str | None:
        if self._job is None:
            return f"NIQE and BRISQUE have no parameters; {parameters.REMEDY}"
        with suppress(EnhanceError):
            self._job.result()
        return str(self._job.exception() or "") or None

    def close(self) -> None:
        if self._worker is not None:
            self._worker.close()
        self._sender.shutdown()
