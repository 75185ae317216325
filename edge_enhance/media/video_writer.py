"""Encoding frames into a video file: what the copy of a clip and a recording share."""

from __future__ import annotations

from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Iterator

import av

from ..files import write_failure
from ..frame import Frame
from .codec_frames import MATRIX_TAGS, converted_range, to_native
from .encoding import Encoding, choose_pixel_format, container_format, encoding_errors
from .packets import CLOCK
from .source import Source


@contextmanager
def writing_errors(path: Path) -> Iterator[None]:
    with encoding_errors(path):
        try:
            yield
        except OSError as error:
            raise write_failure(path, error) from error


class VideoWriter:
    """Writes to `file`, in the container that `path` names. Nothing is opened before the first frame.

    As it is, it encodes for a recording: quickly, and with no frame held back.
    """

    _is_recording = True

    def __init__(self, file: Path, path: Path, source: Source, encoding: Encoding, options: dict[str, str]) -> None:
        self._file, self._path, self._source, self._options = file, path, source, options
        self._kind = container_format(path)
        self._encoding, self._encoder_name = encoding, encoding.encoder(self._kind, None)
        self._time_base: Fraction = CLOCK
        self._output: Any = None
        self._last_pts: int | None = None
        self.notes: list[str] = []

    def write(self, frame: Frame) -> None:
        with writing_errors(self._path):
            if self._output is None:
                self._open(frame)
            frame, encoder = self._as_stored(frame), self._track.codec_context
            if (frame.width, frame.height) != (encoder.width, encoder.height):
                self._note(f"frames of another size are scaled to the first one's, {encoder.width}x{encoder.height}")
            native = to_native(frame, self._format, encoder.width, encoder.height)
            pts = round((frame.timestamp or 0.0) / self._time_base)
            self._last_pts = pts if self._last_pts is None else max(pts, self._last_pts + 1)
            native.pts, native.time_base = self._last_pts, self._time_base
            self._mux(self._track.encode(native))

    def finish(self, whole: bool) -> None:
        """Write what the encoder still holds. `whole` says that the input was read to its end."""
        if self._output is not None:
            with writing_errors(self._path):
                self._mux(self._track.encode(None))
                self._end(whole)
                self._output.close()

    def close(self) -> None:
        if self._output is not None:
            with suppress(av.FFmpegError):  # Only after a failure, which is the one to report.
                self._output.close()

    def _open(self, frame: Frame) -> None:
        name = self._encoder_name
        self._output = av.open(f"file:{self._file}", "w", format=self._kind, container_options=self._options)
        options = self._encoding.options(name, self._is_recording)
        self._track = self._output.add_stream(name, self._source.rate, options=options)
        self._orient()
        frame = self._as_stored(frame)
        self._format, note = choose_pixel_format(name, frame, self._is_recording)
        self._note(note)
        encoder = self._track.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, self._format
        if self._kind == "avi" or name.startswith(("mpeg", "mjpeg")):
            self._time_base = 1 / self._source.rate  # These count frames, not time.
        encoder.time_base = self._track.time_base = self._time_base
        encoder.colorspace = 0 if av.VideoFormat(self._format).is_rgb else MATRIX_TAGS[frame.matrix]
        encoder.color_range = converted_range(frame, self._format)
        if name == "libx265" and self._kind in ("mp4", "mov"):
            encoder.codec_tag = "hvc1"  # Apple's players refuse FFmpeg's default tag.
        self._describe(encoder, frame)
        self._output.start_encoding()

    def _orient(self) -> None:
        """Settle which way up the frames are stored."""

    def _as_stored(self, frame: Frame) -> Frame:
        return frame

    def _describe(self, encoder: Any, frame: Frame) -> None:
        encoder.thread_type, encoder.gop_size = "SLICE", max(1, round(self._source.rate))

    def _mux(self, packets: list[Any]) -> None:
        self._output.mux(packets)

    def _end(self, whole: bool) -> None:
        """Write what follows the last frame."""

    def _note(self, text: str | None) -> None:
        if text and f"{self._path}: {text}" not in self.notes:
            self.notes.append(f"{self._path}: {text}")
