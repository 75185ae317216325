"""The C library beside the Python stream, and the GStreamer element beside the library."""

from __future__ import annotations

import itertools
import statistics
import sys
import time
from pathlib import Path
from subprocess import check_output

import interfaces
from matrix import UHD, build_libraries

# What Python itself takes to start is left out, and so is making the frame.
_FIRST_FRAME = """
import ctypes, struct, sys, time
pixels = bytearray(b"\\36" * 3840 * 2160 + b"\\200" * 3840 * 1080)
at = ctypes.addressof(ctypes.c_char.from_buffer(pixels))
frame = struct.pack("3i6q2i", 3, 3840, 2160, at, at + 3840 * 2160, 0, 3840, 3840, 0, 0, 0)
start, model, stream = time.perf_counter(), ctypes.c_void_p(), ctypes.c_void_p()
library = ctypes.CDLL(sys.argv[1])
assert not library.ee_model_open(None, ctypes.byref(model))
assert not library.ee_stream_create(model, 0, 1, ctypes.byref(stream))
assert not library.ee_enhance(stream, frame, frame, ctypes.c_double(0)) and pixels[0] != 30
print(time.perf_counter() - start)
"""


def linked(scratch: Path) -> None:
    """The C library and the GStreamer element at 4K, with denoising"""
    build_libraries(scratch)
    for model, name in itertools.product(("u3lie", "recad-lite"), ("nv12", "rgb24")):
        case = interfaces.Case(model, name, UHD, scratch)
        timers = {kind: getattr(interfaces, kind)(case, case.frames()) for kind in ("stream", "library", "element")}
        times = {kind: [] for kind in timers}
        for _, (kind, timer) in itertools.product(range(15), timers.items()):
            time.sleep(0.05)
            times[kind] += [took.seconds for took in timer()]
        python, library, element = (1000 * statistics.median(found) for found in times.values())
        print(
            f"  {model:10} {name:6} Python {python:.2f} ms, C {library:.2f} ({python / library:.2f}x as fast),", end=""
        )
        print(f" element {element:.2f} ({element / library:.2f} of C's time)")
    for model in ("u3lie", "recad-lite"):
        library = scratch / model / "libedge_enhance.so"
        firsts = [float(check_output([sys.executable, "-c", _FIRST_FRAME, library])) for _ in range(9)]
        sizes = (path.stat().st_size / 1000 for path in (library, library.with_name("edge_enhance.model")))
        print(f"  {model:10} from loading to the first NV12 frame {1000 * statistics.median(firsts):.0f} ms;", end=" ")
        print("the library has {:.0f} kB, and the model {:.0f}".format(*sizes))
