"""Opening a still, refusing what cannot be kept faithfully, and decoding it at its own depth and orientation."""

from __future__ import annotations

import re
import struct
import warnings
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterator

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ...errors import InputError, reason
from ...files import check_input
from ...frame import MAX_PIXELS, Frame, check_size, size_refusal
from . import jpeg
from .deep import decode_deep_colour, raw_mode_of
from .tiff import LAYOUT_TAGS, pixel_extents

Tag = ExifTags.Base
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")
_DECODE_ERRORS = (OSError, SyntaxError, ValueError, EOFError, IndexError, TypeError, struct.error)
_PACKED = {1: ("gray", "gray16le"), 2: ("ya8", "ya16le"), 3: ("rgb24", "rgb48le"), 4: ("rgba", "rgba64le")}
_STRIP_PIXELS = 2**16
_SENSOR_IN_XMP = re.compile(rb'ImageSource(?:="|>)(Infrared|MS_)|CentralWavelength|(BandName)')
_COLOUR_BANDS = re.compile(rb"BandName.{0,80}(RGB|Red<.{0,80}Green<.{0,80}Blue<)", re.DOTALL)


@lru_cache(maxsize=None)
def _set_up_pillow() -> None:
    """These settings are the whole process's, so only a program that opens a still gets them."""
    # Pillow's own guard, at 179 megapixels, lies inside our limit. Ours is checked before anything is decoded.
    Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    # Pillow warns of odd tags that are copied here without being read, and of sizes that are refused here anyway.
    warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin", category=UserWarning)
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@contextmanager
def open_still(path: Path) -> Iterator[Still]:
    """Reads only the header."""
    check_input(path)
    _set_up_pillow()
    # Given a name, Pillow maps an uncompressed file into memory, and a file that is cut short then kills the process.
    with path.open("rb") as file:
        with _decoding(path):
            image = Image.open(file, formats=_FORMATS)
            still = Still(path, image)
        yield still


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise size_refusal(path, "its size") from error
    except UnidentifiedImageError as error:
        raise InputError(
            f"{path}: not a JPEG, PNG, TIFF, WebP or BMP picture of a kind that can be read; save it as one"
        ) from error
    except _DECODE_ERRORS as error:
        raise InputError(f"{path}: damaged or cut short ({reason(error)}); copy it again from its source") from error


class Still:
    def __init__(self, path: Path, image: Any) -> None:
        check_size(image.width, image.height, path)
        self.path, self._image = path, image
        self.format = "JPEG" if image.format == "MPO" else image.format
        self._tags = dict(image.tag_v2) if self.format == "TIFF" else {}
        xmp = self._tags.get(Tag.XMLPacket) or image.info.get("xmp") or b""
        xmp = xmp[0] if isinstance(xmp, tuple) else xmp  # TIFF writers give this tag any of three types.
        self._xmp = xmp.encode("latin-1") if isinstance(xmp, str) else bytes(xmp)
        if "xmp" in image.info:
            image.info["xmp"] = self._xmp
        self.is_padded = False
        """Whether the decoded frame's fourth sample is only padding, which lets Pillow encode it without a copy."""
        pictures = getattr(image, "mpinfo", {}).get(0xB002, [])[1:]
        further = [one for one in pictures if "Thumbnail" not in one["Attribute"]["MPType"]]
        self.losses = ["the input's further embedded pictures are left out"] if further else []

    def measurement(self) -> str | None:
        """What the values measure, if they are not a photograph's."""
        sensor = _SENSOR_IN_XMP.search(self._xmp)
        exif = self._image.getexif() if self.format in ("JPEG", "TIFF") else {}
        make = str(exif.get(Tag.Make, "")).upper()
        flir = any(data.startswith(b"FLIR\0") for _, data in getattr(self._image, "applist", []))
        if flir or (sensor and sensor[1] == b"Infrared") or ("DJI" in make and self.path.stem.upper().endswith("_T")):
            return "thermal"
        if sensor and (sensor[1] or not _COLOUR_BANDS.search(self._xmp)):
            return "multispectral"
        if self._image.mode in ("F", "I") and self.format == "TIFF":
            return "floating-point or signed"
        return "thermal" if "FLIR" in make and self._image.mode.startswith("I") else None

    def metadata(self) -> dict[str, bytes]:
        """ICC, EXIF and XMP, for a file in another format."""
        with self.path.open("rb") as file, _decoding(self.path), Image.open(file) as image:
            exif = image.getexif()
            for tag in (*LAYOUT_TAGS, Tag.XMLPacket, Tag.InterColorProfile) if self.format == "TIFF" else ():
                exif.pop(tag, None)
            found = {
                "icc_profile": image.info.get("icc_profile"),
                # The original bytes keep a MakerNote's offsets good.
                "exif": image.info.get("exif") or (exif.tobytes() if exif else None),
                "xmp": self._xmp or image.info.get("xmp"),
            }
        return {name: value for name, value in found.items() if value}

    def decode(self) -> Frame:
        """A new packed frame. Call this once."""
        with _decoding(self.path):
            self._refuse_unsupported()
            # libtiff would report this itself, on standard error.
            length = self.path.stat().st_size
            if any(offset + size > length for offset, size in pixel_extents(self._tags)):
                raise EOFError("pixels are missing")
            turned = self._image.getexif().get(Tag.Orientation, 1) if self.format == "TIFF" else 1
            if self._is_deep_colour():
                pixels = decode_deep_colour(self.path, raw_mode_of(self._image.tile[0]))
            elif (self.format, self._image.mode) == ("JPEG", "RGB"):
                pixels, self.is_padded = jpeg.decode_colour(self.path, self._image.size), True
            else:
                pixels = self._pixels()
        self._image.close()
        pixels = _as_stored(pixels, turned)
        return Frame(pixels, _PACKED[pixels.shape[2]][pixels.itemsize - 1])

    def _refuse_unsupported(self) -> None:
        image, found = self._image, None
        if image.mode not in ("1", "L", "LA", "P", "PA", "RGB", "RGBA") and not image.mode.startswith("I;16"):
            found = f"a picture in the {image.mode} colour mode"
        elif Tag.DNGVersion in self._tags:
            found = "a raw DNG picture"
        elif set(self._tags.get(Tag.BitsPerSample, ())) - {1, 2, 4, 8, 16}:
            found = f"a picture of {self._tags[Tag.BitsPerSample][0]} bits"
        elif self._tags.get(Tag.SamplesPerPixel, 1) > len(image.getbands()) or 1 in self._tags.get(
            Tag.ExtraSamples, ()
        ):
            found = "a picture with an extra or premultiplied channel"
        elif self._tags.get(Tag.PlanarConfiguration) == 2 and self._is_deep_colour():
            found = "a 16-bit picture stored one colour after another"
        elif self.format != "JPEG" and getattr(image, "is_animated", False) and not self._has_only_overviews():
            found = "a file of several pictures"
        if found:
            raise InputError(
                f"{self.path}: {found} is not supported; save it as one RGB or grey picture of 8 or 16 bits"
            )

    def _has_only_overviews(self) -> bool:
        if self.format != "TIFF":
            return False
        kinds = []
        for page in (*range(1, min(self._image.n_frames, 32)), 0):
            self._image.seek(page)
            kinds.append(self._image.tag_v2.get(Tag.NewSubfileType))
        return set(kinds[:-1]) == {1}

    def _is_deep_colour(self) -> bool:
        deep_png = self.format == "PNG" and ";16" in raw_mode_of(self._image.tile[0])
        return (deep_png or 16 in self._tags.get(Tag.BitsPerSample, ())) and not self._image.mode.startswith("I")

    def _pixels(self) -> np.ndarray:
        image = self._image
        image.load()
        if image.mode.startswith("I;16"):
            mode = image.mode
        elif image.has_transparency_data:
            mode = "LA" if image.mode in ("1", "L", "LA") else "RGBA"
        else:
            mode = {"1": "L", "L": "L"}.get(image.mode, "RGB")
        width, height = image.size
        pixels = np.empty((height, width, Image.getmodebands(mode)), np.uint16 if "16" in mode else np.uint8)
        # In strips, because a whole conversion would hold two further copies of the picture.
        rows = -(-_STRIP_PIXELS // width)
        for top in range(0, height, rows):
            strip, target = image.crop((0, top, width, min(top + rows, height))), pixels[top : top + rows]
            target[:] = np.asarray(strip if strip.mode == mode else strip.convert(mode)).reshape(target.shape)
        if "16" in mode and self._tags.get(Tag.PhotometricInterpretation) == 0:
            np.invert(pixels, out=pixels)  # Zero is white. Pillow turns that round only up to 8 bits.
        return pixels


def _as_stored(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo the turn that Pillow gives a TIFF as it loads it."""
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels)
