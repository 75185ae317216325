"""What a caller passes in and gets back, as the source and the target of a pass."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import InputError
from ..frame import Frame, array_format
from .spare_frames import SpareFrames


def host_frames(picture: Any, out: Any, exact: bool, spares: SpareFrames) -> tuple[Frame, Frame, Any]:
    """The source, the target, and what the call returns."""
    source = as_frame(picture)
    if out is None:
        target = spares.empty_like(source)
        return source, target, target if source is picture else target.planes[0].reshape(picture.shape)
    target = _checked_target(source, as_frame(out))
    if _reads_own_output(source, target, exact):
        source = source.copy_to(source.empty_like())
    return source, target, out


def format_of(picture: Any) -> str:
    if isinstance(picture, np.ndarray):
        return array_format(picture.dtype, picture.shape)
    if not is_on_gpu(picture):
        return as_frame(picture).format
    described = picture.__cuda_array_interface__
    return array_format(np.dtype(described["typestr"]), tuple(described["shape"]))


def is_on_gpu(picture: object) -> bool:
    return not isinstance(picture, (np.ndarray, Frame)) and hasattr(picture, "__cuda_array_interface__")


def as_frame(picture: Any) -> Frame:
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
