"""`run` between real peers on loopback. They share the cores with it. It needs GStreamer, FFmpeg and MediaMTX."""

from __future__ import annotations

import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from stations import SLOWED, GroundStation, Run, Server, blueos_camera, camera, free_port, numbered_clip, wait_for

_SETTLED = 90


def relayed(clip: Path, *options: object, prelude: str = "") -> tuple[np.ndarray, np.ndarray, dict]:
    """The numbers of the frames seen, the seconds from the camera to the ground station's picture, and the status."""
    port, url, sent = free_port(), f"rtp://127.0.0.1:{free_port()}", []

    def note_last_packets() -> None:
        with suppress(OSError):
            while True:
                if probe.recv(2000)[1] > 127:
                    sent.append(time.monotonic())

    arguments = (f"rtp://127.0.0.1:{port}", "-o", url, "-o", "preview", "--no-eei", "--device", "cpu", *options)
    with socket.socket(type=socket.SOCK_DGRAM) as probe, GroundStation(url) as ground:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
        probe.bind(("127.0.0.1", 0))
        threading.Thread(target=note_last_packets, daemon=True).start()
        with Run(*arguments, prelude=prelude) as run:
            ground.sees("no signal")
            with blueos_camera(clip, "h264", port, probe.getsockname()[1]) as sender:
                sender.wait()
            time.sleep(0.4)
            status = run.status()
    seen = [one for one in ground.seen if (one.number or 0) >= _SETTLED]
    return np.array([one.number for one in seen]), np.array([one.time - sent[one.number] for one in seen]), status


def relay(scratch: Path) -> None:
    """A 1080p30 RTP relay, from a GStreamer camera to a GStreamer ground station"""
    count = 690
    clip = numbered_clip(scratch / "camera.ts", (1920, 1080), count)
    runs = {
        "zero strength": {"options": ("--strength", 0)},
        "u3lie": {},
        "recad-lite": {"options": ("--model", "recad-lite", "--strength", 1)},
        "slowed to 100 ms": {"prelude": SLOWED.format(0.1)},
    }
    for name, run in runs.items():
        numbers, delays, status = relayed(clip, *run.get("options", ()), prelude=run.get("prelude", ""))
        rate = 30 * len(numbers) / (count - _SETTLED)
        median, late = 1000 * np.percentile(delays, (50, 99))
        first, last = (1000 * np.median(part) for part in np.array_split(delays, 4)[::3])
        ages = (1000 * status[key] for key in ("latency_median", "latency_p99"))
        print(f"  {name:17} {rate:.1f} a second; end to end {median:.0f} ms, 99% within {late:.0f}", end="")
        print(f" (first quarter {first:.0f}, last {last:.0f});", "frame age {:.0f} and {:.0f};".format(*ages), end=" ")
        print(", ".join(f"{stage['name'][:6]} {1000 * stage['median']:.1f}" for stage in status["stages"][:3]))
    source, url, waits = f"rtp://127.0.0.1:{free_port()}", f"rtp://127.0.0.1:{free_port()}", []
    with camera(clip, source), Run(source, "-o", url, "--no-eei"):
        for pause in np.random.default_rng(0).random(21):
            with GroundStation(url) as ground:
                waits.append(ground.sees("enhanced").time - ground.started)
            time.sleep(pause)
    print(f"  20 late viewers had a picture after {np.median(waits[1:]):.2f} s, at worst {max(waits[1:]):.2f}")


def restarts(scratch: Path) -> None:
    """An RTSP server that is killed and comes back 20 times, with 1080p and 720p in turn"""
    clips = [numbered_clip(scratch / f"{size[1]}.ts", size, 90) for size in ((1920, 1080), (1280, 720))]
    server, url, waits, footprints = Server(scratch), f"rtp://127.0.0.1:{free_port()}", [], []
    with GroundStation(url) as ground, Run(f"{server.url}/cam", "-o", url, "--no-eei") as run:
        for index, pause in enumerate(3 * np.random.default_rng(0).random(21)):
            ground.sees("no signal")
            time.sleep(pause)
            start = time.monotonic()
            with server, camera(clips[index % 2], f"{server.url}/cam"):
                waits.append(ground.sees("enhanced", 20).time - start)
                footprints.append(run.footprint())
    print(f"  the picture was back after {np.median(waits[1:]):.2f} s, at worst {max(waits[1:]):.2f}")
    for name, values in zip(("MB", "descriptors", "threads"), zip(*footprints[::2])):
        print(f"  {name} at each return to 1080p:", *map(round, values))


def blocked(scratch: Path) -> None:
    """20,000 frames of 320x180, with standard output unread, a stuck pipeline and a stalled RTSP server"""
    stuck = "gst:identity sleep-time=2000000000 ! fakesink"
    with Server(scratch) as server:
        outputs = ("-o", "preview", "-o", "-", "-o", stuck, "-o", f"{server.url}/out", "--no-eei")
        with Run("--demo", "--size", "320x180", "--fps", 500, *outputs, stdout=subprocess.PIPE) as run:
            wait_for(lambda: run.status()["frames"] > 300)
            server.process.send_signal(signal.SIGSTOP)
            for frames in range(2000, 22_001, 4000):
                wait_for(lambda frames=frames: time.sleep(0.1) or run.status()["frames"] > frames)
                print("  {:6} frames: {:.1f} MB, {} descriptors, {} threads".format(frames, *run.footprint()))
            start, status = time.monotonic(), run.stop()
            print(f"  SIGTERM ended it in {time.monotonic() - start:.1f} s, with status {status}")
