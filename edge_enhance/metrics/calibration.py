"""The baseline's cost on this device: measured once, and stored for each device, power mode, runtime and precision."""

from __future__ import annotations

import hashlib
import json
import math
from dataclasses import asdict, replace
from datetime import date
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Callable

from ..backends.gpu.probe import find_gpu
from ..deploy import board
from ..errors import EnhanceError
from ..files import CALIBRATIONS, atomic_output, cache_root
from ..kernels.threads import usable_cores
from .baseline import RUNTIMES, Baseline
from .edge_index import Cost
from .measuring import measure

CALIBRATION_VERSION = 1
BASELINE_SIZE = (3840, 2160)


def device_key(on_gpu: bool) -> dict[str, Any]:
    device = find_gpu().name if on_gpu else f"{board.processor()}, {usable_cores()} cores"
    return {"device": device, "board": board.jetson(), "power_mode": board.power_mode() if board.jetson() else None}


def _key(here: dict[str, Any], baseline: Baseline) -> dict[str, Any]:
    return {**here, "runtime": baseline.runtime, "precision": baseline.precision}


def stored_path(folder: str, key: dict[str, Any]) -> Path:
    return cache_root() / folder / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]}.json"


def store(path: Path, key: dict[str, Any], cost: Cost) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    content = {"version": CALIBRATION_VERSION, "key": key, "date": date.today().isoformat(), "cost": asdict(cost)}
    with atomic_output(path) as partial:
        partial.write_text(json.dumps(content, indent=2) + "\n")


def read(path: Path, key: dict[str, Any]) -> Cost:
    try:
        content = json.loads(path.read_bytes())
        if content["version"] > CALIBRATION_VERSION:
            raise EnhanceError(f"{path}: has format version {content['version']}, newer than this release reads")
        cost = Cost(**content["cost"])
        counts = [value for value in (cost.operations, cost.parameters) if value is not None]
        sound = all(0 < value < math.inf for value in (cost.seconds, cost.pixels, cost.memory, cost.tiles, *counts))
        if not sound or content["key"] != key:
            raise ValueError("a value is out of range")
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise EnhanceError(f"{path}: the calibration is damaged") from error
    return cost


def usual_baseline(on_gpu: bool) -> Baseline:
    """The runtime that this device really uses."""
    return Baseline("tensorrt" if on_gpu and find_spec("tensorrt") else "onnxruntime", on_gpu)


def calibrate(baseline: Baseline, seconds: float, on_run: Callable[[float], None]) -> tuple[Cost, Path]:
    from ..graphs.counting import count
    from ..graphs.mobilenet import mobilenet_graph

    key = _key(device_key(baseline.on_gpu), baseline)
    path = stored_path(CALIBRATIONS, key)
    path.parent.mkdir(parents=True, exist_ok=True)
    cost = measure(baseline, baseline.describe(), BASELINE_SIZE, seconds, on_run)
    counted = count(mobilenet_graph(*BASELINE_SIZE))
    cost = replace(cost, **counted._asdict()) if counted else cost
    store(path, key, cost)
    return cost, path


def load_calibration(on_gpu: bool, runtime: str | None = None) -> Cost:
    """In the given runtime, or in the first that has one. An error says why there is none to use."""
    here = device_key(on_gpu)
    for name in [runtime] if runtime else RUNTIMES:
        baseline = Baseline(name, on_gpu)
        key = _key(here, baseline)
        path = stored_path(CALIBRATIONS, key)
        if path.exists():
            try:
                cost = read(path, key)
                if cost.runtime != baseline.describe():
                    raise EnhanceError(f"the calibration is stale: it is for {cost.runtime}, not {baseline.describe()}")
            except EnhanceError as error:
                raise EnhanceError(f"{str(error).split('; ')[0]}; run {_command(on_gpu, name)}") from error
            return cost
    mode = f" in power mode {here['power_mode']}" if here["power_mode"] else ""
    raise EnhanceError(f"there is no calibration for {here['device']}{mode}; run {_command(on_gpu, runtime)}")


def _command(on_gpu: bool, runtime: str | None) -> str:
    return f"edge-enhance calibrate --device {'cuda' if on_gpu else 'cpu'}" + (
        f" --runtime {runtime}" if runtime else ""
    )
