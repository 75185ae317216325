"""A recording that survives a kill or a power cut: written in place, in flushed fragments, and synced every second."""

from __future__ import annotations

import copy
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..files import check_output
from ..frame import Frame
from .encoding import Encoding, container_format
from .live_encoder import LiveEncoder, has_hardware
from .packets import Packet, PacketWriter
from .source import Source
from .video_writer import VideoWriter, writing_errors

_SYNC_SECONDS = 1.0
_FRAGMENTED = {"movflags": "empty_moov+default_base_moof", "frag_duration": "500000"}
_CLUSTERED = {"cluster_time_limit": "500"}
_OPTIONS = {"mp4": _FRAGMENTED, "mov": _FRAGMENTED, "matroska": _CLUSTERED, "webm": _CLUSTERED}
_FOR_HARDWARE = ("mp4", "mov", "matroska", "mpegts")


class _HardwareWriter:
    """`VideoWriter`'s part, for an encoder outside the container."""

    def __init__(self, file: Path, path: Path, source: Source, encoding: Encoding, options: dict[str, str]) -> None:
        self._path, self._place = path, (f"file:{file}", container_format(path), options)
        self._encoder = LiveEncoder(str(path), source, encoding, self._mux, fixed=True)
        self._writer: PacketWriter | None = None
        self._error: Exception | None = None
        self.notes: list[str] = []

    def write(self, frame: Frame) -> None:
        with writing_errors(self._path):
            self._encoder.feed(frame)
            if self._error:
                raise self._error

    def _mux(self, packet: Packet) -> None:
        try:
            self._writer = self._writer or PacketWriter(*self._place, packet)
            self._writer.write(packet)
        except Exception as error:  # A full disk is not the encoder's fault.
            self._error = error

    def finish(self, whole: bool) -> None:
        with writing_errors(self._path):
            self._encoder.close()
            if self._writer:
                self._writer.finish()

    def close(self) -> None:
        self._encoder.close()
        if self._writer:
            self._writer.close()


class Recording:
    """`file` moves to `path` as soon as it holds something, so that a crash leaves it to be found. If not, it goes."""

    def __init__(self, file: Path, path: Path, source: Source, encoding: Encoding, overwrite: bool) -> None:
        self._file, self._path, self._source, self._encoding = file, path, source, encoding
        self._kind, self._overwrite = container_format(path), overwrite
        self._writer: Any = None
        self._start = 0.0
        self._syncer: threading.Thread | None = None
        self._closed = threading.Event()

    @property
    def notes(self) -> list[str]:
        return self._writer.notes if self._writer else []

    def write(self, frame: Frame) -> None:
        if self._writer is None:
            self._writer, self._start = self._open(frame), frame.timestamp or 0.0
        frame = copy.copy(frame)  # It keeps the codec's own memory, where a view would be copied.
        frame.timestamp = (frame.timestamp or 0.0) - self._start
        self._writer.write(frame)
        self._reveal()

    def _open(self, frame: Frame) -> Any:
        is_plain = frame.pixel_format.bits == 8 and not (frame.width % 2 or frame.height % 2)
        on_hardware = self._source.live and is_plain and self._kind in _FOR_HARDWARE and has_hardware(self._encoding)
        options = {"flush_packets": "1", **_OPTIONS.get(self._kind, {})}
        kind = _HardwareWriter if on_hardware else VideoWriter
        return kind(self._file, self._path, self._source, self._encoding, options)

    def _reveal(self) -> None:
        with writing_errors(self._path):
            if self._syncer is None and self._file.stat().st_size:
                check_output(self._path, overwrite=self._overwrite)  # The wait for a signal may have been long.
                self._file.replace(self._path)
                # A memory card can take half a second over it, in which frames would be lost.
                self._syncer = threading.Thread(target=self._keep_synced, name="sync", daemon=True)
                self._syncer.start()

    def _keep_synced(self) -> None:
        """Flushed fragments outlive the process. To outlive the power, they and their name have to reach the disk."""
        _sync(self._path.parent)
        while not self._closed.wait(_SYNC_SECONDS):
            _sync(self._path)
        _sync(self._path)

    def finish(self, whole: bool) -> None:
        if self._writer:
            self._writer.finish(whole)
            self._reveal()

    def close(self) -> None:
        if self._writer:
            self._writer.close()
        self._file.unlink(missing_ok=True)
        self._closed.set()
        if self._syncer:
            self._syncer.join()


def _sync(path: Path) -> None:
    with suppress(OSError):  # A disk that fails also fails the next write, which reports it.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
