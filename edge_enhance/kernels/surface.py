"""`Surface`: a frame as the kernels see it. Its pixel format is part of its type, so each gets its own code."""

from __future__ import annotations

import struct
from functools import lru_cache
from typing import Any, NamedTuple, Sequence

import numpy as np
from numba import types
from numba.extending import NativeValue, make_attribute_wrapper, models, overload_attribute, register_model, unbox

from ..formats import MATRICES, PixelFormat, Plane
from ..frame import Frame

PLANAR_FLOATS = PixelFormat("rgbpf32", (Plane("R"), Plane("G"), Plane("B")), bits=32)
MAX_PLANES = 3


class Colour(NamedTuple):
    """The constants that take a frame's codes to RGB in 0..1, and a change in RGB back to codes."""

    luma_scale: float
    red_per_v: float
    green_per_u: float
    green_per_v: float
    blue_per_u: float
    red_offset: float
    green_offset: float
    blue_offset: float
    red_share: float
    green_share: float
    blue_share: float
    luma_span: float
    u_span: float
    v_span: float


@lru_cache(maxsize=None)
def colour_constants(pixel_format: PixelFormat, matrix: str, full_range: bool) -> Colour:
    red, blue = MATRICES[matrix]
    green = 1 - red - blue
    unit = 2 ** (pixel_format.bits - 8)
    top = 1 if pixel_format.is_floats else 2**pixel_format.bits - 1
    black, luma_span, chroma_span = (0, top, top) if full_range else (16 * unit, 219 * unit, 224 * unit)
    # Grey has no chroma planes, and they read as zero.
    neutral = 128 * unit if pixel_format.is_yuv else 0
    u_span, v_span = chroma_span / (2 - 2 * blue), chroma_span / (2 - 2 * red)
    green_per_u, green_per_v = -blue / green / u_span, -red / green / v_span
    offsets = (-black / luma_span - neutral * gain for gain in (1 / v_span, green_per_u + green_per_v, 1 / u_span))
    to_rgb = (1 / luma_span, 1 / v_span, green_per_u, green_per_v, 1 / u_span, *offsets)
    return Colour(*np.array([*to_rgb, red, green, blue, luma_span, u_span, v_span], np.float32))


@lru_cache(maxsize=None)
def _packed_colour(pixel_format: PixelFormat, matrix: str, full_range: bool) -> bytes:
    return np.array(colour_constants(pixel_format, matrix, full_range)).tobytes()


class SurfaceType(types.Type):
    def __init__(self, pixel_format: PixelFormat) -> None:
        self.pixel_format = pixel_format
        super().__init__(f"Surface_{pixel_format.name}")


_surface_type = lru_cache(maxsize=None)(SurfaceType)


class Surface:
    """Packs what a kernel needs into bytes once, so that each thread's call unpacks them with one load."""

    __slots__ = ("_numba_type_", "_planes", "height", "packed", "width")

    def __init__(
        self, pixel_format: PixelFormat, planes: Sequence[np.ndarray], width: int, matrix: str, full_range: bool
    ) -> None:
        self._numba_type_ = _surface_type(pixel_format)
        self._planes = planes  # The addresses below are good only while these live.
        self.width, self.height = width, len(planes[0])
        dense, geometry = True, []
        for plane in planes:
            _, group_stride, sample_stride = plane.strides
            samples = plane.shape[2]
            dense &= group_stride == samples * plane.itemsize and (samples == 1 or sample_stride == plane.itemsize)
            geometry += [plane.ctypes.data, *plane.strides]
        geometry += [0] * (4 * MAX_PLANES - len(geometry))
        self.packed = struct.pack(f"{3 + len(geometry)}q", width, self.height, dense, *geometry)
        self.packed += _packed_colour(pixel_format, matrix, full_range)

    @classmethod
    def of_frame(cls, frame: Frame) -> Surface:
        return cls(frame.pixel_format, frame.planes, frame.width, frame.matrix, frame.full_range)

    @classmethod
    def of_floats(cls, planes: np.ndarray) -> Surface:
        """Over a 3 x H x W array of float32 RGB in 0..1."""
        return cls(PLANAR_FLOATS, list(planes[..., None]), planes.shape[2], "bt601", True)


@register_model(SurfaceType)
class _SurfaceModel(models.StructModel):
    def __init__(self, manager: Any, surface: SurfaceType) -> None:
        members = [
            ("width", types.int64),
            ("height", types.int64),
            ("dense", types.int64),
            # For each plane: its address, then the bytes to the next row, group and sample.
            ("planes", types.UniTuple(types.UniTuple(types.int64, 4), MAX_PLANES)),
            ("colour", types.NamedUniTuple(types.float32, len(Colour._fields), Colour)),
        ]
        super().__init__(manager, surface, members)


for _member in ("width", "height", "colour"):
    make_attribute_wrapper(SurfaceType, _member, _member)


def _define_constant(name: str) -> None:
    """Expose a property of the pixel format. LLVM then drops the branches that a format never takes."""

    @overload_attribute(SurfaceType, name, inline="always")
    def constant(surface):  # type: ignore[no-untyped-def]  # Numba wants the two signatures to be equal.
        answer = getattr(surface.pixel_format, name)
        return lambda surface: answer


_define_constant("is_rgb")
_define_constant("is_floats")


@unbox(SurfaceType)
def _unbox(kind: SurfaceType, surface: Any, call: Any) -> Any:
    packed = call.pyapi.object_getattr_string(surface, "packed")
    address = call.builder.bitcast(call.pyapi.bytes_as_string(packed), call.context.get_value_type(kind).as_pointer())
    value = call.builder.load(address, align=8)
    call.pyapi.decref(packed)
    return NativeValue(value)
