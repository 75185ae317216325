"""Still pictures. Only the pixels change: each writer puts new ones into a copy of the original file's structure."""

from __future__ import annotations

import io
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...files import check_input
from ...frame import Frame
from . import jpeg, png, simple, tiff
from .reading import Still, open_still

__all__ = ["Still", "find_stills", "is_still", "open_still", "output_format", "read_rgb", "sniff_suffix", "write_still"]

SUFFIXES = {
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    ".png": "PNG",
    ".webp": "WEBP",
    ".bmp": "BMP",
}
_WRITERS = {"JPEG": jpeg.write, "PNG": png.write, "TIFF": tiff.write, "WEBP": simple.write, "BMP": simple.write}
_LONGEST_SIDES = {"JPEG": 65_500, "WEBP": 16_383}


def is_still(path: Path) -> bool:
    """By its name."""
    return path.suffix.lower() in SUFFIXES


def find_stills(folder: Path) -> list[Path]:
    """Every picture below a folder, without hidden ones such as the `._` files that macOS leaves."""
    return sorted(
        path
        for path in folder.rglob("*")
        if is_still(path)
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def sniff_suffix(path: Path) -> str | None:
    """The usual suffix for what a file holds, if that is a picture."""
    check_input(path)
    with suppress(InputError), open_still(path) as still:
        # Motion JPEG begins like a picture.
        if path.suffix.lower() not in (".mjpg", ".mjpeg"):
            return next(suffix for suffix, kind in SUFFIXES.items() if kind == still.format)
    return None


def read_rgb(path: Path) -> np.ndarray:
    """H x W x 3 of uint8, as stored: the orientation tag is not applied."""
    with open_still(path) as still:
        pixels = _eight_bit(still.decode().planes[0])
    return np.ascontiguousarray(pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., :1].repeat(3, 2))


def output_format(path: Path) -> str:
    if not is_still(path):
        raise InputError(f"{path}: not a name for a picture; end it with .jpg, .png, .tif, .webp or .bmp")
    return SUFFIXES[path.suffix.lower()]


def write_still(partial: Path, path: Path, frame: Frame, original: Still | None = None) -> list[str]:
    """Write a packed RGB or grey frame to `partial`, in the format that `path` names. Returns notes on any loss."""
    kind, pixels, notes = output_format(path), frame.planes[0], []
    if original is not None and original.is_padded:
        pixels = pixels if kind == "JPEG" else pixels[..., :3]
    elif pixels.shape[2] in (2, 4) and kind in ("JPEG", "BMP"):
        if pixels[..., -1].min() < np.iinfo(pixels.dtype).max:
            raise InputError(f"{path}: {kind} cannot hold the picture's transparency; end the name with .png or .tif")
        pixels = pixels[..., :-1]
    if max(frame.width, frame.height) > _LONGEST_SIDES.get(kind, max(frame.width, frame.height)):
        raise InputError(f"{path}: {kind} holds at most {_LONGEST_SIDES[kind]} pixels a side; end the name with .png")
    if pixels.dtype == np.uint16 and kind not in ("PNG", "TIFF"):
        pixels = _eight_bit(pixels)
        notes.append(f"{path}: {kind} holds 8 bits, not the input's 16")
    if original is not None and original.format == kind:
        try:
            with original.path.open("rb") as template:
                _WRITERS[kind](partial, pixels, template)
        except struct.error as error:
            raise InputError(f"{original.path}: its metadata is damaged; copy it again from its source") from error
        return notes + [f"{path}: {loss}" for loss in original.losses]
    metadata = original.metadata() if original else {}
    if metadata and kind == "BMP":
        notes.append(f"{path}: BMP cannot hold the input's metadata")
    try:
        blank = simple.blank_file(kind, metadata)
    except ValueError as error:
        raise InputError(f"{path}: {kind} cannot hold the input's metadata ({error}); keep its format") from error
    _WRITERS[kind](partial, pixels, io.BytesIO(blank))
    return notes


def _eight_bit(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.dtype == np.uint8 else ((np.arange(2**16) + 128) // 257).astype(np.uint8)[pixels]
