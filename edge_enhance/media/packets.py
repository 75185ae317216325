"""Compressed frames, and putting them into a container or onto the network."""

from __future__ import annotations

import io
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

import av

CLOCK = Fraction(1, 90_000)
"""RTP's and MPEG-TS's time base."""


class Packet(NamedTuple):
    """One frame. In H.264 and H.265 it has start codes, and a key frame brings its parameter sets."""

    codec: str
    data: bytes
    timestamp: float
    is_key: bool
    arrived: float = 0.0


def add_copy(output: Any, track: Any) -> Any:
    """A new track for `track`'s packets as they are."""
    if hasattr(output, "add_stream_from_template"):
        copy = output.add_stream_from_template(track, opaque=True)
        copy.disposition = track.disposition
    else:  # PyAV 12
        copy = output.add_stream(template=track)
    copy.metadata.update(track.metadata)
    return copy


class PacketWriter:
    """`first` is a key frame, from which the track's description is read. So any encoder's packets will do."""

    def __init__(self, url: str, format: str, options: dict[str, str], first: Packet) -> None:
        self._output: Any = av.open(url, "w", format=format, container_options=options)
        self._last = -1
        try:
            with av.open(io.BytesIO(first.data), format=first.codec) as sample:
                self._track = add_copy(self._output, sample.streams.video[0])
                self._track.time_base = CLOCK
                self._output.start_encoding()
        except BaseException:
            self.close()
            raise

    def write(self, packet: Packet) -> None:
        native: Any = av.Packet(packet.data)
        self._last = max(round(packet.timestamp / CLOCK), self._last + 1)
        native.stream, native.time_base, native.is_keyframe = self._track, CLOCK, packet.is_key
        native.pts = native.dts = self._last
        self._output.mux(native)

    def finish(self) -> None:
        self._output.close()

    def close(self) -> None:
        with suppress(av.FFmpegError):  # Only after a failure, which is the one to report.
            self.finish()
