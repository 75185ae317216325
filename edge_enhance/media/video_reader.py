"""Reading a video file's main track."""

from __future__ import annotations

from fractions import Fraction
from pathlib import Path
from typing import Any, Iterator

import av
import numpy as np

from ..errors import InputError, reason
from ..files import check_input
from ..frame import Frame, check_size
from .codec_frames import check_transfer, from_native
from .source import USUAL_RATE, Source

# Playlists and the like are left out: they would make a local file open other files, or the network.
_DEMUXERS = "mov,matroska,mpegts,avi,mpeg,flv,asf,ogg,mxf,nut,dv,ivf,h264,hevc,mjpeg,m4v,mpegvideo,yuv4mpegpipe"
_STILL_BRANDS = ("heic", "heix", "mif1", "avif", "crx ")
_MISSING_SECONDS = 1.0
# Before PyAV 19, a tag that is not UTF-8 fails the whole file.
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


def open_container(path: Path) -> Any:
    # The prefix keeps a name with a colon from being read as a URL.
    return av.open(f"file:{path}", container_options={"format_whitelist": _DEMUXERS}, **LENIENT_TAGS)


def fraction(ratio: Any) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(0)


class VideoReader(Source):
    """`matrix` and `full_range` override the file's tags."""

    def __init__(self, path: Path, *, matrix: str | None = None, full_range: bool | None = None) -> None:
        super().__init__()
        check_input(path)
        self.path, self.name = path, str(path)
        self.overrides: dict[str, Any] = {"matrix": matrix, "full_range": full_range}
        try:
            self.container = open_container(path)
        except av.FFmpegError as error:
            with path.open("rb") as file:
                if file.read(8)[4:] == b"ftyp":
                    raise InputError(
                        f"{path}: has no index, as when a recording is cut off; copy it again or repair it first"
                    ) from error
            raise InputError(f"{path}: not a picture or a video that can be read; check the file") from error
        try:
            self._choose_track()
            self._decoded = self._decode()
            self._first = next(self._decoded, None)
            self._describe(self._first)
        except BaseException:
            self.close()
            raise

    def _choose_track(self) -> None:
        tracks = [track for track in self.container.streams.video if track.codec_context is not None]
        if self.container.metadata.get("major_brand") in _STILL_BRANDS:
            raise InputError(f"{self.path}: HEIC, AVIF and raw pictures are not supported; save it as JPEG or TIFF")
        if not tracks:
            raise InputError(f"{self.path}: has no video track that can be decoded; check the file")
        # A cover picture may be larger than the video, but it has no frame rate.
        self.track = max(
            tracks,
            key=lambda track: (
                track.frames != 1 and bool(track.average_rate),
                track.codec_context.width * track.codec_context.height,
            ),
        )
        decoder = self.track.codec_context
        if decoder.width:
            check_size(decoder.width, decoder.height, self.path)
        decoder.thread_type = "AUTO"
        self.time_base = fraction(self.track.time_base)
        self.rate = fraction(self.track.guessed_rate or self.track.average_rate) or USUAL_RATE
        self.frame_count = self.track.frames or round((self.container.duration or 0) / av.time_base * self.rate) or None

    def _describe(self, first: Any) -> None:
        if first is None:
            raise InputError(f"{self.path}: holds no frame that can be decoded; copy it again from its source")
        check_transfer(self.track.codec_context.color_trc, self.path)
        if first.interlaced_frame:
            self.notes.append(f"{self.path}: is interlaced, and its fields are written together as whole frames")
        matrix = first.side_data.get("DISPLAYMATRIX")
        self.display_matrix = None if matrix is None else np.frombuffer(matrix, np.int32).tolist()
        """How a player turns the picture, in FFmpeg's layout."""

    def frames(self) -> Iterator[Frame]:
        native, self._first, previous = self._first, None, None
        while native is not None:
            frame = from_native(native, self.path, **self.overrides)
            previous = frame.timestamp = self._rising(frame.timestamp, previous)
            yield frame
            native = next(self._decoded, None)

    def _decode(self) -> Iterator[Any]:
        packets = frames = damaged = 0
        end = 0.0
        try:
            for packet in self.container.demux(self.track):
                packets += packet.size > 0
                if packet.pts is not None:
                    end = max(end, float(packet.pts * self.time_base + 1 / self.rate))
                try:
                    decoded = packet.decode()
                except av.FFmpegError:
                    damaged += 1
                    continue
                damaged += packet.is_corrupt or any(frame.is_corrupt for frame in decoded)
                frames += len(decoded)
                yield from decoded
        except av.FFmpegError as error:
            self.notes.append(f"{self.path}: cannot be read past frame {frames} ({reason(error)})")
            yield from self.track.decode(None)
            return
        if damaged or self._is_short(packets, end):
            self.notes.append(f"{self.path}: is cut short or damaged; the output has the {frames} frames that decode")

    def _is_short(self, packets: int, end: float) -> bool:
        if "mp4" in self.container.format.name and self.track.frames:
            return packets < self.track.frames and end + float(1 / self.rate) < self._stated_end()
        return end > 0 and end + _MISSING_SECONDS < self._stated_end()

    def _stated_end(self) -> float:
        if self.track.duration:
            return float(((self.track.start_time or 0) + self.track.duration) * self.time_base)
        clock = self.track.metadata.get("DURATION", "").split(":")
        if len(clock) == 3 and all(part.replace(".", "", 1).isdecimal() for part in clock):
            return float(clock[0]) * 3600 + float(clock[1]) * 60 + float(clock[2])
        return (self.container.duration or 0) / av.time_base

    def close(self) -> None:
        self.container.close()
