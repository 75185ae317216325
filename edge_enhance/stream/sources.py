"""Opening an input that is not a file."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from ..errors import InputError
from ..media.addresses import GSTREAMER_PREFIX, kind_of, parse_address
from ..media.gstreamer.ends import PIPELINE, PipelineSource, csi_camera, split_pipeline
from ..media.live.camera import Camera
from ..media.live.feed import Wanted
from ..media.live.rtsp import RtspFeed
from ..media.live.udp import UdpFeed
from ..media.raw_video import StandardInput
from ..media.source import Source
from .outputs import has_viewer


def open_source(text: str, wanted: Wanted, targets: Sequence[Path | str], live: bool) -> Source:
    """`live` is for a pipe or a pipeline that cannot show by itself that it is."""
    kind = kind_of(text)
    if kind == "pipe":
        return StandardInput(wanted, live or has_viewer(targets))
    if kind == "gst":
        return PipelineSource(PIPELINE, split_pipeline(text[len(GSTREAMER_PREFIX) :]), wanted, live)
    if kind == "camera":
        return Camera(Path(text), wanted)
    address = parse_address(text, ("rtsp", "rtp", "udp", "csi"))
    if kind == "csi":
        return csi_camera(address.host, wanted)
    if kind == "rtsp":
        return RtspFeed(address, wanted)
    feed = UdpFeed(address, wanted)
    for target in targets:
        if isinstance(target, str) and kind_of(target) in ("rtp", "udp"):
            other = parse_address(target, ("rtp", "udp"))
            if other.port == address.port and other.host in (address.host, "127.0.0.1", "localhost"):
                feed.close()
                raise InputError(f"{other.name}: is the input's own port; give the output another")
    return feed
