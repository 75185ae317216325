"""A running pipeline, with buffers going in and out over pipes in GStreamer's data protocol, GDP."""

from __future__ import annotations

import os
import re
import shutil
import struct
import subprocess
import threading
from contextlib import suppress
from functools import lru_cache
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import numpy as np

from ...errors import InputError
from ..addresses import hide_passwords
from ..pipes import read_exactly, widen, write_all

INSTALL = "install gstreamer1.0-tools and gstreamer1.0-plugins-base, -good and -bad"
# Version, type, length, time, duration, flags. Offsets, the decoding time and checksums are not used.
_HEADER = struct.Struct(">B3xHIQQ16xHQ10x")
_BUFFER, _CAPS, _STREAM_START, _SEGMENT = 1, 2, 10318, 17998
_UNKNOWN = 2**64 - 1
_DELTA_UNIT = 1 << 13
_OPENING = {
    _STREAM_START: "GstEventStreamStart, stream-id=edge-enhance, flags=(GstStreamFlags)0, group-id=(uint)1;",
    _SEGMENT: 'GstEventSegment, segment=(GstSegment)"segment, flags=(GstSegmentFlags)0, rate=(double)1, '
    "applied-rate=(double)1, format=(GstFormat)time, "
    + ", ".join(f"{name}=(guint64)0" for name in ("base", "offset", "start", "time", "position"))
    + f', stop=(guint64){_UNKNOWN}, duration=(guint64){_UNKNOWN};";',
}
_ERROR = re.compile(r"(?:ERROR: from element \S*?([^:/\s]+): |WARNING: erroneous pipeline: )(.+)")
_START_SECONDS, _END_SECONDS = 30, 5


class Buffer(NamedTuple):
    caps: str
    data: Any
    timestamp: float | None
    is_key: bool = True
    duration: float | None = None


@lru_cache(maxsize=None)
def has_element(name: str) -> bool:
    tool = shutil.which("gst-inspect-1.0")
    return tool is not None and subprocess.run([tool, "--exists", name], capture_output=True).returncode == 0


class Process:
    """`words` are a pipeline, split as a shell would. It `takes` buffers at its start, and `gives` them at its end."""

    def __init__(self, name: str, words: Sequence[str], *, takes: bool = False, gives: bool = False) -> None:
        if not shutil.which("gst-launch-1.0"):
            raise InputError(f"{name}: needs GStreamer; {INSTALL}")
        self._caps: str | None = None
        self._error = ""
        self.is_live = False
        self._started = threading.Event()
        ours, theirs = os.pipe()
        self._buffers = os.fdopen(ours, "rb", buffering=0)
        start = ["fdsrc", f"blocksize={2**20}", "!", "gdpdepay", "!"] * takes
        end = ["!", "gdppay", "crc-header=false", "!", "fdsink", f"fd={theirs}", "sync=false"] * gives
        try:
            self._process: Any = subprocess.Popen(
                ["gst-launch-1.0", "--no-fault", "--", *start, *words, *end],
                bufsize=0,
                stdin=subprocess.PIPE if takes else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs],
                env={**os.environ, "LANGUAGE": "en"},
                start_new_session=True,  # Ctrl-C must not reach it before its last frame does.
            )
        finally:
            os.close(theirs)
        for pipe in filter(None, (self._buffers, self._process.stdin)):
            widen(pipe)
            os.set_blocking(pipe.fileno(), False)
        self._listener = threading.Thread(target=self._listen, name="gstreamer", daemon=True)
        self._listener.start()
        self._started.wait(_START_SECONDS)

    def _listen(self) -> None:
        with open(self._process.stdout.fileno(), errors="replace", closefd=False) as lines, self._process.stdout:
            for line in lines:
                found = _ERROR.match(line)
                if found and not self._error:
                    self._error = ": ".join(filter(None, found.groups())).strip(". ")
                elif "not-negotiated" in line:
                    self._error = "its elements cannot agree on a format"
                elif line.startswith("Pipeline is"):
                    self.is_live |= "is live" in line
                    self._started.set()
        self._process.wait()
        self._started.set()

    @property
    def has_failed(self) -> bool:
        return bool(self._process.returncode)

    def trouble(self) -> str | None:
        """Once its pipes have closed: the cause and the remedy, or None if it ended well."""
        self._listener.join(_END_SECONDS)
        if self._process.returncode == 0:
            return None
        remedy = INSTALL if "no element" in self._error else "try it with gst-launch-1.0"
        return f"{hide_passwords(self._error) or 'it stopped'}; {remedy}"

    def write(self, buffer: Buffer, timeout: float | None = None) -> None:
        """Raises `BrokenPipeError` once the pipeline has ended, and `TimeoutError` if it takes nothing."""
        if buffer.caps != self._caps:
            texts = [(_CAPS, buffer.caps)]
            if self._caps is None:
                texts = [(_STREAM_START, _OPENING[_STREAM_START]), *texts, (_SEGMENT, _OPENING[_SEGMENT])]
            for kind, text in texts:
                self._send(kind, text.encode() + b"\0", timeout)
            self._caps = buffer.caps
        times = [_UNKNOWN if one is None else max(0, round(one * 1e9)) for one in (buffer.timestamp, buffer.duration)]
        self._send(_BUFFER, buffer.data, timeout, times, 0 if buffer.is_key else _DELTA_UNIT)

    def _send(self, kind: int, data: Any, timeout: float | None, times: Any = (_UNKNOWN,) * 2, flags: int = 0) -> None:
        write_all(self._process.stdin, _HEADER.pack(1, kind, len(data), *times, flags, _UNKNOWN), timeout)
        write_all(self._process.stdin, data, timeout)

    def read(self, patience: Callable[[bool], float | None] = lambda _: None) -> Iterator[Buffer]:
        """Until the pipeline ends. Raises `TimeoutError` after the seconds that `patience` allows a silence.

        That is told whether a buffer has come yet.
        """
        caps, header, timeout = "", bytearray(_HEADER.size), patience(False)
        with self._buffers:
            while read_exactly(self._buffers, header, timeout) == len(header):
                _, kind, size, time, _, flags, _ = _HEADER.unpack(header)
                data = np.empty(size, np.uint8)
                if read_exactly(self._buffers, data, timeout) < size:
                    return
                if kind == _CAPS:
                    caps = data[:-1].tobytes().decode(errors="replace")
                elif kind == _BUFFER:
                    yield Buffer(caps, data, None if time == _UNKNOWN else time / 1e9, not flags & _DELTA_UNIT)
                    timeout = patience(True)

    def finish(self, patience: float | None = _END_SECONDS) -> None:
        """End its input, and let it write what it holds."""
        self._process.stdin.close()
        self._listener.join(patience)

    def close(self) -> None:
        """Safe beside a read or a write on another thread, which then ends."""
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._process.kill()
