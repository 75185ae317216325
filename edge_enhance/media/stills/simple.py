"""What Pillow writes as it is: WebP, BMP, and the one-pixel files that carry metadata into another format."""

from __future__ import annotations

import io
import struct
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

_WEBP_QUALITY = 95
_EXIF_HEADER = b"Exif\0\0"


def as_image(pixels: np.ndarray, fourth: str = "A") -> Image.Image:
    """Pillow shares the memory of one-sample and four-sample pixels, and copies the others."""
    mode = ("L", "LA", "RGB", "RGB" + fourth)[pixels.shape[2] - 1]
    data: Any = np.ascontiguousarray(pixels)
    return Image.frombuffer(mode, (pixels.shape[1], pixels.shape[0]), data, "raw", mode, 0, 1)


def write(path: Path, pixels: np.ndarray, template: IO[bytes]) -> None:
    lossless = _is_lossless_webp(template)
    original = Image.open(template)
    kept = {name: original.info[name] for name in ("icc_profile", "exif", "xmp", "dpi") if original.info.get(name)}
    quality = 50 if lossless else _WEBP_QUALITY  # For lossless pictures it means effort.
    as_image(pixels).save(path, original.format, lossless=lossless, quality=quality, exact=True, **kept)


def _is_lossless_webp(file: IO[bytes]) -> bool:
    if file.read(12)[8:] != b"WEBP":
        return False
    while True:
        name, size = struct.unpack("<4sI", file.read(8))
        if name in (b"VP8 ", b"VP8L"):
            return name == b"VP8L"
        file.seek(size + size % 2, io.SEEK_CUR)


def jpeg_segment(name: str, data: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, 0xFE if name == "COM" else 0xE0 + int(name[3:]), len(data) + 2) + data


def blank_file(kind: str, metadata: dict[str, bytes]) -> bytes:
    options: dict[str, Any] = dict(metadata)
    xmp, exif = options.get("xmp"), options.get("exif", _EXIF_HEADER)
    if "exif" in options and not exif.startswith(_EXIF_HEADER):
        options["exif"] = _EXIF_HEADER + exif
    if kind == "JPEG":
        options["subsampling"] = 0
        if options.pop("xmp", None):  # Pillow 10 has no such option.
            data = b"http://ns.adobe.com/xap/1.0/\0" + metadata["xmp"]
            if len(data) > 2**16 - 3:
                raise ValueError("its XMP is too long")
            options["extra"] = jpeg_segment("APP1", data)
    elif kind == "PNG" and xmp:
        options["pnginfo"] = PngImagePlugin.PngInfo()
        options["pnginfo"].add_itxt("XML:com.adobe.xmp", xmp)
    elif kind == "TIFF":
        tags = Image.Exif()
        tags.load(options.get("exif", b""))
        if xmp:
            tags[ExifTags.Base.XMLPacket] = xmp
        options["exif"] = tags
    file = io.BytesIO()
    Image.new("RGB", (1, 1)).save(file, kind, **options)
    return file.getvalue()
