"""Carrying a video's sound, subtitles and telemetry into its enhanced copy, packet for packet."""

from __future__ import annotations

import io
from typing import Any

import av

from .packets import add_copy
from .video_reader import VideoReader, open_container

# The MPEG-TS muxer accepts any track, and hides those it does not know as private data.
_TRANSPORT_CODECS = ("aac", "mp2", "mp3", "ac3", "eac3", "opus", "libopus", "dca", "dvbsub", "klv")


class SideTracks:
    """Reads the input a second time, at the writer's pace, so that packets need not travel with the frames."""

    def __init__(self, reader: VideoReader, output: Any) -> None:
        self._input, self._output = open_container(reader.path), output
        self._copies: dict[int, Any] = {}
        self.lost: list[str] = []
        for track in self._input.streams:
            # The timecode is written anew from the main track's tag.
            is_timecode = track.type == "data" and "timecode" in track.metadata and "timecode" in reader.track.metadata
            if track.index == reader.track.index or is_timecode:
                continue
            if _fits(track, output.format.name):
                self._copies[track.index] = add_copy(output, track)
            else:
                label = track.metadata.get("handler_name", "").strip() or _codec_name(track) or "unknown"
                self.lost.append(f"track {track.index} ({track.type}, {label!r})")
        self._packets = (
            self._input.demux([self._input.streams[index] for index in self._copies]) if self._copies else ()
        )
        self._waiting: Any = None
        self._last_times: dict[int, int] = {}

    def copy_until(self, seconds: float) -> None:
        while True:
            packet = self._waiting = self._next_packet() if self._waiting is None else self._waiting
            if packet is None or packet.dts * packet.time_base >= seconds:
                return
            self._waiting = None
            packet.stream = self._copies[packet.stream.index]
            self._output.mux(packet)

    def _next_packet(self) -> Any:
        try:
            for packet in self._packets:
                if not packet.size or packet.stream.index not in self._copies:
                    continue
                # A muxer refuses time that stands still or runs back, as it does where recordings were joined.
                last = self._last_times.get(packet.stream.index)
                if packet.dts is None or (last is not None and packet.dts <= last):
                    gap = 1 if packet.dts == last else packet.duration or 1  # Two subtitles may start together.
                    packet.pts = packet.dts = 0 if last is None else last + gap
                self._last_times[packet.stream.index] = packet.dts
                return packet
        except av.FFmpegError:
            pass  # The reader of the main track meets the same damage, and reports it.
        return None

    def close(self) -> None:
        self._input.close()


def _codec_name(track: Any) -> str:
    return (track.name if hasattr(track, "name") else None) or ""


def _fits(track: Any, container: str) -> bool:
    """Muxers say what they hold only by failing, so try a header in memory. Other video would stay dark."""
    if track.type == "video" or (container == "mpegts" and not _codec_name(track).startswith(_TRANSPORT_CODECS)):
        return False
    try:
        with av.open(io.BytesIO(), "w", format=container) as trial:
            add_copy(trial, track)
            trial.start_encoding()
    except (av.FFmpegError, ValueError):
        return False
    return True
