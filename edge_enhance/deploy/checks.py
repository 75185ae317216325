"""What a graph or an engine has to pass before it is kept."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, Callable

import numpy as np
import onnx
from onnx import TensorProto, helper
from PIL import Image

from ..backends.graph_estimator import GraphEstimator
from ..backends.onnx_runtime import Session
from ..backends.passes import CpuPasses
from ..errors import EnhanceError, InputError
from ..frame import Frame
from ..graphs.builder import OPSET
from ..graphs.half import LARGEST_HALF, half_nodes, tensor_types
from ..kernels.pixels import NO_MEMORY
from ..media.scenery import day_street, night_street, reef

PROBE_SIZE = (640, 360)
LARGEST_DIFFERENCE = 4
"""In codes, at any sample. FP16's rounding stays well under it, and a fault does not."""
_HEADROOM = 2
_LARGEST_TENSOR = 2**31
_LATER_THAN_8_5 = {"LayerNormalization", "GroupNormalization", "Gelu", "Mish", "IsInf", "DFT", "BitShift"}


@lru_cache(maxsize=None)
def _scenes() -> dict[str, Image.Image]:
    painters = {"night": night_street, "daylight": day_street, "reef": reef}
    return {name: paint(np.random.default_rng(0)) for name, paint in painters.items()}


def probe_frames(width: int, height: int) -> dict[str, np.ndarray]:
    random, shape = np.random.default_rng(0), (height, width, 3)
    return {
        "black": np.zeros(shape, np.uint8),
        "white": np.full(shape, 255, np.uint8),
        "noisy": random.integers(0, 256, shape, np.uint8),
        "covered-lens": random.integers(1, 8, shape, np.uint8),
        **{name: np.asarray(scene.resize((width, height))) for name, scene in _scenes().items()},
    }


def probe_pictures(estimator: GraphEstimator) -> dict[str, np.ndarray]:
    """As the graph takes them: 3 x rows x columns in 0..1."""
    side = estimator.contract.thumbnail.longest_side
    rows, columns = (fixed or free for fixed, free in zip(estimator.layout.size, (side * 9 // 16 or 1, side)))
    return {name: frame.transpose(2, 0, 1) / np.float32(255) for name, frame in probe_frames(columns, rows).items()}


def enhancer_of(estimator: GraphEstimator) -> Callable[[np.ndarray], np.ndarray]:
    """At full strength, with the passes on the CPU, so that only the estimator is on trial."""

    def enhance(rgb: np.ndarray) -> np.ndarray:
        if estimator.contract.output == "frame":
            return (estimator.predict(rgb.transpose(2, 0, 1) / np.float32(255)) * 255).round()
        result, cell = np.empty_like(rgb), estimator.contract.thumbnail.cell(rgb.shape[1], len(rgb))
        passes = CpuPasses(Frame.from_array(rgb), Frame.from_array(result), 1)
        passes.apply(estimator.estimate(passes.thumbnail(cell), 1), cell * estimator.cells, NO_MEMORY)
        return result

    return enhance


def check_same_pictures(ours: Callable[..., Any], reference: Callable[..., Any], size: Any, name: str) -> int:
    """Returns the largest difference between two enhancers on frames of a `size`, in codes."""
    frames = probe_frames(*size).items()
    differences = {scene: int(abs(ours(frame).astype(np.int16) - reference(frame)).max()) for scene, frame in frames}
    worst = max(differences, key=differences.__getitem__)
    if differences[worst] > LARGEST_DIFFERENCE:
        raise EnhanceError(
            f"{name}: differs from the FP32 reference by {differences[worst]} codes on a {worst} frame, "
            "so it was not kept; try --precision fp32"
        )
    return differences[worst]


def check_half_range(model: onnx.ModelProto, estimator: GraphEstimator, name: str) -> float:
    """Returns the largest value in any tensor that is to be FP16. ONNX Runtime on a CPU would hide an overflow."""
    types = tensor_types(model)
    names = {name for node in half_nodes(model) for name in (*node.output, *node.input[:1])}
    watched = sorted(name for name in names if types.get(name) in (TensorProto.FLOAT, TensorProto.FLOAT16))
    if not watched:
        return 0
    probe = onnx.ModelProto.FromString(model.SerializeToString())
    probe.graph.ClearField("output")
    for tensor in watched:
        wide, size, peak = (f"{tensor}/{step}" for step in ("wide", "size", "peak"))
        probe.graph.node.extend(
            [
                helper.make_node("Cast", [tensor], [wide], to=TensorProto.FLOAT),
                helper.make_node("Abs", [wide], [size]),
                helper.make_node("ReduceMax", [size], [peak], keepdims=0),
            ]
        )
        probe.graph.output.append(helper.make_tensor_value_info(peak, TensorProto.FLOAT, ()))
    session, largest = Session(probe.SerializeToString(), name), 0.0
    for scene, picture in probe_pictures(estimator).items():
        peaks = np.array(session(estimator.graph_input(picture)))
        if not peaks.max() <= LARGEST_HALF / _HEADROOM:
            raise EnhanceError(
                f"{name}: tensor {watched[peaks.argmax()]!r} reaches {peaks.max():.3g} on a {scene} frame, "
                f"too near or past FP16's {LARGEST_HALF:.0f}; use --precision fp32"
            )
        largest = max(largest, float(peaks.max()))
    return largest


def check_sizes(model: onnx.ModelProto, name: str) -> None:
    for tensor in onnx.shape_inference.infer_shapes(model).graph.value_info:
        if math.prod(size.dim_value for size in tensor.type.tensor_type.shape.dim) >= _LARGEST_TENSOR:
            raise InputError(f"{name}: tensor {tensor.name!r} is past TensorRT's 2^31 values; use a smaller size")


def check_for_oldest(model: onnx.ModelProto, name: str) -> None:
    """TensorRT 8.5 may misread a newer graph instead of refusing it."""
    opset = max((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=0)
    unknown = sorted(_LATER_THAN_8_5.intersection(node.op_type for node in model.graph.node))
    if opset > OPSET or unknown:
        found = unknown[0] if unknown else f"opset {opset}"
        raise InputError(f"{name}: uses {found}, which TensorRT 8.5 does not read; export it with opset 16")
