"""Real-time 4K vision at night and under water, on board."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import EnhanceError, InputError

if TYPE_CHECKING:
    from .enhancer import Enhancer
    from .frame import Frame
    from .stream.file_job import enhance_file
    from .stream.topics import TopicEnhancer

__version__ = "0.1.0"
__all__ = ["EnhanceError", "Enhancer", "Frame", "InputError", "TopicEnhancer", "enhance_file"]
_LAZY = {
    "TopicEnhancer": ".stream.topics",
    "Enhancer": ".enhancer",
    "Frame": ".frame",
    "enhance_file": ".stream.file_job",
}


def __getattr__(name: str) -> Any:
    # Importing Numba takes a third of a second, which `--help` and a mistyped command should not wait for.
    if name in _LAZY:
        return getattr(import_module(_LAZY[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
