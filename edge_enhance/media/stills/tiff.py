"""Writing a TIFF with another one's tags.

EXIF, GPS, MakerNote and GeoTIFF tags point to absolute places in the file, and no library moves them all. So every
byte but the pixels stays where it was. New strips go where the old ones lay, and a new directory goes at the end.
"""

from __future__ import annotations

import io
import shutil
import struct
import zlib
from pathlib import Path
from typing import IO, Any, Iterator

import numpy as np
from PIL import ExifTags, Image

from .png import COMPRESSION_LEVEL

Tag = ExifTags.Base
LAYOUT_TAGS = {
    *(Tag.ImageWidth, Tag.ImageLength, Tag.BitsPerSample, Tag.SamplesPerPixel, Tag.SampleFormat, Tag.ExtraSamples),
    *(Tag.Compression, Tag.Predictor, Tag.FillOrder, Tag.PlanarConfiguration, Tag.JPEGTables),
    *(Tag.PhotometricInterpretation, Tag.ColorMap, Tag.YCbCrSubSampling, Tag.YCbCrPositioning, Tag.ReferenceBlackWhite),
    *(Tag.StripOffsets, Tag.RowsPerStrip, Tag.StripByteCounts, Tag.MinSampleValue, Tag.MaxSampleValue),
    *(Tag.TileWidth, Tag.TileLength, Tag.TileOffsets, Tag.TileByteCounts),
}
_SHORT, _LONG = 3, 4
_UNCOMPRESSED, _DEFLATE = 1, 8
_STRIP_BYTES = 2**18
# Writers pad between pieces of pixel data, by less than any tag's value could fill.
_PADDING = 4


def write(path: Path, pixels: np.ndarray, template: IO[bytes]) -> None:
    original: Any = Image.open(template)
    tags = original.tag_v2
    compress = tags.get(Tag.Compression, _UNCOMPRESSED) != _UNCOMPRESSED
    height, width, samples = pixels.shape
    rows = -(-_STRIP_BYTES // pixels[0].nbytes)
    template.seek(0)
    with path.open("w+b") as file:
        shutil.copyfileobj(template, file)
        directory = _Directory(file)
        free, end = _clear_pixels(file, tags)
        offsets, sizes = [], []
        for strip in _strips(pixels, rows, directory.order, compress):
            if free + len(strip) <= end:
                offsets.append(file.seek(free))
                free += len(strip)
            else:
                offsets.append(file.seek(0, io.SEEK_END))
            sizes.append(file.write(strip))
        directory.replace_layout(
            {
                Tag.ImageWidth: (_LONG, [width]),
                Tag.ImageLength: (_LONG, [height]),
                Tag.BitsPerSample: (_SHORT, [8 * pixels.itemsize] * samples),
                Tag.Compression: (_SHORT, [_DEFLATE if compress else _UNCOMPRESSED]),
                Tag.PhotometricInterpretation: (_SHORT, [2 if samples > 2 else 1]),
                Tag.StripOffsets: (_LONG, offsets),
                Tag.SamplesPerPixel: (_SHORT, [samples]),
                Tag.RowsPerStrip: (_LONG, [rows]),
                Tag.StripByteCounts: (_LONG, sizes),
                Tag.PlanarConfiguration: (_SHORT, [1]),
                Tag.Predictor: (_SHORT, [2] if compress else []),
                Tag.ExtraSamples: (_SHORT, [2] if samples in (2, 4) else []),
            }
        )


def _strips(pixels: np.ndarray, rows: int, order: Any, compress: bool) -> Iterator[bytes]:
    for top in range(0, len(pixels), rows):
        strip = pixels[top : top + rows]
        if compress:
            strip = np.diff(strip, axis=1, prepend=pixels.dtype.type(0))
        data = np.ascontiguousarray(strip, pixels.dtype.newbyteorder(order)).tobytes()
        yield zlib.compress(data, COMPRESSION_LEVEL) if compress else data


def pixel_extents(tags: Any) -> list[tuple[int, int]]:
    """The offset and size of each strip or tile."""
    offsets = tags.get(Tag.TileOffsets) or tags.get(Tag.StripOffsets, ())
    sizes = tags.get(Tag.TileByteCounts) or tags.get(Tag.StripByteCounts, ())
    return sorted(extent for extent in zip(offsets, sizes) if all(extent))


def _clear_pixels(file: IO[bytes], tags: Any) -> tuple[int, int]:
    """Blank the old pixels, and return the longest stretch that they leave free."""
    length = file.seek(0, io.SEEK_END)
    stretches = [[0, 0]]
    for offset, size in pixel_extents(tags):
        file.seek(offset)
        file.write(bytes(size))
        if offset - stretches[-1][1] > _PADDING:
            stretches.append([offset, offset])
        stretches[-1][1] = offset + size
    start, end = max(stretches, key=lambda stretch: stretch[1] - stretch[0])
    if end == length:
        file.truncate(start)
        return 0, 0
    return start, end


class _Directory:
    """The first directory of a classic TIFF or a BigTIFF, as raw entries."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        file.seek(0)
        self.order = "<" if file.read(2) == b"II" else ">"
        self._count, self._offset = ("Q", "Q") if self._read("H")[0] == 43 else ("H", "I")
        self._size = struct.calcsize(self._offset)
        self._entry = f"HH{self._offset}{self._size}s"
        file.seek(self._size)
        file.seek(*self._read(self._offset))
        self._entries = [self._read(self._entry) for _ in range(*self._read(self._count))]

    def replace_layout(self, layout: dict[int, tuple[int, list[int]]]) -> None:
        """Append a directory with these tags for the old layout's, and make it the only one: overviews are stale."""
        entries = [entry for entry in self._entries if entry[0] not in LAYOUT_TAGS]
        for tag, (kind, values) in layout.items():
            data = self._pack(f"{len(values)}{'H' if kind == _SHORT else 'I'}", *values)
            if len(data) > self._size:
                data = self._pack(self._offset, self._append(data))
            if values:
                entries.append((tag, kind, len(values), data))
        packed = [self._pack(self._count, len(entries)), *(self._pack(self._entry, *one) for one in sorted(entries))]
        start = self._append(b"".join(packed) + bytes(self._size))
        self._file.seek(self._size)
        self._file.write(self._pack(self._offset, start))

    def _read(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(self.order + layout, self._file.read(struct.calcsize(self.order + layout)))

    def _pack(self, layout: str, *values: Any) -> bytes:
        return struct.pack(self.order + layout, *values)

    def _append(self, data: bytes) -> int:
        end = self._file.seek(0, io.SEEK_END)
        self._file.write(bytes(end % 2) + data)
        return end + end % 2
