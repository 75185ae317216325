"""Running one kernel on every core.

Each thread calls the kernel once and claims pieces of work from a shared counter, so a core that is busy with a
codec simply does fewer. Numba's `prange` is not used: it aborts under two callers, or after a fork.
"""

from __future__ import annotations

import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable

import numpy as np
from numba import types
from numba.extending import intrinsic

from .compiler import inline

# A thread takes some tens of microseconds to wake, which a smaller share does not repay.
_LEAST_PIXELS_PER_THREAD = 150_000
_CACHE_LINE = 64
_pool: ThreadPoolExecutor
_local = threading.local()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(max(1, usable_cores() - 1), thread_name_prefix="edge-enhance")


_start_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_pool)


@intrinsic
def claim(_typing: Any, counter: Any) -> Any:
    """The next unclaimed piece of work: 0, 1, 2 and so on across all threads."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", address, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counter), generate


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    memory = np.zeros(math.prod(shape) * dtype.itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)


def _call(kernel: Callable[..., None], counter: np.ndarray, floats: int, arguments: tuple[Any, ...]) -> None:
    scratches: dict[Any, Any] = vars(_local)
    scratch = scratches.get(kernel)
    if scratch is None or len(scratch) < floats:
        scratch = scratches[kernel] = aligned_zeros((floats,), np.dtype(np.float32))
    kernel(counter, scratch, *arguments)


@inline
def thread_count(threads: int, pixels: int) -> int:
    """How many of `threads` are worth waking for work that costs as much as one pass over `pixels`."""
    return max(1, min(threads, pixels // _LEAST_PIXELS_PER_THREAD))


def run_shared(kernel: Callable[..., None], threads: int, scratch_floats: int, *arguments: Any) -> None:
    """Run `kernel(counter, scratch, *arguments)` on up to `threads` threads, this one included.

    Each thread has its own aligned scratch for each kernel. It starts as zeros and is kept between calls.
    """
    call = (kernel, np.zeros(1, np.int64), scratch_floats, arguments)
    helpers = []
    try:
        for _ in range(threads - 1):
            helpers.append(_pool.submit(_call, *call))
    except RuntimeError:
        pass  # The pool closes when the main thread ends, while the caller's own threads may go on.
    try:
        _call(*call)
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
