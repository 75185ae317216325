"""`Enhancer`: the public object. It joins an estimator and a transform."""

from __future__ import annotations

from numbers import Real
from pathlib import Path
from typing import TypeVar

import numpy as np

from .backends.native import NativeEstimator
from .errors import InputError
from .frame import Frame
from .kernels.curve_map import apply_curve_map
from .kernels.scene import automatic_strength
from .kernels.surface import Surface
from .kernels.threads import usable_cores
from .kernels.thumbnail import make_thumbnail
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
        self.model, self.exact, self.strength, self.device = str(model), exact, strength, "cpu"
        self._threads = threads or usable_cores()
        weights = load_weights(model)
        self._thumbnail_rule = weights.thumbnail
        self._estimator = NativeEstimator(weights, self.model, self._threads)

    def __call__(self, picture: Picture, *, out: Picture | None = None) -> Picture:
        """Enhance an RGB, RGBA or grey array, or a `Frame`, into a new one like it or into `out`, which may be itself."""
        source = _as_frame(picture)
        target = source.empty_like() if out is None else _checked_target(source, _as_frame(out))
        if out is not None and _reads_own_output(source, target, self.exact):
            source = source.copy_to(source.empty_like())
        self._enhance(source, target)
        if out is not None:
            return out
        return target if isinstance(picture, Frame) else target.planes[0].reshape(picture.shape)

    def _enhance(self, source: Frame, target: Frame) -> None:
        surface = Surface.of_frame(source)
        cell = self._thumbnail_rule.cell(source.width, source.height)
        needs_thumbnail = self.strength == "auto" or (self.strength and not self.exact)
        thumbnail = make_thumbnail(surface, cell, self._threads) if needs_thumbnail else np.empty(0)
        strength = automatic_strength(thumbnail) if self.strength == "auto" else float(self.strength)
        if strength == 0:
            source.copy_to(target)
        elif self.exact:
            self._estimator.enhance_exactly(surface, Surface.of_frame(target), strength)
        else:
            curve_map = self._estimator.estimate(thumbnail, strength)
            apply_curve_map(surface, Surface.of_frame(target), curve_map, cell, self._threads)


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
