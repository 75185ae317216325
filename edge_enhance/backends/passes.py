"""The work that touches every pixel of one frame: what a device has to offer, and the CPU's way of doing it."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from ..formats import PixelFormat
from ..frame import Frame, aligned
from ..kernels.apply import apply_transform
from ..kernels.denoise import Blend, sample_measures
from ..kernels.network import run_network
from ..kernels.past import block_words, history_words
from ..kernels.pixels import Memory
from ..kernels.surface import Surface
from ..kernels.thumbnail import make_thumbnail


class Passes(Protocol):
    """Thumbnails and transforms are channels x rows x columns of float32, in host memory on every device."""

    source: Any
    """A `Frame`, or something with its size, format and tags."""

    def thumbnail(self, cell: int) -> np.ndarray: ...

    def apply(self, transform: np.ndarray, cell: int, memory: Memory) -> None: ...

    def run_network(self, weights: np.ndarray, strength: float, memory: Memory) -> None:
        """U3LIE on every pixel."""

    def copy(self) -> None: ...

    def new_history(self, layout: PixelFormat) -> Any: ...

    def sample(self, history: Any, blend: Blend) -> np.ndarray: ...


class CpuPasses:
    def __init__(self, source: Frame, target: Frame, threads: int) -> None:
        self.source, self._target, self._threads = source, target, threads
        self._surface = Surface.of_frame(source)

    def thumbnail(self, cell: int) -> np.ndarray:
        return make_thumbnail(self._surface, cell, self._threads)

    def apply(self, transform: np.ndarray, cell: int, memory: Memory) -> None:
        apply_transform(self._surface, Surface.of_frame(self._target), transform, cell, self._threads, memory)

    def run_network(self, weights: np.ndarray, strength: float, memory: Memory) -> None:
        run_network(self._surface, Surface.of_frame(self._target), weights, strength, self._threads, memory)

    def copy(self) -> None:
        self.source.copy_to(self._target)

    def new_history(self, layout: PixelFormat) -> np.ndarray:
        return aligned(np.zeros, history_words(self.source.width, self.source.height, block_words(layout)), np.uint32)

    def sample(self, history: np.ndarray, blend: Blend) -> np.ndarray:
        return sample_measures(self._surface, history, blend)
