"""Timing contenders in turn, and measuring a fresh process."""

from __future__ import annotations

import platform
import statistics
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Callable

from edge_enhance.deploy import board
from edge_enhance.kernels.threads import usable_cores
from edge_enhance.kernels.vector import LANES

# Some runtimes keep their threads spinning after a call, which would be charged to the next contender.
_SETTLE_SECONDS = 0.1
# A child's own maximum would include the size of this process at the fork.
_REPORT_PEAK = """import atexit
atexit.register(lambda: print(*(line for line in open("/proc/self/status") if "VmHWM" in line)))
"""
COMMAND = "from edge_enhance.cli import main; main()"


def describe_machine() -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in ("numba", "av", "openvino", "onnxruntime", "torch"))
    processor = board.processor()
    return (
        f"{processor}, {usable_cores()} cores, {32 * LANES}-bit vectors; Python {platform.python_version()}, {packages}"
    )


def interleaved(
    contenders: dict[str, Callable[[], object]], rounds: int, lead_in: bool = False, settle: float = _SETTLE_SECONDS
) -> dict[str, float]:
    """Median seconds. With `lead_in`, each timed call follows an untimed one, as frames follow each other."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, call in contenders.items():
            time.sleep(settle)
            if lead_in:
                call()
            start = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(found[1:]) for name, found in times.items()}


def fresh_process(code: str, *arguments: object) -> float:
    """Runs Python code, and returns its peak resident megabytes."""
    command = [sys.executable, "-c", _REPORT_PEAK + code, *map(str, arguments)]
    result = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return int(result.stdout.split()[-2]) * 1024 / 1e6
