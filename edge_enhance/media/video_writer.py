"""Encoding frames into a video file: the enhanced copy of a clip, or a recording that survives a crash."""

from __future__ import annotations

import math
import os
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Iterator

import av

from ..errors import EnhanceError, reason
from ..files import write_failure
from ..frame import Frame
from .codec_frames import FULL_RANGE, MATRIX_TAGS, converted_range, to_native
from .encoding import Encoding, choose_pixel_format, container_format
from .orientation import upright
from .side_tracks import SideTracks
from .source import Source
from .video_reader import VideoReader, fraction

_RECORDING_TIME_BASE = Fraction(1, 90_000)
_SECONDS_AT_RISK = 1.0
_FRAGMENTED = {"movflags": "empty_moov+default_base_moof", "frag_duration": "500000"}
_RECORDING_OPTIONS = {"mp4": _FRAGMENTED, "mov": _FRAGMENTED, "matroska": {"cluster_time_limit": "500"}}
_RECORDING_OPTIONS["webm"] = _RECORDING_OPTIONS["matroska"]
_ENCODER_TAGS = ("encoder", "vendor_id", "major_brand", "minor_version", "compatible_brands")
_STATISTICS_TAGS = ("BPS", "DURATION", "NUMBER_OF_", "_STATISTICS_")


class VideoWriter:
    """Writes to `file`, in the container that `path` names. Nothing is opened before the first frame.

    A recording moves to `path` as soon as it has begun, so that a crash leaves it to be found.
    """

    live = False

    def __init__(self, file: Path, path: Path, source: Source, encoding: Encoding) -> None:
        self._file, self._path, self._source, self._encoding = file, path, source, encoding
        self._kind = container_format(path)
        self._clip = source if isinstance(source, VideoReader) else None
        self._output: Any = None
        self._side_tracks: SideTracks | None = None
        self._turn: list[int] | None = None
        self._last_pts: int | None = None
        self._time = self._synced = 0.0
        self.notes: list[str] = []

    def write(self, frame: Frame) -> None:
        with self._errors():
            if self._output is None:
                self._open(frame)
            frame = upright(frame, self._turn)
            encoder = self._track.codec_context
            if (frame.width, frame.height) != (encoder.width, encoder.height):
                self._note(f"frames of another size are scaled to the first one's, {encoder.width}x{encoder.height}")
            native = to_native(frame, self._format, encoder.width, encoder.height)
            self._time = frame.timestamp or 0.0
            pts = round(self._time / self._time_base)
            self._last_pts = pts if self._last_pts is None else max(pts, self._last_pts + 1)
            native.pts, native.time_base = self._last_pts, self._time_base
            self._mux(self._track.encode(native))
            if self._clip is None and self._time - self._synced >= _SECONDS_AT_RISK:
                self._sync()

    def finish(self, whole: bool) -> None:
        """Write what the encoder still holds. Unless the `whole` input was read, sound ends with the last frame."""
        if self._output is not None:
            with self._errors():
                self._mux(self._track.encode(None))
                if self._side_tracks:
                    self._side_tracks.copy_until(math.inf if whole else self._time + float(1 / self._source.rate))
                self._output.close()

    def close(self) -> None:
        if self._side_tracks:
            self._side_tracks.close()
        if self._output is not None:
            with suppress(av.FFmpegError):  # Only after a failure, which is the one to report.
                self._output.close()

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            if self._side_tracks and packet.dts is not None:
                self._side_tracks.copy_until(float(packet.dts * self._time_base))
            self._output.mux(packet)

    def _open(self, frame: Frame) -> None:
        clip, recording = self._clip, self._clip is None
        options = {"flush_packets": "1", **_RECORDING_OPTIONS.get(self._kind, {})} if recording else {}
        if clip and self._kind in ("mp4", "mov") and any("." in name for name in clip.container.metadata):
            options["movflags"] = "use_metadata_tags"  # Otherwise only the classic QuickTime tags are written.
        self._output = av.open(f"file:{self._file}", "w", format=self._kind, container_options=options)
        name = self._encoding.encoder(self._kind, clip.track.codec_context.name if clip else None)
        self._track = self._output.add_stream(name, self._source.rate, options=self._encoding.options(name, recording))
        if clip and clip.display_matrix:
            if hasattr(self._track, "set_display_matrix") and self._kind in ("mp4", "mov", "matroska"):
                self._track.set_display_matrix(clip.display_matrix)
            else:
                self._turn = clip.display_matrix
                self._note("its pixels are turned upright, since the rotation cannot be written as a tag")
        frame = upright(frame, self._turn)
        self._format, note = choose_pixel_format(name, frame, recording)
        self._note(note)
        encoder = self._track.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, self._format
        self._time_base = clip.time_base if clip else _RECORDING_TIME_BASE
        if self._kind == "avi" or name.startswith(("mpeg", "mjpeg")):
            self._time_base = 1 / self._source.rate  # These count frames, not time.
        encoder.time_base = self._track.time_base = self._time_base
        encoder.thread_type = "SLICE" if recording else "AUTO"
        self._tag_colour(encoder, frame)
        if name == "libx265" and self._kind in ("mp4", "mov"):
            encoder.codec_tag = "hvc1"  # Apple's players refuse FFmpeg's default tag.
        if clip:
            self._copy_description(clip, encoder, frame)
            self._side_tracks = SideTracks(clip, self._output)
            for track in self._side_tracks.lost:
                self._note(f"{track} cannot be carried over, and stays only in the input")
        else:
            encoder.gop_size = max(1, round(self._source.rate))
        self._output.start_encoding()
        if recording:
            self._file = self._file.replace(self._path)

    def _tag_colour(self, encoder: Any, frame: Frame) -> None:
        if self._clip:
            decoder, overrides = self._clip.track.codec_context, self._clip.overrides
            for tag in ("colorspace", "color_range", "color_primaries", "color_trc", "chroma_sample_location"):
                if hasattr(decoder, tag):
                    setattr(encoder, tag, getattr(decoder, tag))
            unchanged = frame.pixel_format.is_yuv and self._turn is None and set(overrides.values()) == {None}
            if unchanged and frame.full_range == (decoder.color_range == FULL_RANGE):
                return
        encoder.colorspace = 0 if av.VideoFormat(self._format).is_rgb else MATRIX_TAGS[frame.matrix]
        encoder.color_range = converted_range(frame, self._format)

    def _copy_description(self, clip: VideoReader, encoder: Any, frame: Frame) -> None:
        for source, target in ((clip.container, self._output), (clip.track, self._track)):
            for name, value in source.metadata.items():
                if name.lower() not in _ENCODER_TAGS and not name.startswith(_STATISTICS_TAGS):
                    target.metadata[name] = value
        if hasattr(self._output, "set_chapters"):
            self._output.set_chapters(clip.container.chapters())
        aspect = fraction(clip.track.sample_aspect_ratio)
        if aspect:
            encoder.sample_aspect_ratio = aspect if frame.height == clip.track.codec_context.height else 1 / aspect

    def _sync(self) -> None:
        """Flushed fragments outlive the process. To outlive the power, they have to reach the disk."""
        self._synced = self._time
        with self._file.open("rb") as file:
            os.fsync(file.fileno())

    def _note(self, text: str | None) -> None:
        if text and f"{self._path}: {text}" not in self.notes:
            self.notes.append(f"{self._path}: {text}")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise write_failure(self._path, error) from error
        except (av.FFmpegError, ValueError) as error:
            raise EnhanceError(
                f"{self._path}: cannot be encoded ({reason(error)}); try another --codec, --preset or container"
            ) from error
