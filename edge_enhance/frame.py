"""`Frame`: a picture in its own pixel format, over memory that it does not copy."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np

from .errors import InputError
from .formats import MATRICES, PixelFormat, find_format

MAX_PIXELS = 250_000_000
PIXELS_8K = 7680 * 4320
"""The limit for what is generated, or held whole as floats."""
MAX_SIDE = 65_535
_CACHE_LINE = 64
_ARRAY_FORMATS = {
    np.dtype(np.uint8): {1: "gray", 3: "rgb24", 4: "rgba"},
    np.dtype(np.uint16): {1: "gray16le", 3: "rgb48le", 4: "rgba64le"},
}


def check_size(width: int, height: int, name: object = "the frame") -> None:
    if width < 1 or height < 1:
        raise InputError(f"{name}: {width}x{height} has no pixels; give a picture of at least 1x1")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise size_refusal(name, f"{width}x{height}")


def check_within_8k(width: int, height: int, what: str) -> None:
    if width * height > PIXELS_8K:
        raise InputError(f"--size {width}x{height}: {what} goes up to 7680x4320; choose a smaller size")


def size_refusal(name: object, size: str) -> InputError:
    return InputError(
        f"{name}: {size} is past the limit of {MAX_PIXELS // 10**6} megapixels "
        f"and {MAX_SIDE} pixels a side; shrink it or cut it into parts"
    )


def array_format(dtype: np.dtype, shape: tuple[int, ...]) -> str:
    if dtype not in _ARRAY_FORMATS:
        raise InputError(f"an array of {dtype} is not a picture; convert it to uint8 (0..255) or uint16")
    channels = {2: 1, 3: shape[-1] if shape else 0}.get(len(shape), 0)
    if channels not in _ARRAY_FORMATS[dtype]:
        raise InputError(f"an array of shape {shape} is not a picture; give HxWx3, HxWx4 or HxW")
    return _ARRAY_FORMATS[dtype][channels]


def aligned(allocate: Callable[..., np.ndarray], count: int, dtype: Any = np.uint8) -> np.ndarray:
    """From `np.empty` or `np.zeros`. Vector stores that straddle cache lines are slow, and NumPy aligns to 16 bytes."""
    memory = allocate(count + _CACHE_LINE, dtype)
    return np.ndarray(count, dtype, memory, -memory.ctypes.data % _CACHE_LINE)


def plane_in(memory: Any, offset: int, stride: int, shape: tuple[int, int, int], dtype: np.dtype) -> np.ndarray:
    """A plane whose rows are dense, and `stride` bytes apart."""
    return np.ndarray(shape, dtype, memory, offset, (stride, shape[2] * dtype.itemsize, dtype.itemsize))


def _as_groups(plane: np.ndarray, samples: int, pixel_format: PixelFormat) -> np.ndarray:
    """A view of `plane` as rows x groups x samples."""
    if not isinstance(plane, np.ndarray) or plane.dtype != pixel_format.dtype:
        found = plane.dtype if isinstance(plane, np.ndarray) else type(plane).__name__
        raise InputError(f"a {pixel_format.name} plane must be a NumPy array of {pixel_format.dtype}, not {found}")
    if plane.ndim == 3 and plane.shape[2] == samples:
        return plane
    if plane.ndim == 2 and plane.shape[1] % samples == 0:
        return plane.reshape(plane.shape[0], plane.shape[1] // samples, samples)
    if plane.ndim == 3 and (plane.shape[2], samples) == (2, 4) and plane.shape[1] % 2 == 0:
        # OpenCV holds YUYV as H x W x 2. Where that can be regrouped only by a copy, writes would be lost.
        grouped = plane.reshape(plane.shape[0], plane.shape[1] // 2, 4)
        if np.may_share_memory(grouped, plane):
            return grouped
    raise InputError(f"a {pixel_format.name} plane cannot have shape {plane.shape}; give rows x columns x {samples}")


class Frame:
    """A picture's planes, and what is needed to read them.

    `planes` are NumPy arrays with any strides: one for packed formats, Y and UV for NV12, Y, U and V for I420.
    `matrix` defaults to BT.709 above 576 rows and BT.601 up to there, as players assume. `full_range` defaults to
    false for YUV and true for grey; RGB is always full range. `timestamp` is in seconds.
    """

    __slots__ = ("full_range", "height", "matrix", "pixel_format", "planes", "timestamp", "width")

    def __init__(
        self,
        planes: np.ndarray | Sequence[np.ndarray],
        format: str,
        *,
        matrix: str | None = None,
        full_range: bool | None = None,
        timestamp: float | None = None,
    ) -> None:
        self.pixel_format = pixel_format = find_format(format)
        layout = pixel_format.planes
        given: list[Any] = list(planes) if isinstance(planes, (list, tuple)) else [planes]
        if len(given) != len(layout):
            raise InputError(
                f"{pixel_format.name} has {len(layout)} planes, not {len(given)}; for one buffer use Frame.from_buffer"
            )
        self.planes = tuple(_as_groups(plane, len(kind.pattern), pixel_format) for plane, kind in zip(given, layout))
        self.height: int = self.planes[0].shape[0]
        self.width: int = self.planes[0].shape[1] * layout[0].wide
        check_size(self.width, self.height)
        for plane, kind in zip(self.planes, layout):
            if plane.shape != kind.shape(self.width, self.height):
                raise InputError(
                    f"the {kind.pattern} plane of a {self.width}x{self.height} {pixel_format.name} frame "
                    f"must have shape {kind.shape(self.width, self.height)}, not {plane.shape}"
                )
        self.matrix = matrix or ("bt709" if pixel_format.is_yuv and self.height > 576 else "bt601")
        if self.matrix not in MATRICES:
            raise InputError(f"unknown colour matrix {matrix!r}; use one of {', '.join(MATRICES)}")
        self.full_range = pixel_format.is_rgb or (not pixel_format.is_yuv if full_range is None else bool(full_range))
        self.timestamp = timestamp

    @classmethod
    def from_array(cls, array: np.ndarray) -> Frame:
        """Wrap an H x W x 3 RGB, H x W x 4 RGBA or H x W grey array of uint8 or uint16."""
        if not isinstance(array, np.ndarray):
            raise InputError(f"expected a NumPy array or a Frame, not {type(array).__name__}; use numpy.asarray")
        return cls(array, array_format(array.dtype, array.shape))

    @classmethod
    def from_buffer(
        cls, buffer: Any, width: int, height: int, format: str, *, strides: Sequence[int] | None = None, **tags: Any
    ) -> Frame:
        """Wrap memory that holds the planes one after another. `strides` are the bytes from row to row in each."""
        pixel_format = find_format(format)
        row_bytes = _row_bytes(pixel_format, width, height)
        strides = row_bytes if strides is None else strides
        if len(strides) != len(row_bytes) or any(given < least for given, least in zip(strides, row_bytes)):
            raise InputError(f"strides {list(strides)} do not fit {pixel_format.name}; give at least {row_bytes}")
        planes, offset = [], 0
        for kind, stride in zip(pixel_format.planes, strides):
            shape = kind.shape(width, height)
            try:
                planes.append(plane_in(buffer, offset, stride, shape, pixel_format.dtype))
            except (TypeError, ValueError, BufferError) as error:
                raise InputError(
                    f"the buffer does not hold a {width}x{height} {pixel_format.name} frame ({error}); "
                    "check its size and the strides"
                ) from error
            offset += shape[0] * stride
        return cls(planes, format, **tags)

    @classmethod
    def empty(cls, width: int, height: int, format: str, **tags: Any) -> Frame:
        """A new frame whose pixels are not yet set."""
        return cls.from_buffer(aligned(np.empty, packed_size(width, height, format)), width, height, format, **tags)

    @property
    def format(self) -> str:
        return self.pixel_format.name

    @property
    def strides(self) -> tuple[int, ...]:
        """Bytes from one row to the next, for each plane."""
        return tuple(plane.strides[0] for plane in self.planes)

    @property
    def nbytes(self) -> int:
        """Without any padding."""
        return sum([plane.nbytes for plane in self.planes])

    @property
    def tags(self) -> dict[str, Any]:
        """The keyword arguments that give another frame this one's colour and time."""
        return {"matrix": self.matrix, "full_range": self.full_range, "timestamp": self.timestamp}

    def empty_like(self, width: int | None = None) -> Frame:
        if width:
            return Frame.empty(width, self.height, self.format, **self.tags)
        return self.like_in(aligned(np.empty, self.nbytes))

    def like_in(self, memory: Any) -> Frame:
        """A frame like this one, over `nbytes` of other memory. Each call makes one, so nothing is checked again."""
        twin, planes, offset = object.__new__(Frame), [], 0
        for plane in self.planes:
            planes.append(np.ndarray(plane.shape, plane.dtype, memory, offset))
            offset += plane.nbytes
        twin.planes, twin.pixel_format = tuple(planes), self.pixel_format
        twin.width, twin.height = self.width, self.height
        twin.matrix, twin.full_range, twin.timestamp = self.matrix, self.full_range, self.timestamp
        return twin

    def rows(self, top: int, bottom: int) -> Frame:
        """A view, from an even row."""
        kinds = self.pixel_format.planes
        planes = [plane[top // kind.tall : -(-bottom // kind.tall)] for plane, kind in zip(self.planes, kinds)]
        return Frame(planes, self.format, **self.tags)

    def view(self, **tags: Any) -> Frame:
        """The same pixels as another frame, with any tags changed."""
        return Frame(self.planes, self.format, **{**self.tags, **tags})

    def copy_to(self, target: Frame) -> Frame:
        for plane, copy in zip(self.planes, target.planes):
            np.copyto(copy, plane)
        return target

    def __repr__(self) -> str:
        colour = f" {self.matrix} {'full' if self.full_range else 'limited'}" if self.pixel_format.is_yuv else ""
        return f"<Frame {self.width}x{self.height} {self.format}{colour}>"


def packed_size(width: int, height: int, format: str) -> int:
    """The bytes in a frame that has no padding."""
    pixel_format = find_format(format)
    rows = zip(_row_bytes(pixel_format, width, height), pixel_format.planes)
    return sum(row * kind.shape(width, height)[0] for row, kind in rows)


def _row_bytes(pixel_format: PixelFormat, width: int, height: int) -> list[int]:
    check_size(width, height)
    if width % pixel_format.planes[0].wide:
        raise InputError(f"{pixel_format.name} holds pixels in pairs, so {width} is no width for it; make it even")
    shapes = (kind.shape(width, height) for kind in pixel_format.planes)
    return [groups * samples * pixel_format.dtype.itemsize for _, groups, samples in shapes]
