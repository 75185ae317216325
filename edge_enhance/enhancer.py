"""`Enhancer`: the public object. It joins an estimator and a transform."""

from __future__ import annotations

import copy
import hashlib
from numbers import Real
from pathlib import Path
from typing import Any, Iterable, TypeVar

import numpy as np

from . import __version__
from .backends.native import NativeEstimator
from .errors import InputError
from .frame import Frame
from .kernels.curve_map import apply_curve_map
from .kernels.pixels import NO_MEMORY
from .kernels.scene import automatic_strength
from .kernels.surface import Surface
from .kernels.threads import usable_cores
from .kernels.thumbnail import make_thumbnail
from .temporal.state import StreamState
from .weights import load_weights

Picture = TypeVar("Picture", np.ndarray, Frame)


class Enhancer:
    """Brightens night pictures. Calls are thread-safe and keep no memory of each other.

    `model` is a bundled model's name or a weights file. `exact` runs the network on every pixel instead of on a
    thumbnail. `strength` is "auto", or from 0 (untouched) to 1 (the model's full effect). `threads` defaults to the
    cores that this process may use.
    """

    def __init__(
        self,
        model: str | Path = "u3lie",
        *,
        exact: bool = False,
        strength: float | str = "auto",
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        if not (strength == "auto" or (isinstance(strength, Real) and 0 <= float(strength) <= 1)):
            raise InputError(f"the strength cannot be {strength!r}; give 'auto' or a number from 0 to 1")
        if device not in ("auto", "cpu"):
            raise InputError(f"the device cannot be {device!r}: this release has only CPU kernels; use 'cpu'")
        if threads is not None and not (isinstance(threads, int) and threads >= 1):
            raise InputError(f"the thread count cannot be {threads!r}; give a whole number of at least 1")
        self.model, self.exact, self.device = str(model), exact, "cpu"
        self.strength: float | str = strength
        self._threads = threads
        self._weights = load_weights(model)
        self._estimator = NativeEstimator(self._weights, self.model)
        self._fixed_amounts: np.ndarray | None = None

    @property
    def fingerprint(self) -> str:
        """Equal for two enhancers only if they give the same pictures."""
        digest = hashlib.sha256(f"{__version__} {self.exact} {self.strength} {self._weights.thumbnail}".encode())
        for _, tensor in sorted(self._weights.tensors.items()):
            digest.update(tensor.tobytes())
        digest.update(b"" if self._fixed_amounts is None else self._fixed_amounts.tobytes())
        return digest.hexdigest()

    def fixed(self, pictures: Iterable[np.ndarray | Frame]) -> Enhancer:
        """An enhancer that gives every pixel of every picture one tone curve: the typical one for `pictures`.

        A point on the ground then looks the same in each photograph, as photogrammetry needs.
        """
        amounts = []
        for picture in pictures:
            thumbnail = self._thumbnail(Surface.of_frame(_as_frame(picture)))
            curve_map = self._estimator.estimate(thumbnail, self._strength(thumbnail), self._thread_count())
            # The curve moves mid-tones most, so their amounts count most.
            amounts.append(np.average(curve_map, weights=thumbnail * (1 - thumbnail) + 1e-6))
        if not amounts:
            raise InputError("a fixed correction needs pictures to measure; give at least one")
        fixed = copy.copy(self)
        fixed.exact, fixed._fixed_amounts = False, np.full((3, 1, 1), round(np.median(amounts), 4), np.float32)
        return fixed

    def __call__(self, picture: Picture, *, out: Picture | None = None) -> Picture:
        """Enhance an RGB, RGBA or grey array, or a `Frame`, into a new one or into `out`, which may be itself."""
        return self._call(picture, out, None, None)

    def stream(self, *, denoise: bool = True) -> Stream:
        """The same call for one camera or clip: steady over time and, unless turned off, with less noise."""
        return Stream(self, denoise)

    def changes(self, picture: np.ndarray | Frame) -> bool:
        """False if a call would return the pixels as they are, as in daylight."""
        if self._fixed_amounts is not None:
            return bool(self._fixed_amounts.any())
        return self._strength(self._thumbnail(Surface.of_frame(_as_frame(picture)))) > 0

    def _call(
        self, picture: Picture, out: Picture | None, state: StreamState | None, timestamp: float | None
    ) -> Picture:
        source = _as_frame(picture)
        target = source.empty_like() if out is None else _checked_target(source, _as_frame(out))
        if out is not None and _reads_own_output(source, target, self.exact):
            source = source.copy_to(source.empty_like())
        if state is not None:
            state.advance(source, source.timestamp if timestamp is None else timestamp)
        self._enhance(source, target, state)
        if out is not None:
            return out
        result: Any = target.planes[0].reshape(picture.shape) if isinstance(picture, np.ndarray) else target
        return result

    def _enhance(self, source: Frame, target: Frame, state: StreamState | None) -> None:
        surface, threads = Surface.of_frame(source), self._thread_count()
        needs_thumbnail = state is not None or self.strength == "auto" or (self.strength and not self.exact)
        thumbnail = self._thumbnail(surface) if needs_thumbnail else np.empty(0)
        if state is not None:
            thumbnail = state.observe(thumbnail)
        strength = self._strength(thumbnail)
        if state is not None and self.strength == "auto":
            strength = state.exposure.steady_strength(strength)
        if not (strength if self._fixed_amounts is None else self._fixed_amounts.any()):
            source.copy_to(target)
            return
        memory = NO_MEMORY if state is None else state.memory(surface, strength)
        if self.exact:
            self._estimator.enhance_exactly(surface, Surface.of_frame(target), strength, threads, memory)
            return
        if self._fixed_amounts is None:
            curve_map = self._estimator.estimate(thumbnail, strength, threads)
        else:
            curve_map = np.tile(self._fixed_amounts, (1, *thumbnail.shape[1:]))
        cell = self._weights.thumbnail.cell(source.width, source.height)
        apply_curve_map(surface, Surface.of_frame(target), curve_map, cell, threads, memory)

    def _thumbnail(self, surface: Surface) -> np.ndarray:
        return make_thumbnail(
            surface, self._weights.thumbnail.cell(surface.width, surface.height), self._thread_count()
        )

    def _strength(self, thumbnail: np.ndarray) -> float:
        return automatic_strength(thumbnail) if self.strength == "auto" else float(self.strength)

    def _thread_count(self) -> int:
        # Counted at each call, because a pickled enhancer may wake up on another machine.
        return self._threads or usable_cores()


class Stream:
    """Made by `Enhancer.stream`. Use each from one thread at a time; streams do not affect each other."""

    def __init__(self, enhancer: Enhancer, denoise: bool) -> None:
        self._enhancer, self._denoise = enhancer, denoise
        self._state = StreamState(denoise)
        self._prepared: set[str] = set()

    def __call__(self, picture: Picture, *, timestamp: float | None = None, out: Picture | None = None) -> Picture:
        """`timestamp` is in seconds. It defaults to the frame's own, or to 1/30 s after the last call."""
        self.prepare(_as_frame(picture).format)
        return self._enhancer._call(picture, out, self._state, timestamp)

    def prepare(self, format: str) -> None:
        """Load or compile every kernel for a pixel format. The first call does this itself, and is then late.

        Daylight uses few of them, and compiling the rest at dusk would freeze the picture in flight.
        """
        if format in self._prepared or self._enhancer.strength == 0:
            return
        full, state, black = copy.copy(self._enhancer), StreamState(self._denoise), Frame.empty(2, 2, format)
        full.strength = 1
        for plane in black.planes:
            plane.fill(0)
        for _ in range(2):
            full._call(black, None, state, None)
        self._prepared.add(format)


def _as_frame(picture: np.ndarray | Frame) -> Frame:
    return picture if isinstance(picture, Frame) else Frame.from_array(picture)


def _checked_target(source: Frame, target: Frame) -> Frame:
    if (target.width, target.height, target.format) != (source.width, source.height, source.format):
        raise InputError(f"out is {target} but the picture is {source}; give the same size and format")
    if not all(plane.flags.writeable for plane in target.planes):
        raise InputError("out is read-only; give a writable array, or leave it out")
    target.matrix, target.full_range, target.timestamp = source.matrix, source.full_range, source.timestamp
    return target


def _reads_own_output(source: Frame, target: Frame, exact: bool) -> bool:
    """Whether writing `target` could change pixels that are still to be read."""
    in_place = all(
        a.ctypes.data == b.ctypes.data and a.strides == b.strides for a, b in zip(source.planes, target.planes)
    )
    if in_place:
        return exact
    return any(np.may_share_memory(a, b) for a in source.planes for b in target.planes)
