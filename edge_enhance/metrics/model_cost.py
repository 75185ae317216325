"""An enhancer's cost for one frame, measured as the baseline's is: alone, and in a fresh process."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Callable

import numpy as np

from ..backends import choice
from ..enhancer import Enhancer
from ..errors import EnhanceError
from ..frame import Frame
from ..weights import load_weights
from . import calibration
from .edge_index import Cost
from .measuring import measure

SECONDS = 2


@dataclass(frozen=True)
class Call:
    """One call on a frame of `format`. With `denoise` set, it is a stream's."""

    make: Callable[[], Any]
    on_gpu: bool = False
    format: str = "rgb24"
    denoise: bool | None = None

    def prepare(self, width: int, height: int) -> Callable[[], Callable[[], object]]:
        def load() -> Callable[[], object]:
            enhance, frame = self.make(), dark_frame(width, height, self.format)
            enhance = enhance if self.denoise is None else enhance.stream(denoise=self.denoise)
            return partial(enhance, frame.planes[0] if self.format == "rgb24" else frame)

        if self.on_gpu:
            choice.choose_gpu("cuda")
        return load


def dark_frame(width: int, height: int, format: str) -> Frame:
    """Dark and flat, so that the automatic strength leaves no model idle. No kernel's time depends on content."""
    frame = Frame.empty(width, height, format)
    layout = frame.pixel_format
    for plane, kind in zip(frame.planes, layout.planes):
        plane[:] = [(128 if letter in "UV" else 24) << (layout.bits - 8 + layout.shift) for letter in kind.pattern]
    return frame


def enhancer_cost(
    enhancer: Enhancer, size: tuple[int, int], format: str = "rgb24", denoise: bool | None = None
) -> Cost:
    call = Call(enhancer.maker, enhancer.device == "cuda", format, denoise)
    if enhancer.contract.output != "frame":
        call.prepare(2, 2)()()  # Compiling there would count as the model's memory.
    cost, counted = measure(call, enhancer.runtime, size, SECONDS), _complexity(enhancer, *size)
    return replace(cost, operations=counted[0], parameters=counted[1]) if counted else cost


def remembered_cost(enhancer: Enhancer, size: tuple[int, int], format: str, denoise: bool | None) -> Cost:
    """It is measured once for each model, size and device, so that only the first such run waits for it."""
    settings = {"enhancer": enhancer.fingerprint, "runtime": enhancer.runtime, "call": [*size, format, denoise]}
    key = {**calibration.device_key(enhancer.device == "cuda"), **settings}
    path = calibration.stored_path("costs", key)
    with suppress(EnhanceError):
        return calibration.read(path, key)
    cost = enhancer_cost(enhancer, size, format, denoise)
    with suppress(OSError, EnhanceError):
        calibration.store(path, key, cost)
    return cost


def _complexity(enhancer: Enhancer, width: int, height: int) -> tuple[float, int] | None:
    from ..backends.graph_estimator import Layout
    from ..backends.onnx_files import read_graph
    from ..backends.plans import description_path
    from ..graphs.counting import count
    from ..graphs.estimators import estimator_graph

    model, contract = enhancer.model, enhancer.contract
    if enhancer.is_engine:
        # A plan cannot be counted. Its description holds the count for a 4K frame's thumbnail.
        with suppress(OSError, KeyError, TypeError, ValueError):
            operations, parameters = json.loads(description_path(Path(model)).read_bytes())["complexity"]
            return float(operations), int(parameters)
        return None
    graph = read_graph(Path(model)) if choice.is_graph(model) else estimator_graph(load_weights(model))
    sizes = [size.dim_value or None for size in graph.graph.input[0].type.tensor_type.shape.dim]
    layout, cell = Layout([(sizes, np.float32)], model), 1 if enhancer.exact else contract.thumbnail.cell(width, height)
    shape = layout.shape(*(-(-size // (cell * contract.multiple)) * contract.multiple for size in (height, width)))
    counted = count(graph, shape)
    # On every pixel, a graph of fixed size runs once for each tile.
    repeats = 3 * width * height / np.prod(shape) if enhancer.exact else 1
    return counted and (float(counted.operations * repeats), counted.parameters)
