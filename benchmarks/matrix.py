"""Each model through each interface, at each size and pixel format: python benchmarks/matrix.py [-o FOLDER]

It prints a row for each, and writes matrix.csv and matrix.png. It needs what `.ci/run` installs.
"""

from __future__ import annotations

import argparse
import csv
import ctypes
import gc
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator

import interfaces
import numpy as np
import peers
from interfaces import Case
from matrix_chart import draw
from measuring import describe_machine, interleaved

from edge_enhance.deploy.library.job import FORMATS as LIBRARY_FORMATS
from edge_enhance.formats import FORMATS
from edge_enhance.kernels.vector import LANES

UHD, TENFOLD = (3840, 2160), (12144, 6830)
TINY = (240, 136)
"""An underwater model gets as large a thumbnail from this as from 4K."""
SIZES = ((640, 480), (1920, 1080), (1918, 1078), UHD, (2160, 3840), (4000, 2250), (7680, 4320))
USUAL_FORMATS = (*(name for name, one in FORMATS.items() if one.bits == 8), "p010le", "rgb48le")
_MOST_FOR_EXACT_PEER = 10**7
"""Pixels. Past this, the full-size network takes more memory to export than many machines have."""
_ALL, _NATIVE = ("u3lie", "recad-lite", "recad"), ("u3lie", "recad-lite")
# The models, and the formats. The first format is what the others are set against.
PATHS = {
    "call": ((*_ALL, "u3lie exact"), None),
    "stream": (_ALL, None),
    "library": (_NATIVE, LIBRARY_FORMATS),
    "element": (_NATIVE, LIBRARY_FORMATS),
    "still": (_ALL, ("JPEG",)),
    "folder": (_ALL, ("JPEG",)),
    "file": (_ALL, ("H.264",)),
    "relay": (_ALL, ("H.264",)),
}
_AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+sse2,+sse4.2,+avx,+avx2,+fma,+bmi2",
    "EDGE_ENHANCE_PROCESSOR": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


def _resident(kind: str) -> float:
    return int(re.search(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def _megabytes(interface: str, case: Case) -> float:
    """The peak beyond the idle process, with one frame in and one out."""
    if interface == "element":
        interfaces.element(case, [], peaks=(peaks := []))()
        return max(peaks, default=0)
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    idle = _resident("VmRSS")
    getattr(interfaces, interface)(case, case.frames(1) if case.format in FORMATS else [])()
    return _resident("VmHWM") - idle


def _estimator_seconds(case: Case) -> float:
    """For C, where it cannot be seen. RECAD-lite may skip a frame's estimate, so it gets no allowance."""
    timer = interfaces.call(case, case.frames(1))
    return statistics.median(took.estimating for took in timer() + timer()) * (case.model == "u3lie")


def _yardsticks(model: str, size: tuple[int, int], scratch: Path) -> dict[str, float]:
    """The fastest peer, and one copy of an RGB frame."""
    network = "u3lie" if "exact" in model else "zero-dce++"
    cut = (size[0] // 12 * 12, size[1] // 12 * 12)  # As Zero-DCE++ cuts a frame.
    peers.export(network, scratch, cut)
    source, target = np.ones((2, size[1], size[0], 3), np.uint8)
    contenders = {
        "peer": peers.load("OpenVINO default" if LANES == 16 else "OpenVINO FP32", network, scratch, cut),
        "copy": lambda: np.copyto(target, source),
    }
    return interleaved(contenders, 3, settle=0.03)


def rows(interface: str, model: str, formats: tuple[str, ...], scratch: Path, known: dict) -> Iterator[dict]:
    is_job, make = formats[0] not in FORMATS, getattr(interfaces, interface)
    standard = Case(model, formats[0], UHD, scratch)
    for name in formats:
        sizes = [*SIZES, *[TENFOLD] * (name in ("rgb24", "yuv420p") and interface != "element")]
        cases = [Case(model, name, size, scratch) for size in sizes]
        tiny = Case(model, name, TINY, scratch)
        make(tiny, [] if is_job else tiny.frames(1))()  # This compiles what is missing.
        if is_job:
            for case in cases:
                make(case, [])  # And this makes the inputs.
        memory = {case: _megabytes(interface, case) for case in cases}
        timed = dict.fromkeys([standard, *cases, *[tiny] * is_job])
        is_held = not is_job and interface != "element"
        timers = {case: make(case, case.frames() if is_held else []) for case in timed}
        rounds = [
            {case: timer() for case, timer in timers.items()} for _ in range(3 if is_job or "exact" in model else 5)
        ]
        timers.clear()
        seconds = {case: statistics.median(took.seconds for one in rounds for took in one[case]) for case in rounds[0]}
        net = {}
        for case in (*cases, standard):
            fixed = seconds[tiny] if is_job else _estimator_seconds(case) if interface in ("library", "element") else 0
            own = [statistics.median(took.seconds - took.estimating for took in one[case]) for one in rounds]
            net[case] = (np.array(own) - fixed) / (np.prod(case.size) - is_job * np.prod(TINY))
        for case in cases:
            key, pixels = ("exact" in model, case.size), np.prod(case.size)
            if key not in known and pixels < (_MOST_FOR_EXACT_PEER if key[0] else np.prod(TENFOLD)):
                known[key] = _yardsticks(model, case.size, scratch)
            ratios = known.get(key)
            yield {
                **{"vectors": 32 * LANES, "interface": interface, "model": model, "format": name},
                "size": "{}x{}".format(*case.size),
                "ms": round(1e3 * seconds[case], 2),
                "ns_a_pixel": round(1e9 * seconds[case] / pixels, 3),
                "over_4k_rgb": round(np.median(net[case] / net[standard]), 2),
                "peer_over_ours": round(ratios["peer"] / seconds[case], 1) if ratios else "",
                "ours_over_copy": round(seconds[case] / ratios["copy"], 1) if ratios else "",
                "MB": round(memory[case]),
            }


def measure(arguments: argparse.Namespace) -> None:
    known: dict = {}
    for interface in arguments.interfaces:
        models, formats = PATHS[interface]
        usual = ("nv12", "yuv420p") if os.environ.keys() >= _AVX2.keys() else USUAL_FORMATS
        chosen = FORMATS if arguments.formats == ["all"] else arguments.formats or usual
        formats = formats or ("rgb24", *(name for name in chosen if name != "rgb24"))
        for model in (one for one in models if one in arguments.models):
            for row in rows(interface, model, formats, arguments.worker, known):
                print(json.dumps(row), flush=True)


def build_libraries(scratch: Path) -> None:
    for model in _NATIVE:
        command = [sys.executable, "-m", "edge_enhance", "export", model, "--format", "c", "-o", scratch / model]
        subprocess.run(command, check=True, capture_output=True)
    element = Path(__file__).parent.parent / "integrations/gstreamer"
    subprocess.run(["make", "-s", "-C", element, f"LIBRARY={scratch / 'u3lie'}"], check=True)


def summarise(found: list[dict]) -> None:
    def describe(row: dict) -> str:
        return "{vectors}-bit {interface}, {model}, {format}, {size}".format(**row)

    judged = [row for row in found if row["size"] != "640x480" and getattr(FORMATS.get(row["format"]), "bits", 8) == 8]
    print("\nThe worst time a pixel from 1080p up, over that of 4K RGB on the same path, without its fixed part")
    for interface in dict.fromkeys(row["interface"] for row in judged):
        worst = max((row for row in judged if row["interface"] == interface), key=lambda row: row["over_4k_rgb"])
        print(f"  {worst['over_4k_rgb']:.2f}  {describe(worst)}")
    by_name, large = {describe(row): row for row in found}, [row for row in found if row["size"] == "12144x6830"]
    for key, what in (("ms", "time"), ("MB", "memory")) if large else ():
        growth = {describe(row): row[key] / by_name[describe({**row, "size": "3840x2160"})][key] for row in large}
        print(f"At ten times 4K, {what} grew at most {max(growth.values()):.1f} times: {max(growth, key=growth.get)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("build"))
    parser.add_argument("--interfaces", nargs="+", choices=PATHS, default=list(PATHS))
    parser.add_argument("--models", nargs="+", choices=PATHS["call"][0], default=PATHS["call"][0])
    parser.add_argument("--formats", nargs="+", help="of Python's calls, or all; by default 15, and 3 with AVX2")
    runs = {"native": {}, "avx2": _AVX2}
    parser.add_argument("--vectors", nargs="+", choices=runs, default=list(runs) if LANES == 16 else ["native"])
    parser.add_argument("--worker", type=Path, help=argparse.SUPPRESS)
    arguments, found = parser.parse_args(), []
    if arguments.worker:
        return measure(arguments)
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        if {"library", "element"} & set(arguments.interfaces):
            build_libraries(Path(scratch))
        for settings in map(runs.get, arguments.vectors):
            command = [sys.executable, __file__, *sys.argv[1:], "--worker", scratch]
            with subprocess.Popen(command, env={**os.environ, **settings}, stdout=subprocess.PIPE) as worker:
                for row in map(json.loads, worker.stdout):
                    for line in [row] * (not found) + [row.values()]:
                        print(*(f"{value!s:>12}" for value in line), flush=True)
                    found.append(row)
            if worker.returncode:
                sys.exit("a measurement failed")
    arguments.output.mkdir(exist_ok=True)
    with (arguments.output / "matrix.csv").open("w", newline="") as file:
        csv.writer(file).writerows([found[0], *(row.values() for row in found)])
    draw(found).save(arguments.output / "matrix.png", optimize=True)
    return summarise(found)


if __name__ == "__main__":
    main()
