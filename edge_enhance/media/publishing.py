"""What runs in the process that publishes to an RTSP server. It imports little, so it starts quickly."""

from __future__ import annotations

import av

from ..errors import InputError, LinkError
from .packets import Packet, PacketWriter
from .retrying import link_trouble

_writers: list[PacketWriter] = []


def publish(url: str, options: dict[str, str], packet: Packet) -> None:
    """Connects if need be, which takes a key frame."""
    try:
        if not _writers:
            _writers.append(PacketWriter(url, "rtsp", options, packet))
        _writers[0].write(packet)
    except av.FFmpegError as error:
        if _writers:
            _writers.pop().close()
        raise (InputError if isinstance(error, av.HTTPUnauthorizedError) else LinkError)(link_trouble(error)) from None
