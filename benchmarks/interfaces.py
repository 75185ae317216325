"""One frame's time through each interface. Each gives a function that works a little and returns seconds a frame."""

from __future__ import annotations

import contextlib
import io
import itertools
import json
import math
import os
import re
import shutil
import subprocess
import time
from pathlib import Path
from typing import Callable, List, NamedTuple

from calls import night_frames
from PIL import Image
from stations import camera, free_port

from edge_enhance import Enhancer, Frame
from edge_enhance.cli import app
from edge_enhance.deploy.library.binding import LibraryStream
from edge_enhance.frame import packed_size
from edge_enhance.media.gstreamer.video import NAMES
from edge_enhance.media.live_encoder import usual_bitrate


class Took(NamedTuple):
    seconds: float
    estimating: float = 0
    """The estimator's part of them, where that can be seen."""


Timer = Callable[[], List[Took]]
_FOLDER_PICTURES, _CLIP_FRAMES, _RELAYED_FRAMES = 6, 36, 13


class Case(NamedTuple):
    model: str
    """A bundled model, or "u3lie exact"."""
    format: str
    size: tuple[int, int]
    scratch: Path
    """It has each model's C export, under the model's name."""

    @property
    def name(self) -> str:
        return self.model.split()[0]

    def enhancer(self) -> Enhancer:
        return Enhancer(self.name, exact="exact" in self.model, device="cpu")

    def frames(self, count: int | None = None) -> list[Frame]:
        """Enough that none is still in the cache when its turn comes again."""
        count = count or min(8, 1 + -(-60 * 10**6 // packed_size(*self.size, self.format)))
        return night_frames(self.format, *self.size, count)


def _timed_calls(call: Callable[[Frame], object], frames: list[Frame], case: Case, estimates: list[float]) -> Timer:
    turns, count = (
        itertools.cycle(frames),
        1 if "exact" in case.model else 3 + 10**7 // max(math.prod(case.size), 10**6),
    )

    def once() -> Took:
        estimates.clear()
        start = time.perf_counter()
        call(next(turns))
        return Took(time.perf_counter() - start, sum(estimates))

    return lambda: [once() for _ in range(count + 1)][1:]


def _watched(enhancer: Enhancer, estimates: list[float]) -> Enhancer:
    estimate = enhancer._estimator.estimate

    def timed(*arguments: object) -> object:
        start, transform = time.perf_counter(), estimate(*arguments)
        estimates.append(time.perf_counter() - start)
        return transform

    enhancer._estimator.estimate = timed
    return enhancer


def call(case: Case, frames: list[Frame]) -> Timer:
    return _timed_calls(_watched(case.enhancer(), estimates := []), frames, case, estimates)


def stream(case: Case, frames: list[Frame]) -> Timer:
    return _timed_calls(_watched(case.enhancer(), estimates := []).stream(), frames, case, estimates)


def library(case: Case, frames: list[Frame]) -> Timer:
    step, out = LibraryStream(case.scratch / case.name / "libedge_enhance.so"), frames[0].empty_like()
    return _timed_calls(lambda frame: step(frame, out), frames, case, [])


def element(case: Case, _: list[Frame], count: int = 6, peaks: list[float] | None = None) -> Timer:
    """By GStreamer's own tracer. All frames are made first, so that their source takes no core."""
    caps = "video/x-raw,width={},height={},format={}".format(*case.size, NAMES[case.format])
    limits = f"min-threshold-buffers={count} max-size-buffers=0 max-size-bytes=0 max-size-time=0"
    source = (
        f"videotestsrc pattern=solid-color foreground-color=0xff1e1e1e num-buffers={count} ! {caps} ! queue {limits}"
    )
    model = case.scratch / case.name / "edge_enhance.model"
    command = [
        "gst-launch-1.0",
        "-q",
        *source.split(),
        "!",
        "edgeenhance",
        "name=it",
        f"model={model}",
        "!",
        "fakesink",
    ]
    tracing = {"GST_TRACERS": "latency(flags=element)", "GST_DEBUG": "GST_TRACER:7"}
    environment = {**os.environ, **tracing, "GST_PLUGIN_PATH": str(case.scratch / "u3lie/gstreamer")}

    def timer() -> list[Took]:
        times = []
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
            for line in process.stderr:
                times += [
                    int(found) / 1e9 for found in re.findall(r"element=\(string\)it,.* time=\(guint64\)(\d+)", line)
                ]
                if peaks is not None and len(times) == 1:
                    held = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
                    queued = (count - 1) * packed_size(*case.size, case.format)
                    peaks.extend([(int(held[1]) * 1024 - queued) / 1e6] if held else [])
        return list(map(Took, times[2:]))

    return timer


def _run(*arguments: object) -> float:
    """In this process, so without its start-up."""
    start = time.perf_counter()
    with contextlib.redirect_stderr(io.StringIO()):
        app(["run", *map(str, arguments), "--overwrite", "--no-eei", "--device", "cpu"], standalone_mode=False)
    return time.perf_counter() - start


def _demo(case: Case, suffix: str, *options: object) -> Path:
    """What a camera of this size would give this model, made once."""
    path = case.scratch / "{}-{}x{}{}".format("night" if case.name == "u3lie" else "water", *case.size, suffix)
    if not path.exists():
        _run(
            "--demo", "--size", "{}x{}".format(*case.size), "--model", case.name, "--strength", 0, *options, "-o", path
        )
    return path


def _photo(case: Case) -> Path:
    path = _demo(case, ".bmp", "--frames", 1)
    if not path.with_suffix(".jpg").exists():
        Image.open(path).save(path.with_suffix(".jpg"), quality=95)
    return path.with_suffix(".jpg")


def still(case: Case, _: list[Frame]) -> Timer:
    photo = _photo(case)
    return lambda: [Took(_run(photo, "--model", case.name, "-o", case.scratch / "out.jpg"))]


def folder(case: Case, _: list[Frame]) -> Timer:
    photo = _photo(case)
    photo.with_suffix("").mkdir(exist_ok=True)
    for index in range(_FOLDER_PICTURES):
        shutil.copy(photo, photo.with_suffix("") / f"{index}.jpg")

    def timer() -> list[Took]:
        shutil.rmtree(case.scratch / "out", ignore_errors=True)
        return [Took(_run(photo.with_suffix(""), "--model", case.name, "-o", case.scratch / "out") / _FOLDER_PICTURES)]

    return timer


def file(case: Case, _: list[Frame]) -> Timer:
    clip, options = _demo(case, ".mp4", "--frames", _CLIP_FRAMES), ("--preset", "ultrafast", "--crf", 23)
    return lambda: [Took(_run(clip, "--model", case.name, *options, "-o", case.scratch / "out.mp4") / _CLIP_FRAMES)]


def relay(case: Case, _: list[Frame]) -> Timer:
    """The median frame age, at a rate that two cores can hold."""
    rate, report = min(30, 120 * 10**6 // (case.size[0] * case.size[1])), case.scratch / "report.json"
    clip = _demo(case, ".ts", "--fps", rate, "--frames", rate, "--bitrate", usual_bitrate(*case.size, rate))

    def timer() -> list[Took]:
        source, target = (f"rtp://127.0.0.1:{free_port()}" for _ in range(2))
        with camera(clip, source):
            _run(source, "--model", case.name, "-o", target, "--frames", _RELAYED_FRAMES, "--report", report)
        return [Took(json.loads(report.read_text())["latency_median"])]

    return timer
