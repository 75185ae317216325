"""Writing a PNG of 8 or 16 bits with another one's ancillary chunks, byte for byte. Pillow can do neither."""

from __future__ import annotations

import io
import struct
import zlib
from pathlib import Path
from typing import IO, Iterator

import numpy as np

_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
# These describe the old pixels or their encoding.
_STALE = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"sBIT", b"bKGD", b"hIST", b"iDOT", b"acTL", b"fcTL"}
_STRIP_BYTES = 2**20
_UP_FILTER = 2
COMPRESSION_LEVEL = 1
"""On photographs, higher levels take several times as long to save a few per cent."""


def write(path: Path, pixels: np.ndarray, template: IO[bytes]) -> None:
    height, width, samples = pixels.shape
    with path.open("wb") as file:
        file.write(template.read(8))
        file.write(_chunk(b"IHDR", struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, _COLOUR_TYPES[samples])))
        file.writelines(_kept_chunks(template))
        file.writelines(_chunk(b"IDAT", data) for data in _compressed(pixels) if data)
        file.write(_chunk(b"IEND", b""))


def _chunk(name: bytes, data: bytes) -> bytes:
    return struct.pack(">I4s", len(data), name) + data + struct.pack(">I", zlib.crc32(data, zlib.crc32(name)))


def _kept_chunks(template: IO[bytes]) -> Iterator[bytes]:
    for header in iter(lambda: template.read(8), b""):
        size, name = struct.unpack(">I4s", header) if len(header) == 8 else (0, b"IEND")
        if name == b"IEND":
            return
        if name in _STALE:
            template.seek(size + 4, io.SEEK_CUR)
        else:
            yield header + template.read(size + 4)


def _compressed(pixels: np.ndarray) -> Iterator[bytes]:
    compressor = zlib.compressobj(COMPRESSION_LEVEL)
    above = np.zeros((1, pixels[0].nbytes), np.uint8)
    count = -(-_STRIP_BYTES // above.size)
    for top in range(0, len(pixels), count):
        strip = np.ascontiguousarray(pixels[top : top + count], pixels.dtype.newbyteorder(">"))
        rows = strip.reshape(len(strip), -1).view(np.uint8)
        yield compressor.compress(np.insert(np.diff(rows, axis=0, prepend=above), 0, _UP_FILTER, axis=1).tobytes())
        above = rows[-1:]
    yield compressor.flush()
