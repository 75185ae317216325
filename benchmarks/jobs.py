"""The command line on files, start-up included, beside only decoding and encoding the same files."""

from __future__ import annotations

import shutil
from pathlib import Path

from measuring import COMMAND, fresh_process, interleaved
from PIL import Image

TRANSCODE = """
import sys, av
with av.open(sys.argv[1]) as source, av.open(sys.argv[2], "w") as target:
    source.streams.video[0].codec_context.thread_type = "AUTO"
    track = target.add_stream("libx264", 30, options={"preset": "ultrafast", "crf": "18"})
    encoder = track.codec_context
    encoder.width, encoder.height, encoder.thread_type = 3840, 2160, "AUTO"
    for frame in source.decode(video=0):
        target.mux(track.encode(frame))
    target.mux(track.encode(None))
"""
RESAVE = """
import os, sys, pathlib, concurrent.futures, PIL.Image
def resave(path):
    PIL.Image.open(path).save(pathlib.Path(sys.argv[2], path.name), quality=95)
os.makedirs(sys.argv[2], exist_ok=True)
with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    list(pool.map(resave, pathlib.Path(sys.argv[1]).glob("*.jpg")))
"""


def run(*arguments: object) -> float:
    return fresh_process(COMMAND, "run", *arguments, "--overwrite", "--no-eei", "--device", "cpu")


def _night_photo(path: Path, size: str) -> Path:
    run("--demo", "--size", size, "--frames", 1, "--strength", 0, "-o", path.with_name("frame.bmp"))
    Image.open(path.with_name("frame.bmp")).save(path, quality=95)
    return path


def start_up(scratch: Path) -> None:
    """From a new process to its first 4K frame and its exit, on a warm cache"""
    photo = _night_photo(scratch / "night.jpg", "3840x2160")
    call = "import numpy, edge_enhance; edge_enhance.Enhancer()(numpy.full((2160, 3840, 3), 20, 'uint8'))"
    contenders = {
        "Python call": lambda: fresh_process(call),
        "run on a JPEG": lambda: run(photo),
        "run --demo": lambda: run("--demo", "--size", "3840x2160", "--frames", 1, "-o", scratch / "one.mp4"),
    }
    for name, seconds in interleaved(contenders, 9).items():
        print(f"  {name:16} {seconds:.2f} s")


def video(scratch: Path) -> None:
    """4K H.264, file to file: 360 frames, x264 ultrafast"""
    night, enhanced, peaks = scratch / "night.mp4", scratch / "enhanced.mp4", []
    run("--demo", "--size", "3840x2160", "--frames", 360, "--strength", 0, "--crf", 18, "-o", night)
    contenders = {
        "ours": lambda: peaks.append(run(night, "-o", enhanced, "--preset", "ultrafast")),
        "plain": lambda: fresh_process(TRANSCODE, enhanced, scratch / "again.mp4"),
    }
    ours, plain = interleaved(contenders, 3).values()
    print(f"  {360 / ours:.1f} frames a second, {plain / ours:.2f} of a plain transcode; {max(peaks):.0f} MB")


def folder(scratch: Path) -> None:
    """A folder of 200 night JPEGs of 4000x2250"""
    photo, survey = _night_photo(scratch / "night.jpg", "4000x2250"), scratch / "survey"
    survey.mkdir()
    for index in range(200):
        shutil.copy(photo, survey / f"{index}.jpg")

    def enhance() -> None:
        (scratch / "out/.edge-enhance-journal").unlink(missing_ok=True)
        run(survey, "-o", scratch / "out")

    contenders = {
        "ours": enhance,
        "the enhanced ones": lambda: fresh_process(RESAVE, scratch / "out", scratch / "again"),
        "the dark ones": lambda: fresh_process(RESAVE, survey, scratch / "dark"),
    }
    times = interleaved(contenders, 3)
    ours = times.pop("ours")
    ratios = ", ".join(f"{seconds / ours:.2f} of only decoding and encoding {name}" for name, seconds in times.items())
    print(f"  {200 / ours:.1f} a second; {ratios}")


def large_photo(scratch: Path) -> None:
    """Memory for a 100-megapixel photo, beyond that for a tiny one, over its 300 MB of pixels"""
    photo = Image.open(_night_photo(scratch / "night.jpg", "1920x1080"))
    for suffix in ("jpg", "png", "tif"):
        peaks = []
        for size in ((64, 64), (64, 64), (12500, 8000)):
            photo.resize(size, Image.Resampling.NEAREST).save(scratch / f"photo.{suffix}", compress_level=1)
            peaks.append(run(scratch / f"photo.{suffix}"))
        print(f"  {suffix} {(peaks[2] - peaks[1]) / 300:.1f}x")
