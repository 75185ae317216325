"""A stream pulled from an RTSP camera or server."""

from __future__ import annotations

from typing import Generator, Iterator

import av

from ...errors import InputError, LinkError
from ..addresses import Address
from ..packets import Packet
from ..retrying import link_trouble
from ..source import Arrival
from ..video_reader import LENIENT_TAGS
from .decoding import CodedFeed
from .demuxing import QUICK_START, video_packets
from .feed import SILENT_SECONDS, Wanted

_OPENING_SECONDS = 3.0
_LARGEST_BACKLOG = 1.0
_BACKLOG_SECONDS = 2.0
_CLOCK_ERROR = 0.01


class Backlog:
    """Over TCP, a link that is too slow loses nothing. The picture only falls ever further behind, and looks live."""

    def __init__(self) -> None:
        self._least = self._checked = self._fresh = float("inf")

    def is_too_long(self, packet: Packet) -> bool:
        delay = packet.arrived - packet.timestamp
        self._least = min(delay, self._least + _CLOCK_ERROR * max(0.0, packet.arrived - self._checked))
        self._checked = packet.arrived
        if delay - self._least < _LARGEST_BACKLOG:
            self._fresh = packet.arrived
        return packet.arrived - self._fresh > _BACKLOG_SECONDS


class RtspFeed(CodedFeed):
    def __init__(self, address: Address, wanted: Wanted) -> None:
        super().__init__(address.name, wanted)
        self._url = address.url

    def _connect(self) -> Iterator[Arrival]:
        return self._decoded(self._packets())

    def _packets(self) -> Generator[Packet | None, None, None]:
        transport = self._wanted.transport
        options = {
            **QUICK_START,
            **({"rtsp_transport": transport} if transport else {"rtsp_flags": "prefer_tcp"}),
            "allowed_media_types": "video",
            "protocol_whitelist": "rtp,udp,tcp",
            "buffer_size": str(4 * 2**20),
            "max_delay": "50000",
        }
        # PyAV gives up on a read only after waiting twice.
        timeouts, backlog = (_OPENING_SECONDS, self._patience(SILENT_SECONDS) / 2), Backlog()
        try:
            with av.open(
                self._url, format="rtsp", container_options=options, timeout=timeouts, **LENIENT_TAGS
            ) as container:
                for packet in video_packets(container):
                    if backlog.is_too_long(packet):
                        raise LinkError("the picture fell behind; lower the camera's bitrate, or use --transport udp")
                    yield packet
        # The error's own text holds the password, so it is not chained.
        except av.HTTPUnauthorizedError as error:
            raise InputError(f"{self.name}: {link_trouble(error)}") from None
        except av.FFmpegError as error:
            raise LinkError(link_trouble(error)) from None
