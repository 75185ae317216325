"""Enhancing one file, whatever it holds."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from ..enhancer import Enhancer
from ..errors import InputError
from ..media import stills
from ..media.encoding import CONTAINERS
from ..media.video_reader import VideoReader
from .settings import Progress, Settings
from .still_job import enhance_still
from .summary import Summary
from .video_job import enhance_video

VIDEO_SUFFIXES = {
    *CONTAINERS,
    ".mpg",
    ".mpeg",
    ".flv",
    ".wmv",
    ".mxf",
    ".ogv",
    ".3gp",
    ".h264",
    ".h265",
    ".hevc",
    ".y4m",
}
UNREADABLE_PICTURES = {
    ".dng",
    ".gpr",
    ".arw",
    ".cr2",
    ".cr3",
    ".nef",
    ".orf",
    ".raf",
    ".rw2",
    ".heic",
    ".heif",
    ".avif",
}


def output_suffix(path: Path) -> str:
    """The input's own, unless that container cannot be written."""
    return path.suffix if stills.is_still(path) or path.suffix.lower() in CONTAINERS else ".mkv"


def enhance_file(
    enhancer: Enhancer, path: str | Path, output: str | Path | None = None, *, overwrite: bool = False
) -> Summary:
    """Enhance a picture or a video as `edge-enhance run` does. The summary's `notes` name anything left out."""
    return run_file(enhancer, Path(path), [Path(output)] if output else [], Settings(overwrite=overwrite), Progress())


def run_file(
    enhancer: Enhancer, path: Path, outputs: Sequence[Path | str], settings: Settings, progress: Progress
) -> Summary:
    """Without outputs, NAME.EXT becomes NAME.enhanced.EXT."""
    if path.suffix.lower() in UNREADABLE_PICTURES:
        raise InputError(f"{path}: raw, HEIC and AVIF pictures are not supported; save it as TIFF or JPEG first")
    suffix = None if stills.is_still(path) else stills.sniff_suffix(path)
    outputs = outputs or [path.with_name(f"{path.stem}.enhanced{suffix or output_suffix(path)}")]
    if suffix or stills.is_still(path):
        files = [output for output in outputs if isinstance(output, Path)]
        if len(files) < len(outputs):
            raise InputError(f"{path}: a picture goes only to a file; give -o a file name")
        return enhance_still(enhancer, path, files, settings)
    source = VideoReader(path, matrix=settings.matrix, full_range=settings.full_range)
    return enhance_video(enhancer, source, outputs, settings, progress)
