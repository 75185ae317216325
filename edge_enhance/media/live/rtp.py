"""Putting H.264 (RFC 6184) and H.265 (RFC 7798) frames together from RTP.

FFmpeg's receiver would need the codec named beforehand, would take the next port too, which is a second BlueOS
camera's, and would hold each frame until the next begins. This one lets a frame go with its last packet.
"""

from __future__ import annotations

import struct
from typing import Iterator, NamedTuple

from ..packets import CLOCK, Packet

TRANSPORT_STREAM = 33
_HEADER = struct.Struct(">BBHII")
_START_CODE = b"\0\0\0\1"
_RTCP_TYPES = range(72, 77)
_HANDOVER_SECONDS = 0.3
"""A second sender is ignored until the first has been silent this long."""
_MOST_PACKETS = 2**14
_LATE = 2**16 - 512
"""A sequence number further ahead than this is really a little behind."""


class Datagram(NamedTuple):
    kind: int
    ends_frame: bool
    sequence: int
    ticks: int
    sender: int
    payload: bytes


def parse(data: bytes) -> Datagram | None:
    """None for what is not RTP."""
    if len(data) <= _HEADER.size or data[0] >> 6 != 2 or data[1] & 127 in _RTCP_TYPES:
        return None
    flags, kind, sequence, ticks, sender = _HEADER.unpack_from(data)
    start = _HEADER.size + 4 * (flags & 15)
    if flags & 16:
        start += 4 + 4 * int.from_bytes(data[start + 2 : start + 4], "big")
    payload = data[start : len(data) - data[-1] if flags & 32 else None]
    return Datagram(kind & 127, kind > 127, sequence, ticks, sender, payload) if len(payload) > 1 else None


class _Layout(NamedTuple):
    """How a codec's units are headed and numbered."""

    codec: str
    header: int
    shift: int
    mask: int
    aggregate: int
    fragment: int
    keys: frozenset[int]

    def type_of(self, unit: bytes) -> int:
        return unit[0] >> self.shift & self.mask


_H264 = _Layout("h264", 1, 0, 31, 24, 28, frozenset((5, 7)))
_H265 = _Layout("hevc", 2, 1, 63, 48, 49, frozenset((*range(16, 22), 33)))


def _recognise(payload: bytes) -> _Layout | None:
    """By a parameter set or an aggregate, whose first bytes mean nothing in the other codec."""
    if payload[:2] in (b"\x40\x01", b"\x60\x01"):
        return _H265
    return _H264 if payload[0] & 159 in (7, 24) else None


def _units(layout: _Layout, payloads: dict[int, bytes]) -> Iterator[bytes]:
    """A unit that lacks one of its fragments is left out."""
    pieces: list[bytes] = []
    for place, payload in sorted(payloads.items()):
        kind = layout.type_of(payload)
        if kind == layout.aggregate:
            at = layout.header
            while at + 2 < len(payload):
                start, at = at + 2, at + 2 + int.from_bytes(payload[at : at + 2], "big")
                yield payload[start:at]
        elif kind != layout.fragment:
            yield payload
        elif len(payload) > layout.header:
            flags = payload[layout.header]
            if flags & 128:
                first = payload[0] & ~(layout.mask << layout.shift) | (flags & layout.mask) << layout.shift
                pieces = [bytes([first]) + payload[1 : layout.header]]
            elif place - 1 not in payloads:
                pieces = []
            if pieces:
                pieces.append(payload[layout.header + 1 :])
                if flags & 64:
                    yield b"".join(pieces)
                    pieces = []


class Assembler:
    """Packets may come twice, or out of order within a frame."""

    def __init__(self) -> None:
        self._sender: int | None = None
        self._heard = 0.0
        self._restart(0)

    def _restart(self, ticks: int) -> None:
        self.layout: _Layout | None = None
        self._payloads: dict[int, bytes] = {}
        self._ticks, self._time = ticks, 0.0
        self._next: int | None = None
        """The sequence number that starts the frame at hand. Payloads are kept by their distance from it."""
        self._last: int | None = None

    def add(self, datagram: Datagram, arrived: float) -> Iterator[Packet]:
        """Any frames that this packet completes."""
        was_silent = arrived - self._heard > _HANDOVER_SECONDS
        if datagram.sender != self._sender:
            if self._sender is not None and not was_silent:
                return
            self._sender = datagram.sender
            self._restart(datagram.ticks)
        if self._next is None or was_silent:
            self._next, self._last, self._payloads = datagram.sequence, None, {}
        if (datagram.sequence - self._next) % 2**16 > _LATE:
            return
        if datagram.ticks != self._ticks or len(self._payloads) > _MOST_PACKETS:
            yield from self._finish()
            self._time += float(((datagram.ticks - self._ticks + 2**31) % 2**32 - 2**31) * CLOCK)
            self._ticks = datagram.ticks
        self._heard, self.layout = arrived, _recognise(datagram.payload) or self.layout
        place = (datagram.sequence - self._next) % 2**16
        self._payloads[place] = datagram.payload
        self._last = place if datagram.ends_frame else self._last
        if self._last is not None and len(self._payloads) > self._last:
            yield from self._finish()

    def _finish(self) -> Iterator[Packet]:
        payloads, self._payloads, self._last = self._payloads, {}, None
        if payloads and self._next is not None:
            self._next = (self._next + max(payloads) + 1) % 2**16
        if self.layout is not None:
            units = [unit for unit in _units(self.layout, payloads) if unit]
            if units:
                is_key = not self.layout.keys.isdisjoint(map(self.layout.type_of, units))
                yield Packet(self.layout.codec, _START_CODE.join([b"", *units]), self._time, is_key, self._heard)
