"""How CUDA kernels are compiled. As on the CPU, wrap every constant in `float32`: a GPU is slow at float64."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
from numba import config, cuda

from ..compiler import KernelCache
from ..translation import translator

# NumPy 2.5 dropped this name, and numba-cuda 0.30 compiles nothing without it.
vars(np).setdefault("row_stack", np.vstack)

_MOST_REGISTERS = 168
"""With more, a block of the network kernel might not fit on a multiprocessor, and would fail to launch."""


def helper(function: Callable[..., Any]) -> Any:
    """Marks a function that kernels call. The simulator runs it as it is."""
    return function if config.ENABLE_CUDASIM else cuda.jit(function, device=True, fastmath=True)


shared = translator(helper)
"""The GPU's copy of a helper of the CPU kernels."""


def kernel(function: Callable[..., Any]) -> Any:
    if config.ENABLE_CUDASIM:
        return cuda.jit(function)
    dispatcher = cuda.jit(function, fastmath=True, max_registers=_MOST_REGISTERS)

    def open_files() -> Any:
        dispatcher.enable_caching()
        return dispatcher._cache

    dispatcher._cache = KernelCache(open_files)
    return dispatcher
