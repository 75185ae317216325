"""The Python call: its time beside the peers, at other sizes, and its memory."""

from __future__ import annotations

import itertools
import time
from pathlib import Path
from typing import Callable

import numpy as np
import peers
from measuring import fresh_process, interleaved

from edge_enhance import Enhancer, Frame


def night_frames(name: str, width: int = 3840, height: int = 2160, count: int = 8) -> list:
    """Several, so that none is still in the cache. Dark and flat, they get the full work of every model."""
    random, frames = np.random.default_rng(0), [Frame.empty(width, height, name) for _ in range(count)]
    for frame in frames:
        layout = frame.pixel_format
        for plane, kind in zip(frame.planes, layout.planes):
            codes = random.integers(20, 40, plane.shape[1:]) + [98 * (letter in "UV") for letter in kind.pattern]
            plane[:] = (codes << layout.bits - 8 + layout.shift).astype(layout.dtype)
    return [frame.planes[0] for frame in frames] if name == "rgb" else frames


def ours(name: str, exact: bool = False, model: str = "u3lie", **shape: int) -> Callable[[], object]:
    enhance, frames = Enhancer(model, exact=exact, device="cpu"), itertools.cycle(night_frames(name, **shape))
    return lambda: enhance(next(frames))


def our_stream(name: str, model: str = "u3lie", **shape: int) -> Callable[[], object]:
    step, frames = Enhancer(model, device="cpu").stream(), itertools.cycle(night_frames(name, **shape))
    return lambda: step(next(frames))


def _against_peers(network: str, exact: bool, scratch: Path, rounds: int) -> None:
    peers.export(network, scratch)
    contenders = {f"edge-enhance {name}": ours(name, exact) for name in ("rgb", "i420", "nv12")}
    contenders.update({} if exact else {f"edge-enhance {name} stream": our_stream(name) for name in ("rgb", "i420")})
    for model, name in () if exact else itertools.product(("recad-lite", "recad"), ("rgb", "i420")):
        contenders[f"edge-enhance {model} {name}"] = ours(name, model=model)
        if model == "recad-lite":
            contenders[f"edge-enhance {model} {name} stream"] = our_stream(name, model)
    contenders.update({runtime: peers.load(runtime, network, scratch) for runtime in peers.RUNTIMES})
    source, target = night_frames("rgb", count=2)
    times = interleaved({**contenders, "a frame copy": lambda: np.copyto(target, source)}, rounds, lead_in=True)
    for name, seconds in times.items():
        ratios = ", ".join(f"{times[runtime] / seconds:.1f}x {runtime}" for runtime in peers.RUNTIMES)
        print(f"  {name:36} {1000 * seconds:8.1f} ms   {ratios if name.startswith('edge') else ''}")


def default_path(scratch: Path) -> None:
    """The default path at 4K, beside Zero-DCE++ at 1/12 size"""
    _against_peers("zero-dce++", False, scratch, 21)


def exact_path(scratch: Path) -> None:
    """The exact path at 4K, beside the same network"""
    _against_peers("u3lie", True, scratch, 9)


def live_recad(_: Path) -> None:
    """RECAD beside a live 4K stream, with denoising"""
    for name, (rate, seconds) in itertools.product(("rgb", "i420"), ((30, 1 / 30), (None, 0))):
        step, frames, ages = Enhancer("recad", device="cpu").stream(live=True), night_frames(name), []
        step(frames[0])
        start = time.perf_counter()
        for index, frame in zip(range(300), itertools.cycle(frames)):
            time.sleep(max(0, start + index * seconds - time.perf_counter()))
            arrived = time.perf_counter()
            step(frame)
            ages.append(1000 * (time.perf_counter() - arrived))
        elapsed = time.perf_counter() - start
        rates = f"{300 / elapsed:5.1f} frames and {step.estimates / elapsed:.1f} estimates a second"
        calls = "a call takes {:.1f} ms, and {:.1f} at the 99th percentile".format(*np.percentile(ages, (50, 99)))
        print(f"  {name:5} {f'at {rate} a second' if rate else 'unpaced':16} {rates}; {calls}")


def memory(scratch: Path) -> None:
    """Peak resident memory of a process that enhances 4K RGB frames"""
    for exact, network in ((False, "zero-dce++"), (True, "u3lie")):
        code = f"import calls; call = calls.ours('rgb', {exact}, count=1)\nfor _ in range(100): call()"
        found = {"edge-enhance": fresh_process(code)}
        if not exact:
            found["as a stream"] = fresh_process(code.replace("ours('rgb', False,", "our_stream('rgb',"))
            for model in ("recad-lite", "recad"):
                found[model] = fresh_process(code.replace("False,", f"False, {model!r},"))
        peers.export(network, scratch)
        for runtime in peers.RUNTIMES:
            found[runtime] = fresh_process("import sys, peers; peers.load(*sys.argv[1:])()", runtime, network, scratch)
        print(
            f"  {'exact' if exact else 'default':8}", ", ".join(f"{name} {peak:.0f} MB" for name, peak in found.items())
        )
