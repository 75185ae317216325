"""How kernels are compiled and cached.

Numba's own cache runs stale code after an edit to a helper in another file, raises at import where nothing is
writable, and raises on a damaged file. This one is named by a hash of every source that shapes the code, and treats
any trouble as a miss.
"""

from __future__ import annotations

import hashlib
import logging
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from ..files import cache_root

log = logging.getLogger(__name__)

# Kernels never allocate, so they need no reference counts. None of them divides by zero.
OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}

inline = register_jitable(forceinline=True, **OPTIONS)
"""Marks a helper that becomes part of its caller. It stays callable as plain Python."""
routine = register_jitable(**OPTIONS)
"""Marks a helper that is large enough to be called."""


@lru_cache(maxsize=None)
def cache_folder() -> Path | None:
    """Where compiled kernels are kept, or None if that place cannot be written."""
    here = Path(__file__).parent
    digest = hashlib.sha256(numba.__version__.encode())
    for source in [*sorted(here.rglob("*.py")), here.parent / "formats.py"]:
        digest.update(source.read_bytes())
    try:
        folder = cache_root() / "kernels" / digest.hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return None
    return folder if os.access(folder, os.W_OK) else None


class KernelCache(NullCache):
    def __init__(self, open_files: Callable[[], Any]) -> None:
        """`open_files` makes Numba's cache for one function."""
        self._files: Any = NullCache()
        if cache_folder() is not None:
            default, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder())
            try:
                with suppress(RuntimeError):
                    self._files = open_files()
            finally:
                numba.config.CACHE_DIR = default

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            compiled = self._files.load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            compiled = None
            with suppress(OSError):
                self._files.flush()
        if compiled is None:
            _announce()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            self._files.save_overload(signature, compiled)


class _CpuFiles(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all of its compiler, and SciPy where that is installed. A hit needs neither."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)


@lru_cache(maxsize=None)
def _announce() -> None:
    if cache_folder() is None:
        log.warning("Compiling kernels. To do this only once, set EDGE_ENHANCE_CACHE to a writable folder.")
    else:
        log.warning("Compiling kernels for this processor and pixel format. This takes some seconds, once.")


def kernel(function: Callable[..., Any]) -> Any:
    """Marks an entry point. It releases the interpreter lock, and is compiled once for each pixel format it meets."""
    dispatcher = numba.njit(nogil=True, **OPTIONS)(function)
    dispatcher._cache = KernelCache(lambda: _CpuFiles(function))
    return dispatcher
