"""The enhanced copy of a clip, with the clip's own timing, tags, rotation and side tracks."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from ..frame import Frame
from .codec_frames import FULL_RANGE
from .encoding import Encoding
from .orientation import upright
from .side_tracks import SideTracks
from .video_reader import VideoReader, fraction
from .video_writer import VideoWriter

_ENCODER_TAGS = ("encoder", "vendor_id", "major_brand", "minor_version", "compatible_brands")
_STATISTICS_TAGS = ("BPS", "DURATION", "NUMBER_OF_", "_STATISTICS_")


class ClipWriter(VideoWriter):
    _is_recording = False

    def __init__(self, file: Path, path: Path, clip: VideoReader, encoding: Encoding) -> None:
        super().__init__(file, path, clip, encoding, {})
        self._clip, self._time_base = clip, clip.time_base
        self._encoder_name = encoding.encoder(self._kind, clip.track.codec_context.name)
        if self._kind in ("mp4", "mov") and any("." in name for name in clip.container.metadata):
            self._options["movflags"] = "use_metadata_tags"  # Otherwise only the classic QuickTime tags are written.
        self._side_tracks: SideTracks | None = None
        self._turn: list[int] | None = None

    def close(self) -> None:
        if self._side_tracks:
            self._side_tracks.close()
        super().close()

    def _orient(self) -> None:
        if self._clip.display_matrix:
            if hasattr(self._track, "set_display_matrix") and self._kind in ("mp4", "mov", "matroska"):
                self._track.set_display_matrix(self._clip.display_matrix)
            else:
                self._turn = self._clip.display_matrix
                self._note("its pixels are turned upright, since the rotation cannot be written as a tag")

    def _as_stored(self, frame: Frame) -> Frame:
        return upright(frame, self._turn)

    def _describe(self, encoder: Any, frame: Frame) -> None:
        encoder.thread_type = "AUTO"
        self._copy_colour(encoder, frame)
        self._copy_description(self._clip, encoder, frame)
        self._side_tracks = SideTracks(self._clip, self._output)
        for track in self._side_tracks.lost:
            self._note(f"{track} cannot be carried over, and stays only in the input")

    def _copy_colour(self, encoder: Any, frame: Frame) -> None:
        decoder, tags = self._clip.track.codec_context, ["color_primaries", "color_trc", "chroma_sample_location"]
        unchanged = frame.pixel_format.is_yuv and self._turn is None and set(self._clip.overrides.values()) == {None}
        if unchanged and frame.full_range == (decoder.color_range == FULL_RANGE):
            tags += ["colorspace", "color_range"]
        for tag in tags:
            if hasattr(decoder, tag):
                setattr(encoder, tag, getattr(decoder, tag))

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

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            if self._side_tracks and packet.dts is not None:
                self._side_tracks.copy_until(float(packet.dts * self._time_base))
            self._output.mux(packet)

    def _end(self, whole: bool) -> None:
        """Unless the `whole` input was read, sound ends with the last frame."""
        if self._side_tracks:
            end = float((self._last_pts or 0) * self._time_base + 1 / self._clip.rate)
            self._side_tracks.copy_until(math.inf if whole else end)
