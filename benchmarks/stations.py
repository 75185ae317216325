"""Real peers on loopback, for the live benchmarks and tests: a GStreamer camera and ground station, and MediaMTX.

Each frame of the camera's clip carries its number as a row of black and white bars along its lower edge.
"""

from __future__ import annotations

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Callable, NamedTuple

import av
import numpy as np
from measuring import COMMAND

from edge_enhance.media.demo import Demo

BARS = 16
_SEEN_SIZE = (64, 36)
SLOWED = """import time, edge_enhance.enhancer as module
call = module.Stream.__call__
def slowed(*arguments, **options):
    start, result = time.monotonic(), call(*arguments, **options)
    time.sleep(max(0, start + {} - time.monotonic()))
    return result
module.Stream.__call__ = slowed
"""


def wait_for(condition: Callable[[], Any], seconds: float = 120) -> Any:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found


def free_port() -> int:
    """Even, and free for UDP and TCP together with the next one. It lies below those that the system hands out."""
    for port in np.random.default_rng().integers(10_000, 16_000, 100) * 2:
        probes = [socket.socket(type=kind) for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM) for _ in range(2)]
        try:
            with suppress(OSError):
                for index, probe in enumerate(probes):
                    probe.bind(("127.0.0.1", port + index % 2))
                return int(port)
        finally:
            for probe in probes:
                probe.close()
    raise OSError("no free port")


def numbered_clip(path: Path, size: tuple[int, int], count: int, codec: str = "h264") -> Path:
    """The night demo, as a camera would send it: a key frame each second, and no B-frames."""
    options = {"preset": "ultrafast" if codec == "hevc" else "veryfast", "tune": "zerolatency", "g": "30"}
    with av.open(str(path), "w") as output:
        options.update({"x265-params": "log-level=none:open-gop=0"} if codec == "hevc" else {})
        track = output.add_stream({"h264": "libx264", "hevc": "libx265"}[codec], 30, options=options)
        encoder = track.codec_context
        encoder.width, encoder.height, encoder.bit_rate = *size, size[0] * size[1] * 4
        for number, frame in enumerate(Demo(size, Fraction(30), count).frames()):
            luma = frame.planes[0][..., 0] + 16
            bits = (number << 2 | 1) >> (np.arange(size[0]) * BARS // size[0]) & 1
            luma[-size[1] // 9 :] = 16 + 219 * bits
            planes = np.concatenate([plane.ravel() for plane in (luma, *frame.planes[1:])]).reshape(-1, size[0])
            output.mux(track.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        output.mux(track.encode(None))
    return path


class Program(subprocess.Popen):
    """Leaving its block kills it, with its children."""

    def __init__(self, *command: object, **options: Any) -> None:
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "stdin": subprocess.DEVNULL, **options}
        super().__init__(list(map(str, command)), start_new_session=True, **options)

    def end(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()

    def __exit__(self, *_: Any) -> None:
        self.end()


def camera(clip: Path, url: str, *options: str) -> Program:
    """FFmpeg plays the clip for ever, in real time, to an rtp://, udp:// or rtsp:// address."""
    kind = {"rtp": "rtp -rtpflags skip_rtcp", "udp": "mpegts", "rtsp": "rtsp -rtsp_transport tcp"}[url.split(":")[0]]
    words = f"-re -stream_loop -1 -i {clip} -c copy -f {kind}".split()
    return Program("ffmpeg", *words, *options, url.replace("rtp://", "udp://") + "?pkt_size=1316" * ("rtsp" not in url))


def blueos_camera(clip: Path, codec: str, *ports: int) -> Program:
    """GStreamer plays the clip once, as BlueOS sends a camera."""
    name, clients = {"h264": "h264", "hevc": "h265"}[codec], ",".join(f"127.0.0.1:{port}" for port in ports)
    pipeline = f"tsdemux ! {name}parse ! rtp{name}pay config-interval=-1 pt=96 ! multiudpsink clients={clients}"
    return Program("gst-launch-1.0", "filesrc", f"location={clip}", "!", *pipeline.split(), "bind-address=127.0.0.1")


class Server:
    """MediaMTX. `start` may follow `stop`, on the same ports."""

    def __init__(self, folder: Path, login: str = "") -> None:
        self.port, self._settings, data = free_port(), folder / "mediamtx.yml", free_port()
        user, _, password = login.partition(":")
        rights = [{"action": "publish"}, {"action": "read"}]
        places = {"rtspAddress": self.port, "rtpAddress": data, "rtcpAddress": data + 1}
        settings = {
            **{name: f"127.0.0.1:{port}" for name, port in places.items()},
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
            "rtspTransports": ["tcp", "udp"],
            "authInternalUsers": [{"user": user or "any", "pass": password, "permissions": rights}],
            "paths": {"all_others": {}},
        }
        self._settings.write_text(json.dumps(settings))
        self.url = f"rtsp://{login + '@' * bool(login)}127.0.0.1:{self.port}"

    def start(self) -> None:
        def is_up() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        self.process = Program("mediamtx", self._settings, cwd=self._settings.parent)
        wait_for(is_up)

    def stop(self) -> None:
        self.process.end()

    def __enter__(self) -> Server:
        self.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self.stop()


class Seen(NamedTuple):
    time: float
    rgb: np.ndarray

    @property
    def number(self) -> int | None:
        bars = self.rgb[-2, 2::4, 1] > 128
        return int(bars @ 2 ** np.arange(BARS)) >> 2 if bars[0] and not bars[1] else None

    def _is_red(self, rows: slice) -> bool:
        pixels = self.rgb[rows, 28:36].astype(int)
        return (pixels[..., 0] - pixels[..., 1]).mean() > 60

    @property
    def kind(self) -> str:
        if self.number is None:
            return "no signal" if self._is_red(slice(16, 20)) and self.rgb[:8].max() < 30 else "other"
        return "raw" if self._is_red(slice(0, 1)) else "enhanced" if self.rgb[:30].mean() > 45 else "dark"


class GroundStation(Program):
    """GStreamer receives and decodes. `seen` has a small copy of each frame."""

    def __init__(self, url: str, codec: str = "h264") -> None:
        scheme, port, name = url.split(":")[0], url.rsplit(":", 1)[-1], {"h264": "h264", "hevc": "h265"}[codec]
        udp = f"udpsrc address=127.0.0.1 port={port} buffer-size=4000000"
        caps = f"application/x-rtp,media=video,clock-rate=90000,encoding-name={name.upper()},payload=96"
        start = {
            "rtp": f"{udp} caps={caps} ! rtp{name}depay",
            "udp": f"{udp} ! tsdemux ! {name}parse",
            "rtsp": f"rtspsrc location={url} protocols=tcp latency=0 ! rtp{name}depay",
        }[scheme]
        small = "video/x-raw,width={},height={},pixel-aspect-ratio=1/1".format(*_SEEN_SIZE)
        end = f"videoscale method=0 add-borders=false ! {small} ! videoconvert ! video/x-raw,format=RGB"
        pipeline = f"{start} ! avdec_{name} max-threads=1 ! {end} ! fdsink sync=false"
        self.seen: list[Seen] = []
        self.started = time.monotonic()
        super().__init__("gst-launch-1.0", "-q", *pipeline.split(), stdout=subprocess.PIPE)
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        size = _SEEN_SIZE[0] * _SEEN_SIZE[1] * 3
        with self.stdout:
            while len(data := self.stdout.read(size)) == size:
                self.seen.append(Seen(time.monotonic(), np.frombuffer(data, np.uint8).reshape(-1, _SEEN_SIZE[0], 3)))

    def sees(self, kind: str, count: int = 3) -> Seen:
        """Waits for so many frames of this kind in a row, from now on, and returns the first."""
        start = len(self.seen)

        def run() -> list[Seen] | None:
            kinds = "".join("x" if one.kind == kind else " " for one in self.seen[start:])
            return self.seen[start + kinds.index("x" * count) :] if "x" * count in kinds else None

        return wait_for(run)[0]


class Run(Program):
    """`edge-enhance run`, after any Python code in `prelude`. `lines` is what it has said."""

    def __init__(self, *arguments: object, prelude: str = "", **options: Any) -> None:
        super().__init__(sys.executable, "-c", prelude + COMMAND, "run", *arguments, stderr=subprocess.PIPE, **options)
        self.lines: list[str] = []
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def __exit__(self, kind: Any, *_: Any) -> None:
        self.end()
        if kind is not None:
            print(*self.lines, sep="\n")

    def _listen(self) -> None:
        with self.stderr:
            for line in self.stderr:
                self.lines.append(line.decode().rstrip())

    def says(self, pattern: str) -> re.Match:
        def search() -> re.Match | None:
            has_ended = not self._listener.is_alive()
            found = re.search(pattern, "\n".join(self.lines))
            assert found or not has_ended, self.lines
            return found

        return wait_for(search)

    @property
    def page(self) -> str:
        return self.says(r"The picture is at (\S+)")[1]

    def status(self, **controls: Any) -> dict[str, Any]:
        body, path = (json.dumps(controls).encode(), "controls") if controls else (None, "status")
        request = urllib.request.Request(self.page + path, body, {"Content-Type": "application/json"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.load(reply)

    def footprint(self) -> tuple[float, int, int]:
        """Resident megabytes, descriptors and threads."""
        folder = Path(f"/proc/{self.pid}")
        kilobytes = int(re.search(r"VmRSS:\s*(\d+)", (folder / "status").read_text())[1])
        return kilobytes * 1024 / 1e6, *(len(list((folder / name).iterdir())) for name in ("fd", "task"))

    def result(self) -> int:
        status = self.wait(60)
        self._listener.join()
        assert not any("Traceback" in line for line in self.lines), self.lines
        return status

    def stop(self, how: int = signal.SIGTERM) -> int:
        self.send_signal(how)
        return self.result()
