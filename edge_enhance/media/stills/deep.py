"""16-bit colour PNG and TIFF, through FFmpeg."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import av
import numpy as np

from ..codec_frames import CodecFrame


def decode_deep_colour(path: Path, kind: str) -> np.ndarray:
    decoder: Any = av.CodecContext.create(kind.lower(), "r")
    decoder.options = {"err_detect": "explode"}
    try:
        (native,) = decoder.decode(av.Packet(path.read_bytes()))
    except av.FFmpegError as error:
        raise ValueError(error.strerror) from error
    samples = len(native.format.components)
    if native.format.is_planar:
        native = native.reformat(format="rgba64le" if samples == 4 else "rgb48le")
    pixels = CodecFrame(native, {2: "ya16le", 3: "rgb48le", 4: "rgba64le"}[samples]).planes[0]
    return pixels.byteswap() if native.format.is_big_endian else pixels.copy()
