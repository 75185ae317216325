"""A UDP port on which RTP or MPEG-TS arrives. The packets themselves say which."""

from __future__ import annotations

import ipaddress
import socket
import time
from typing import Any, Generator, Iterator

import av

from ...errors import LinkError, reason
from ..addresses import Address
from ..packets import Packet
from ..sockets import listening_errors, resolve
from ..source import Arrival
from ..video_reader import LENIENT_TAGS
from . import rtp
from .decoding import CodedFeed
from .demuxing import video_packets
from .feed import SILENT_SECONDS, Wanted

_BUFFER_BYTES = 8 * 2**20
_TRANSPORT_SYNC = b"\x47"
_POLL_SECONDS = 0.1
_UNKNOWN_SECONDS = 5.0
_TRANSPORT_START = {"probesize": "500000", "analyzeduration": "1", "fpsprobesize": "0", "scan_all_pmts": "0"}


class _AsFile:
    """Pieces of a stream, as a file for FFmpeg."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._held, self._pieces = b"", pieces

    def read(self, size: int) -> bytes:
        held = self._held or next(self._pieces, b"")
        self._held = held[size:]
        return held[:size]


class UdpFeed(CodedFeed):
    """The port is held from the start to the end, also while the sender is away."""

    def __init__(self, address: Address, wanted: Wanted) -> None:
        super().__init__(address.name, wanted)
        with listening_errors(address):
            family, place = resolve(address)
            host = ipaddress.ip_address(place[0].split("%")[0])
            self._socket = socket.socket(family, socket.SOCK_DGRAM)
            # A key frame comes as one burst.
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
            if host.is_multicast and family == socket.AF_INET:
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                self._socket.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, host.packed + bytes(4))
            self._socket.bind(place)
        self._socket.settimeout(_POLL_SECONDS)
        other_machine = f", and listen on 0.0.0.0:{address.port} if it is another machine" * host.is_loopback
        self._silence = f"nothing arrives; point the sender at this port{other_machine}"

    def _connect(self) -> Iterator[Arrival]:
        return self._decoded(self._packets())

    def _datagrams(self) -> Iterator[bytes]:
        """Until it falls silent."""
        heard = time.monotonic()
        while not self._stopped.is_set() and time.monotonic() - heard < self._patience(SILENT_SECONDS):
            try:
                data = self._socket.recv(2**16)
            except socket.timeout:
                continue
            heard = time.monotonic()
            yield data

    def _packets(self) -> Generator[Packet | None, None, None]:
        datagrams, assembler, first = self._datagrams(), rtp.Assembler(), None
        for data in datagrams:
            now, datagram = time.monotonic(), rtp.parse(data)
            if datagram is not None and datagram.kind != rtp.TRANSPORT_STREAM:
                yield from assembler.add(datagram, now)
            elif assembler.layout is None and (datagram is not None or data[:1] == _TRANSPORT_SYNC):
                yield from self._demuxed(datagrams, in_rtp=datagram is not None)
                break
            first = None if assembler.layout else first or now
            if first and now - first > _UNKNOWN_SECONDS:
                raise LinkError(
                    "what arrives is not MPEG-TS, nor H.264 or H.265 in RTP with its parameter sets; "
                    "give the sender's payloader config-interval=1"
                )
            yield None
        raise LinkError(self._silence)

    def _demuxed(self, datagrams: Iterator[bytes], in_rtp: bool) -> Iterator[Packet]:
        pieces = (found.payload for found in map(rtp.parse, datagrams) if found) if in_rtp else filter(None, datagrams)
        file: Any = _AsFile(pieces)
        try:
            with av.open(file, "r", format="mpegts", container_options=_TRANSPORT_START, **LENIENT_TAGS) as container:
                yield from video_packets(container)
        except av.FFmpegError as error:
            raise LinkError(f"its MPEG-TS cannot be read ({reason(error)}); check the sender") from error

    def close(self) -> None:
        super().close()
        self._socket.close()
