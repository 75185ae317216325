"""Decoding a live stream without ever falling behind it.

Packets are received on a thread of their own, so they never wait unseen in a socket, and their age is known.
"""

from __future__ import annotations

import threading
import time
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any, Callable, Generator, Iterator

import av

from ...channel import Channel
from ...errors import InputError, LinkError
from ...frame import Frame
from .. import hardware
from ..codec_frames import check_transfer, from_native
from ..gstreamer.codec import CODED_CAPS, PipelineCodec
from ..gstreamer.process import Buffer
from ..gstreamer.video import to_frame
from ..packets import CLOCK, Packet
from ..source import Arrival
from .feed import Feed

_OLDEST = 0.3
"""A packet that has waited longer is dropped, with those after it up to the next key frame."""
_KEY_WAIT = 3.0
"""Some encoders refresh the picture strip by strip, and send no key frames."""
_UNDECODED_SECONDS = 10.0
_QUEUE = 256


class _FfmpegDecoder:
    def __init__(self, decoder: str, name: str, threads: str, deliver: Callable[[Frame], None]) -> None:
        self._context: Any = av.CodecContext.create(decoder, "r")
        self._context.thread_type = threads
        self._context.options = {"flags": "+low_delay"} if decoder.endswith("cuvid") else {}
        self._context.open()
        self._name, self._deliver = name, deliver

    def feed(self, packet: Packet) -> None:
        native: Any = av.Packet(packet.data)
        native.pts = round(packet.timestamp / CLOCK)
        frames = []
        with suppress(av.FFmpegError):  # Radio links lose packets, and USB cameras tear a frame now and then.
            frames = self._context.decode(native)
        for decoded in frames:
            check_transfer(self._context.color_trc, self._name)
            decoded.time_base = CLOCK
            self._deliver(from_native(decoded, self._name))

    def close(self) -> None:
        """It is freed with this object."""


class _Gate:
    """Chooses the packets to decode. Decoding starts, and starts again after falling behind, at a key frame."""

    def __init__(self) -> None:
        self._shut_until = time.monotonic() + _KEY_WAIT
        self.overruns = self.dropped = 0

    def admits(self, packet: Packet, is_newest: bool) -> bool:
        now = time.monotonic()
        if now - packet.arrived > _OLDEST:
            self.overruns += not self._shut_until
            self._shut_until = now + _KEY_WAIT
        elif (packet.is_key or now > self._shut_until) and (is_newest or packet.codec != "mjpeg"):
            self._shut_until = 0
            return True
        self.dropped += bool(self.overruns) or packet.codec == "mjpeg"
        return False


class CodedFeed(Feed):
    """A feed of compressed frames."""

    def _decoded(self, packets: Generator[Packet | None, None, None]) -> Iterator[Arrival]:
        """`packets` may yield None while it waits, which lets it be stopped."""
        inbox: Channel[Any] = Channel(_QUEUE, lossy=True)
        receiver = threading.Thread(target=self._receive, args=(packets, inbox), name="receiver", daemon=True)
        receiver.start()
        try:
            yield from self._decode(inbox)
        finally:
            inbox.close()
            receiver.join()

    def _receive(self, packets: Generator[Packet | None, None, None], inbox: Channel[Any]) -> None:
        with closing(inbox):
            try:
                with closing(packets):
                    for packet in packets:
                        if self._stopped.is_set() or inbox.closed:
                            return
                        if packet is not None:
                            inbox.send(packet)
            except Exception as error:
                inbox.send(error)

    def _decode(self, inbox: Channel[Any]) -> Iterator[Arrival]:
        """`inbox` brings packets, an error, and the frames of a decoder that answers from another thread."""
        gate, dropped, answered, caller = _Gate(), self.dropped, time.monotonic(), threading.current_thread()
        ready: list[Frame] = []
        arrivals: dict[int, float] = {}
        kind: tuple[str, str] | None = None

        def deliver(frame: Frame) -> None:
            (ready.append if threading.current_thread() is caller else inbox.send)(frame)

        with ExitStack() as opened:
            for item in inbox:
                if isinstance(item, Exception):
                    raise item
                if isinstance(item, Frame):
                    ready.append(item)
                elif gate.admits(item, is_newest=not len(inbox)):
                    # Decoding several frames at once adds as many frames of delay, so that starts only if it must.
                    needed = item.codec, "AUTO" if gate.overruns > 1 else "SLICE"
                    if needed != kind:
                        opened.close()
                        kind, decoder = needed, hardware.FirstThatWorks(self._decoders(*needed), deliver)
                        opened.callback(decoder.close)
                    arrivals[round(item.timestamp / CLOCK)] = item.arrived
                    if len(arrivals) > _QUEUE:
                        del arrivals[next(iter(arrivals))]
                    decoder.feed(item)
                self.dropped = dropped + gate.dropped
                while ready:
                    frame, answered = self._wanted.retag(ready.pop(0)), time.monotonic()
                    yield Arrival(frame, arrivals.pop(round((frame.timestamp or 0) / CLOCK), answered))
                if time.monotonic() - answered > _UNDECODED_SECONDS:
                    raise LinkError("data comes, but no picture can be decoded; have the sender repeat its key frames")

    def _decoders(self, codec: str, threads: str) -> list[hardware.Choice]:
        if codec not in av.codecs_available:
            raise InputError(f"{self.name}: its codec cannot be decoded; set the sender to H.264 or H.265")
        names = [f"{codec}_cuvid"] if self._wanted.hardware and hardware.has_desktop_codec(f"{codec}_cuvid") else []
        choices: list[hardware.Choice] = [
            (f"the {name} decoder", partial(_FfmpegDecoder, name, self.name, threads)) for name in (*names, codec)
        ]
        if self._wanted.hardware and codec in hardware.JETSON_DECODERS and hardware.is_jetson():
            choices.insert(0, (f"Jetson's {codec} decoder", partial(self._jetson_decoder, codec)))
        return choices

    def _jetson_decoder(self, codec: str, deliver: Callable[[Frame], None]) -> hardware.Codec:
        return PipelineCodec(
            f"{hardware.JETSON_DECODERS[codec]} ! video/x-raw,format=NV12",
            lambda packet: Buffer(CODED_CAPS[codec], packet.data, packet.timestamp, packet.is_key),
            lambda buffer: deliver(to_frame(buffer, self.name)),
        )
