"""What measuring costs: the scores, `calibrate`, and quality sampling beside a stream. It needs EDGE_ENHANCE_DATA."""

from __future__ import annotations

import json
import os
import time
from pathlib import Path
from unittest.mock import patch

from calls import night_frames
from measuring import COMMAND, fresh_process, interleaved

from edge_enhance import Enhancer, metrics
from edge_enhance.files import cache_root
from edge_enhance.media.stills import find_stills, read_rgb
from edge_enhance.metrics.calibration import load_calibration
from edge_enhance.metrics.model_cost import enhancer_cost


def measuring_costs(scratch: Path) -> None:
    """NIQE and BRISQUE, calibrate, the efficiency factor, and sampling beside a stream, all at 4K"""
    data = Path(os.environ["EDGE_ENHANCE_DATA"])
    (scratch / "kernels").symlink_to(cache_root() / "kernels")
    with patch.dict(os.environ, EDGE_ENHANCE_CACHE=str(scratch)):
        for runtime in ("onnxruntime", "pytorch"):
            start = time.perf_counter()
            fresh_process(COMMAND, "calibrate", "--device", "cpu", "--runtime", runtime, "--parameters", data / "iqa")
            baseline, seconds = load_calibration(False, runtime), time.perf_counter() - start
            cost = f"{baseline.seconds:.3f} s, {baseline.memory / 1e6:.0f} MB"
            print(f"  calibrate, {seconds:.0f} s: {baseline.runtime}, {cost}")
            for exact in (False, True):
                parts = metrics.factors(enhancer_cost(Enhancer(exact=exact, device="cpu"), (3840, 2160)), baseline)
                shown = ", ".join(f"{name} {value:.4f}" for name, value in parts._asdict().items())
                print(f"    {'exact' if exact else 'default':8} {shown}: efficiency {metrics.efficiency(parts):.4f}")

        picture = next((one for one in map(read_rgb, find_stills(data / "night/test")) if len(one) == 2160), None)
        picture = night_frames("rgb", count=1)[0] if picture is None else Enhancer()(picture)
        both = interleaved({"both": lambda: (metrics.niqe(picture), metrics.brisque(picture))}, 9)["both"]
        print(f"  NIQE and BRISQUE: {both:.2f} s")
        _sampling(scratch)


def _sampling(scratch: Path) -> None:
    """The encoder keeps both cores busy, so any work that sampling adds shows."""
    rates: dict[str, list[float]] = {"with": [], "without": []}
    peaks = []

    def run(name: str) -> None:
        job = ["run", "--demo", "--size", "3840x2160", "--frames", 360, "--preset", "ultrafast", "--overwrite"]
        outputs = ["-o", scratch / "a.mp4", "--report", scratch / "r.json"]
        peaks.append(fresh_process(COMMAND, *job, *outputs, *["--no-eei"] * (name == "without")))
        report = json.loads((scratch / "r.json").read_text())
        rates[name].append(report["frames"] / report["seconds"])

    whole = interleaved({name: lambda name=name: run(name) for name in rates}, 5)
    sampled, plain = (sorted(found[1:])[2] for found in rates.values())
    print(f"  run: {sampled:.1f} a second with sampling, {plain:.1f} without: {1 - sampled / plain:.1%} less")
    print(f"  the whole command: {whole['with']:.1f} s with, {whole['without']:.1f} s without; {max(peaks):.0f} MB")
