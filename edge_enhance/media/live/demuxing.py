"""The video of a container that FFmpeg has opened on a live link, as packets."""

from __future__ import annotations

import time
from typing import Any, Iterator

from ...errors import LinkError
from ..packets import Packet

QUICK_START = {"probesize": "32", "analyzeduration": "1", "fpsprobesize": "0"}
"""FFmpeg would otherwise study the stream for seconds, and then hand over frames as old as that."""


def video_packets(container: Any) -> Iterator[Packet]:
    if not container.streams.video:
        raise LinkError("it carries no video; check the sender")
    track, origin, timestamp = container.streams.video[0], None, 0.0
    context = track.codec_context
    codec = context.name if context else ""
    # RTSP may give the parameter sets only in its description.
    parameters = (codec in ("h264", "hevc", "mpeg4") and context.extradata) or b""
    is_first = True
    for packet in container.demux(track):
        if packet.size:
            if packet.pts is not None:
                origin = packet.pts if origin is None else origin
                timestamp = float((packet.pts - origin) * track.time_base)
            data = parameters * (packet.is_keyframe or is_first) + bytes(packet)
            yield Packet(codec, data, timestamp, packet.is_keyframe, time.monotonic())
            is_first = False
