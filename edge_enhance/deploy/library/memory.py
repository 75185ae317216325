"""A stream's one block of memory, as the arrays and surfaces that the kernels take. Only compiled code runs this."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from ...formats import MATRICES, PixelFormat, find_format
from ...kernels import lite
from ...kernels.apply import GRID_CHANNELS, plan_applying
from ...kernels.compiler import inline, routine
from ...kernels.constants import LITE_CELLS
from ...kernels.denoise import SAMPLING_FLOATS, sample_steps
from ...kernels.exposure import EXPOSURE
from ...kernels.following import FOLLOWING
from ...kernels.history import BLEND_FLOATS, history_traits
from ...kernels.layers import SCRATCH_FLOATS
from ...kernels.past import block_words, history_format, history_words
from ...kernels.surface import MAX_PLANES, PLANAR_FLOATS, Colour, SurfaceType, colour_constants
from ...kernels.thumbnail import plan_shrinking
from ...weights.contract import cell_size
from .job import CURVE, FORMATS, JOB

_cell_size = inline(cell_size)
_LINE = 64
_SURFACE = np.dtype([("geometry", "i8", 3 + 4 * MAX_PLANES), ("colour", "f4", len(Colour._fields))], align=True)
_SURFACE_BYTES = _SURFACE.itemsize
SOURCE, TARGET, THUMBNAIL, MAP = range(4)
FRAME = np.dtype(
    [
        ("counter", "i8", 8),  # Alone in its cache line.
        ("task", "i8"),
        ("strength", "f8"),
        ("blend", "f4", BLEND_FLOATS),
        ("lanes", "f4", SAMPLING_FLOATS),
    ],
    align=True,
)
"""What one step of a frame leaves for the next."""
_FIXED_BYTES = (FRAME.itemsize, 4 * _SURFACE_BYTES, EXPOSURE.itemsize, FOLLOWING.itemsize)

LAYOUTS = tuple(map(find_format, FORMATS))
_ALL_LAYOUTS, FLOATS = (*LAYOUTS, PLANAR_FLOATS), len(LAYOUTS)
_BLOCK_WORDS = tuple(block_words(history_format(layout)) for layout in LAYOUTS)


def _plane_table(layout: PixelFormat) -> list[tuple[int, int, int, int]]:
    size = layout.dtype.itemsize
    planes = [(kind.wide, kind.tall, len(kind.pattern) * size, size) for kind in layout.planes]
    return planes + [(1, 1, 0, 0)] * (MAX_PLANES - len(planes))


PLANES = np.array(list(map(_plane_table, _ALL_LAYOUTS)))
"""For each plane: the columns and rows of a group, and the bytes of a group and of a sample."""
_COLOURS = np.array(
    [[[colour_constants(one, matrix, full) for full in (False, True)] for matrix in MATRICES] for one in _ALL_LAYOUTS]
)
TRAITS = np.array([[history_traits(layout, full) for full in (False, True)] for layout in LAYOUTS])


def _viewer(dtype: Any) -> Any:
    element = from_dtype(np.dtype(dtype))

    @intrinsic
    def view(_typing: Any, address: Any, shape: Any) -> Any:
        kind = types.Array(element, len(shape), "C")

        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            array, sizes = context.make_array(kind)(context, builder), cgutils.unpack_tuple(builder, arguments[1])
            strides = [cgutils.intp_t(np.dtype(dtype).itemsize)]
            for size in sizes[:0:-1]:
                strides.insert(0, builder.mul(strides[0], size))
            populate_array(array, builder.inttoptr(arguments[0], array.data.type), sizes, strides, strides[-1], None)
            return array._getvalue()

        return kind(types.int64, types.UniTuple(types.int64, len(shape))), generate

    return view


floats_at, bytes_at, words_at, jobs_at, frames_at = map(_viewer, (np.float32, np.uint8, np.uint32, JOB, FRAME))
exposures_at, followings_at, _surfaces_at = map(_viewer, (EXPOSURE, FOLLOWING, _SURFACE))


def surface_loader(layout: PixelFormat) -> Any:
    """Gives `load(places, slot)`, which reads a surface that `describe` wrote."""
    kind = SurfaceType(layout)

    @intrinsic
    def load(_typing: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return builder.load(builder.inttoptr(arguments[0], context.get_value_type(kind).as_pointer()), align=8)

        return kind(types.int64), generate

    return inline(lambda places, slot: load(places.surfaces + slot * _SURFACE_BYTES))


class Places(NamedTuple):
    """The thumbnail's cell and size, and the address of each part."""

    cell: int
    rows: int
    columns: int
    grid_rows: int
    grid_columns: int
    frame: int
    surfaces: int
    exposure: int
    following: int
    thumbnails: int
    """Four, each followed by room for a plane of its own size."""
    grids: int
    """Three, and then one for each member."""
    samples: int
    history: int
    scratch: int
    estimating: int
    applying: int
    """Where these two kernels' scratch begins in a thread's own. Each counts on finding it as it left it."""
    per_thread: int
    end: int


@inline
def _after(start: int, size: int) -> int:
    return start + -(-size // _LINE) * _LINE


@routine
def plane_size(layout: int, plane: int, width: int, height: int) -> Any:
    """The bytes in a row, and the rows."""
    kind = PLANES[layout, plane]
    return -(-width // kind[0]) * kind[2], -(-height // kind[1])


@routine
def places_of(job: Any) -> Places:
    width, height, is_curve = job.width, job.height, job.architecture == CURVE
    cell = _cell_size(job.longest_side, width, height)
    rows, columns = -(-height // cell), -(-width // cell)
    grid_rows, grid_columns = -(-rows // LITE_CELLS), -(-columns // LITE_CELLS)
    surfaces = _after(job.memory, _FIXED_BYTES[0])
    exposure = _after(surfaces, _FIXED_BYTES[1])
    following = _after(exposure, _FIXED_BYTES[2])
    thumbnails = _after(following, _FIXED_BYTES[3])
    grids = _after(thumbnails, 4 * 16 * rows * columns)
    samples = _after(grids, 4 * (3 + job.members) * GRID_CHANNELS * grid_rows * grid_columns)
    history = _after(samples, 4 * 3 * sample_steps(width, height)[2])
    scratch = _after(history, 4 * history_words(width, height, _BLOCK_WORDS[job.format]) if job.denoise else 0)
    estimating = _after(0, 4 * plan_shrinking(width, height, 1)[1])
    applying = _after(estimating, 4 * (SCRATCH_FLOATS if is_curve else lite.scratch_floats(rows, columns)))
    per_thread = _after(applying, 4 * plan_applying(width, height, 3 if is_curve else GRID_CHANNELS, 1)[1])
    return Places(
        *(cell, rows, columns, grid_rows, grid_columns, job.memory, surfaces, exposure, following, thumbnails, grids),
        *(samples, history, scratch, estimating, applying, per_thread, scratch + job.threads * per_thread),
    )


@routine
def describe(places: Places, slot: int, layout: int, size: Any, colour: Any) -> None:
    """Write a surface as `Surface` packs it, but for what `place_plane` adds."""
    surface = _surfaces_at(places.surfaces, (slot + 1,))[slot]
    surface.geometry[0], surface.geometry[1], surface.geometry[2] = size[0], size[1], 1
    for plane in range(MAX_PLANES):
        surface.geometry[5 + 4 * plane], surface.geometry[6 + 4 * plane] = PLANES[layout, plane, 2:]
    for at in range(len(surface.colour)):
        surface.colour[at] = _COLOURS[layout, colour[0], colour[1], at]


@inline
def place_plane(places: Places, slot: int, plane: int, address: int, stride: int) -> None:
    geometry = _surfaces_at(places.surfaces, (slot + 1,))[slot].geometry
    geometry[3 + 4 * plane], geometry[4 + 4 * plane] = address, stride


@routine
def describe_floats(places: Places, slot: int, start: int) -> None:
    """A surface over a thumbnail or a map."""
    describe(places, slot, FLOATS, (places.columns, places.rows), (0, 1))
    for plane in range(MAX_PLANES):
        place_plane(places, slot, plane, start + 4 * plane * places.rows * places.columns, 4 * places.columns)
