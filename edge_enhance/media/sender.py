"""The picture on the network: RTP or MPEG-TS over UDP, or published to an RTSP server."""

from __future__ import annotations

import threading
from typing import Any

import av

from ..errors import EnhanceError, InputError
from ..frame import Frame
from ..worker import Worker, WorkerDiedError
from . import publishing
from .addresses import Address
from .encoding import Encoding, encoding_errors
from .live_encoder import LiveEncoder
from .packets import Packet, PacketWriter
from .retrying import Retries, link_trouble
from .sockets import resolve
from .source import Source

_RTP_BYTES, _TRANSPORT_BYTES = 1200, 7 * 188
_OPENING_SECONDS, _STALL_SECONDS = 4.0, 1.0


class _Datagrams:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._writer: PacketWriter | None = None

    def send(self, packet: Packet, is_first: bool) -> None:
        if is_first or self._writer is None:
            self.close()
            place = self._address._replace(host=resolve(self._address)[1][0]).place
            if self._address.scheme == "rtp":
                # Reports would go to the next port, which is a second camera's.
                options = {"payload_type": "96", "rtpflags": "skip_rtcp"}
                self._writer = PacketWriter(f"udp://{place}?pkt_size={_RTP_BYTES}", "rtp", options, packet)
            else:
                options = {"flush_packets": "1", "max_delay": "0"}
                self._writer = PacketWriter(f"udp://{place}?pkt_size={_TRANSPORT_BYTES}", "mpegts", options, packet)
        self._writer.write(packet)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()


class _Publisher:
    """In a process of its own, which is ended if the server stalls. What it had queued is then never shown late."""

    def __init__(self, address: Address, transport: str | None) -> None:
        self._url, self._worker = address.url, Worker()
        self._options = {"timeout": str(round(_OPENING_SECONDS * 1e6)), "pkt_size": str(_RTP_BYTES)}
        self._options.update({"rtsp_transport": transport} if transport else {})
        self._lock, self._closed = threading.Lock(), False

    def send(self, packet: Packet, is_first: bool) -> None:
        try:
            timeout = _OPENING_SECONDS if is_first else _STALL_SECONDS
            self._worker.call(publishing.publish, self._url, self._options, packet, timeout=timeout)
        except (TimeoutError, WorkerDiedError):
            with self._lock:
                self._worker.close()
                self._worker = self._worker if self._closed else Worker()
            raise TimeoutError from None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._worker.close()


class Sender:
    """Frames that find the link down are dropped, and it is opened again with the next key frame."""

    def __init__(self, address: Address, source: Source, encoding: Encoding, transport: str | None) -> None:
        self._name, self._retries = address.name, Retries(address.name)
        self._encoder = LiveEncoder(address.name, source, encoding, self._send)
        self._link: Any = _Publisher(address, transport) if address.scheme == "rtsp" else _Datagrams(address)
        self._is_open = self._has_worked = self._closed = False

    def write(self, frame: Frame) -> None:
        if not self._is_open:
            if self._retries.seconds_to_wait:
                return
            self._encoder.want_key_frame()
        with encoding_errors(self._name):
            self._encoder.feed(frame)

    def _send(self, packet: Packet) -> None:
        if self._closed or not (self._is_open or packet.is_key):
            return
        if not self._is_open:
            self._retries.begin()
        try:
            self._link.send(packet, not self._is_open)
        except (av.FFmpegError, EnhanceError, OSError) as error:
            if isinstance(error, InputError) and not self._has_worked:
                raise InputError(f"{self._name}: {error}") from None
            self._is_open = False
            if not self._closed:
                self._retries.failed(str(error) if isinstance(error, EnhanceError) else link_trouble(error))
        else:
            self._is_open = self._has_worked = True
            self._retries.works()

    def finish(self, whole: bool) -> None:
        self._encoder.close()

    def close(self) -> None:
        self._closed = True
        self._link.close()
