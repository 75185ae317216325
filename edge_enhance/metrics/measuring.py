"""The time and peak memory of one frame's work, in a fresh process, and in tiles if the whole frame does not fit."""

from __future__ import annotations

import re
import statistics
import time
from contextlib import closing
from pathlib import Path
from typing import Any, Callable, Protocol

from ..errors import EnhanceError
from ..worker import Worker, WorkerDiedError
from .edge_index import Cost

_SPLITS = (1, 2, 4)
_OUT_OF_MEMORY = re.compile(r"out of memory|bad_alloc|failed to allocate|can't allocate|OUT_OF_MEMORY", re.IGNORECASE)
_WARM_UPS, _RUNS = 20, 100
"""As in the paper, as far as the time allows."""
_WARM_UP_SHARE = 0.2
_LEAST_RUNS, _PATIENCE_SECONDS = 3, 15
"""ONNX Runtime's first two runs allocate, and take several times as long. A slow baseline would flatter every model."""
_state: dict[str, Any] = {}


class Subject(Protocol):
    """It is pickled into the measuring process."""

    @property
    def on_gpu(self) -> bool: ...

    def prepare(self, width: int, height: int) -> Callable[[], Callable[[], object]]:
        """Do what should not count, such as importing. Returns a loader, which returns one frame's work."""


def measure(
    subject: Subject, runtime: str, size: tuple[int, int], seconds: float, on_run: Callable[[float], object] = bool
) -> Cost:
    """It runs for about `seconds`. `on_run` hears the share that is done."""
    for split in _SPLITS:
        width, height = (side if split == 1 else 2 * -(-side // (2 * split)) for side in size)
        try:
            with closing(Worker()) as worker:
                worker.call(_load, subject, width, height)
                warm = _times(worker, _WARM_UPS, seconds * _WARM_UP_SHARE, lambda _: on_run(0))
                times = _times(worker, _RUNS, seconds - sum(warm), on_run)
                memory = worker.call(_memory_growth)
            return Cost(runtime, statistics.median(times) * split**2, size[0] * size[1], memory, tiles=split**2)
        except (MemoryError, EnhanceError) as error:
            if not (isinstance(error, (MemoryError, WorkerDiedError)) or _OUT_OF_MEMORY.search(str(error))):
                raise
    raise EnhanceError(
        f"{runtime} runs out of memory, or crashes, even on a sixteenth of a frame; close other programs"
    )


def _times(worker: Worker, count: int, seconds: float, on_run: Callable[[float], object]) -> list[float]:
    times: list[float] = []
    while len(times) < count and sum(times) < (_PATIENCE_SECONDS if len(times) < _LEAST_RUNS else seconds):
        times.append(worker.call(_time_once))
        on_run(min(1, max(len(times) / count, sum(times) / max(seconds, 1e-9))))
    return times


def _status_bytes(field: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def _used(peak: bool) -> float:
    if not _state["on_gpu"]:
        return _status_bytes("VmHWM" if peak else "VmRSS")
    from numba import cuda

    # Every runtime here keeps its buffers between frames, so what is in use afterwards is the peak.
    return -float(cuda.current_context().get_memory_info().free)


def _load(subject: Subject, width: int, height: int) -> None:
    load = subject.prepare(width, height)
    _state["on_gpu"] = subject.on_gpu
    Path("/proc/self/clear_refs").write_text("5")  # This starts the peak afresh.
    _state["before"] = _used(peak=False)
    _state["work"] = load()


def _time_once() -> float:
    start = time.perf_counter()
    _state["work"]()
    return time.perf_counter() - start


def _memory_growth() -> float:
    growth = _used(peak=True) - _state["before"]
    return growth if growth > 1 else 1.0
