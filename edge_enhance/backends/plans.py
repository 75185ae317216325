"""A plan is plain TensorRT, so `trtexec` and C++ programs load it. What it needs and gives is in a JSON file beside it.

TensorRT explains a mismatch poorly, and can crash on a damaged plan, so all that can be is checked before it sees one.
"""

from __future__ import annotations

import hashlib
import json
import platform
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from ..errors import EnhanceError, InputError, newer_format
from ..files import check_input
from ..graphs.estimators import INPUT_NAME
from ..weights import Contract
from .gpu.probe import find_gpu
from .gpu.tensorrt import PlanRunner, load_tensorrt
from .graph_estimator import GraphEstimator
from .onnx_files import MAX_MODEL_BYTES, foreign_estimator, refuse_range

DESCRIPTION_VERSION = 1
_MUST_MATCH = {"tensorrt": "TensorRT", "capability": "compute capability", "processor": "processor"}
_TRIAL = """import sys, pathlib
from edge_enhance.backends.gpu.tensorrt import EnhanceError, PlanRunner
try: PlanRunner(pathlib.Path(sys.argv[1]).read_bytes(), "")
except EnhanceError: pass"""


def description_path(plan: Path) -> Path:
    return plan.with_name(f"{plan.name}.json")


def this_machine() -> dict[str, str]:
    gpu, version = find_gpu(), load_tensorrt().__version__
    return {"tensorrt": version, "gpu": gpu.name, "capability": gpu.capability, "processor": platform.machine()}


def describe(plan: bytes, contract: Contract, arguments: list[str], facts: dict[str, Any]) -> dict[str, Any]:
    """`arguments` are those of the `build` command that makes the plan again."""
    identity = {"bytes": len(plan), "sha256": hashlib.sha256(plan).hexdigest(), "built_for": this_machine()}
    return {"version": DESCRIPTION_VERSION, **identity, "contract": contract.to_json(), "arguments": arguments, **facts}


def open_plan(path: Path, value_range: tuple[float, float] | None = None) -> GraphEstimator:
    arguments = ["MODEL"]
    try:
        described = read_description(path)
        arguments = described["arguments"] if described else arguments
        return _open(path, described, value_range)
    except InputError:
        raise
    except EnhanceError as error:
        rebuild = shlex.join(["edge-enhance", "build", *arguments, "-o", str(path), "--overwrite"])
        cause = str(error).replace(f"{path}: ", "")
        raise InputError(f"{path}: {cause}; to build it for this machine, run: {rebuild}") from error


def read_description(plan: Path) -> dict[str, Any] | None:
    path = description_path(plan)
    if not path.exists():
        return None
    try:
        stored = json.loads(path.read_bytes())
        version = int(stored["version"])
        if version <= DESCRIPTION_VERSION:
            return {
                "contract": Contract.from_json(stored["contract"]),
                "arguments": [str(word) for word in stored["arguments"]],
                "built_for": {key: str(stored["built_for"][key]) for key in (*_MUST_MATCH, "gpu")},
                "bytes": int(stored["bytes"]),
                "sha256": str(stored["sha256"]),
            }
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise EnhanceError(f"its description, {path.name}, is damaged") from error
    raise newer_format(path, version)


def _open(path: Path, described: dict[str, Any] | None, value_range: tuple[float, float] | None) -> GraphEstimator:
    if not path.exists():
        raise EnhanceError("no such file")
    if path.is_file() and not 0 < path.stat().st_size <= MAX_MODEL_BYTES:
        raise EnhanceError("is past the limit of 2 GB" if path.stat().st_size else "the file is empty")
    check_input(path)
    plan = path.read_bytes()
    digest = hashlib.sha256(plan).digest()
    if described is None:
        return foreign_estimator(_undescribed(path, plan), str(path), digest, value_range)
    refuse_range(value_range, str(path))
    if len(plan) < described["bytes"]:
        raise EnhanceError(f"is cut short, at {len(plan)} of {described['bytes']} bytes")
    if digest.hex() != described["sha256"]:
        raise EnhanceError(f"is damaged, or is not the plan that {description_path(path).name} describes")
    built, here = described["built_for"], this_machine()
    differences = [
        f"{name} {built[key]}, not {here[key]}" for key, name in _MUST_MATCH.items() if built[key] != here[key]
    ]
    if differences:
        raise EnhanceError(f"was built on {built['gpu']} for {' and '.join(differences)}")
    return GraphEstimator(PlanRunner(plan, str(path)), described["contract"], str(path), digest)


def _undescribed(path: Path, plan: bytes) -> PlanRunner:
    """Another tool's plan has no hash to vouch for it, so a process of its own tries it first."""
    this_machine()
    if subprocess.run([sys.executable, "-c", _TRIAL, str(path)], capture_output=True, check=False).returncode:
        raise EnhanceError("is damaged: TensorRT crashes on it")
    runner = PlanRunner(plan, str(path))
    if INPUT_NAME in runner.input_names:
        raise EnhanceError(f"its description, {description_path(path).name}, is missing")
    return runner
