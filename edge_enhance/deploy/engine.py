"""Building an engine for this machine, and keeping it only if its pictures are right."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

from ..backends import choice
from ..backends.gpu.probe import find_gpu
from ..backends.gpu.self_check import checked_gpu
from ..backends.gpu.tensorrt import PlanRunner, load_tensorrt
from ..backends.graph_estimator import GraphEstimator
from ..backends.onnx_files import open_graph, read_graph
from ..backends.plans import describe, description_path, this_machine
from ..errors import EnhanceError, InputError
from ..files import atomic_output, cache_root, check_outputs
from ..graphs.counting import count
from ..graphs.estimators import estimator_graph
from ..graphs.half import to_half
from . import checks
from .builder import build_plan
from .export import read_model

_USUAL_FRAME = (3840, 2160)


@dataclass(frozen=True)
class Profile:
    """How to build on one kind of board. The files in engines/ hold these."""

    precision: str = "fp16"
    workspace_mb: int = 0
    """0 chooses by the GPU. On a Jetson it comes out of the system's memory."""
    capability: str = ""
    """If given, a GPU of another compute capability is refused: a plan runs only on the kind that built it."""

    def __post_init__(self) -> None:
        if self.precision not in ("fp16", "fp32"):
            raise InputError(f"the profile's precision is {self.precision!r}; make it fp16 or fp32")


def machine_key() -> str:
    return hashlib.sha256(json.dumps(this_machine()).encode()).hexdigest()[:16]


def timings_path() -> Path:
    return cache_root() / "timings" / machine_key()


def workspace_mb(profile: Profile) -> int:
    return profile.workspace_mb or (512 if find_gpu().integrated else 2048)


def range_option(value_range: tuple[float, float] | None) -> list[str]:
    return ["--model-range={:g}..{:g}".format(*value_range)] if value_range else []


def input_shapes(estimator: GraphEstimator) -> list[tuple[int, ...]]:
    """The smallest, the usual and the largest, which between them take a frame of any size."""
    rule, multiple = estimator.contract.thumbnail, estimator.contract.multiple
    usual = [-(-size // rule.cell(*_USUAL_FRAME)) for size in reversed(_USUAL_FRAME)]
    sizes = ([1, 1], usual, [rule.longest_side] * 2)
    return [estimator.layout.shape(*(size + -size % multiple for size in pair)) for pair in sizes]


def build_engine(
    model: str,
    output: Path,
    profile: Profile,
    tell: Callable[[str], None],
    *,
    value_range: tuple[float, float] | None = None,
    overwrite: bool = False,
) -> int:
    """Writes the plan and its description. Returns its largest difference from the FP32 reference, in codes."""
    check_outputs([output, description_path(output)], overwrite=overwrite, source=Path(model))
    reference = read_graph(Path(model)) if choice.is_graph(model) else estimator_graph(read_model(model))
    estimator = open_graph(reference, model, value_range)
    try:
        gpu, trt = find_gpu(), load_tensorrt()
        checked_gpu()
    except EnhanceError as error:
        raise EnhanceError(f"{output}: an engine is built on the GPU that will run it, but {error}") from error
    if profile.capability not in ("", gpu.capability):
        raise InputError(
            f"the profile is for compute capability {profile.capability}, but {gpu.name} has {gpu.capability}; "
            "build on the board itself"
        )
    graph = reference
    if profile.precision == "fp16":
        if estimator.contract.output != "frame":  # Export has checked a whole graph's network.
            checks.check_half_range(reference, estimator, model)
        graph = to_half(reference)

    wait = "up to half an hour" if gpu.integrated else "some minutes"
    tell(f"Building {model} for {gpu.name} with TensorRT {trt.__version__}. This may take {wait}.")
    shapes = input_shapes(estimator)
    plan = build_plan(trt, graph, shapes, workspace_mb(profile), timings_path(), model)

    arguments = [str(Path(model).absolute()) if Path(model).suffix else model, "--precision", profile.precision]
    arguments += range_option(value_range)
    facts: dict[str, Any] = {
        "input": {"dtype": estimator.layout.dtype.__name__, "smallest": shapes[0], "largest": shapes[2]},
        "complexity": count(reference, shapes[1]),
        "onnx_sha256": hashlib.sha256(graph.SerializeToString()).hexdigest(),
    }
    try:
        built = GraphEstimator(PlanRunner(plan, str(output)), estimator.contract, str(output), b"")
    except EnhanceError as error:
        raise EnhanceError(f"{output}: was built, but {error}; run edge-enhance doctor") from error
    size = checks.PROBE_SIZE if estimator.contract.output != "frame" else estimator.layout.size[::-1]
    difference = checks.check_same_pictures(checks.enhancer_of(built), checks.enhancer_of(estimator), size, str(output))
    description = describe(plan, estimator.contract, arguments, {**facts, "codes_from_reference": difference})
    with atomic_output(output, overwrite=overwrite) as partial:
        partial.write_bytes(plan)
        with atomic_output(description_path(output), overwrite=overwrite) as beside:
            beside.write_text(json.dumps(description, indent=2) + "\n")
    return difference
