"""Running one kernel on every core.

Each thread calls the kernel once and claims pieces of work from a shared counter, so a core that is busy with a
codec simply does fewer. Numba's `prange` is not used: it aborts under two callers, or after a fork.
"""

from __future__ import annotations

import os
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Callable

import numpy as np
from numba import types
from numba.extending import intrinsic

from ..frame import aligned
from .compiler import inline

# A thread takes some tens of microseconds to wake, which a smaller share does not repay.
_LEAST_PIXELS_PER_THREAD = 150_000
_ROWS_TOGETHER = 64
_local = threading.local()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Helpers:
    """Threads that join in a kernel if they wake in time. An executor's futures cost twice as much to hand over."""

    def __init__(self) -> None:
        self._offers: SimpleQueue[tuple[threading.Lock, list[Any]]] = SimpleQueue()
        self._count, self._most = 0, max(1, usable_cores() - 1)
        self._starting = threading.Lock()

    def offer(self, count: int, call: list[Any]) -> list[threading.Lock]:
        """A helper holds one of these locks while it works. Whoever else takes it withdraws that offer."""
        if self._count < min(count, self._most):
            self._start(min(count, self._most))
        locks = [threading.Lock() for _ in range(min(count, self._count))]
        for lock in locks:
            self._offers.put((lock, call))
        return locks

    def _start(self, count: int) -> None:
        # No thread can start once the main one has ended, while the caller's own threads may go on.
        with self._starting, suppress(RuntimeError):
            while self._count < count:
                threading.Thread(target=self._help, name="edge-enhance", daemon=True).start()
                self._count += 1

    def _help(self) -> None:
        while True:
            lock, call = self._offers.get()
            if lock.acquire(blocking=False):
                with suppress(Exception):  # It can fail only before it claims work, which the caller then does.
                    _call(*call)
                lock.release()


_helpers = _Helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Helpers.__init__(_helpers))


@intrinsic
def claim(_typing: Any, counter: Any) -> Any:
    """The next unclaimed piece of work: 0, 1, 2 and so on across all threads."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", address, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counter), generate


@inline
def next_band(counter: Any, last: int, bands: int, band_rows: int) -> int:
    """The band that follows `last`, which starts as -1. From `bands` on, none is left.

    A thread takes several in a row, or its core would prefetch what another is writing. The last go singly.
    """
    together = max(1, _ROWS_TOGETHER // band_rows)
    groups = bands * 3 // 4 // together
    if last < groups * together and (last + 1) % together:
        return last + 1
    piece = claim(counter)
    return piece + min(piece, groups) * (together - 1)


def _call(kernel: Callable[..., None], counter: np.ndarray, floats: int, arguments: tuple[Any, ...]) -> None:
    scratches: dict[Any, Any] = vars(_local)
    scratch = scratches.get(kernel)
    if scratch is None or len(scratch) < floats:
        scratch = scratches[kernel] = aligned(np.zeros, floats, np.float32)
    kernel(counter, scratch, *arguments)


@inline
def thread_count(threads: int, pixels: int) -> int:
    """How many of `threads` are worth waking for work that costs as much as one pass over `pixels`."""
    return max(1, min(threads, pixels // _LEAST_PIXELS_PER_THREAD))


def run_shared(kernel: Callable[..., None], threads: int, scratch_floats: int, *arguments: Any) -> None:
    """Run `kernel(counter, scratch, *arguments)` on up to `threads` threads, this one included.

    Each thread has its own aligned scratch for each kernel. It starts as zeros and is kept between calls.
    """
    call: list[Any] = [kernel, np.zeros(1, np.int64), scratch_floats, arguments]
    locks = _helpers.offer(threads - 1, call)
    try:
        _call(*call)
    finally:
        for lock in locks:
            lock.acquire()
        call.clear()  # An idle helper must not keep the frames alive.
