"""MobileNetV2 in each runtime that EEI can be set against. Its input is ready on the device, as in the paper."""

from __future__ import annotations

from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import Any, Callable

import numpy as np

from ..errors import EnhanceError, InputError

RUNTIMES = ("tensorrt", "onnxruntime", "pytorch")
"""In order of preference."""
Work = Callable[[], object]


@dataclass(frozen=True)
class Baseline:
    runtime: str
    on_gpu: bool

    @property
    def precision(self) -> str:
        return "FP16" if self.runtime == "tensorrt" else "FP32"

    def describe(self) -> str:
        """With the runtime's version. It refuses what this machine cannot run."""
        if self.runtime == "tensorrt":
            from ..backends.gpu.tensorrt import load_tensorrt

            if not self.on_gpu:
                raise InputError("TensorRT needs a GPU; choose another runtime, or run edge-enhance doctor")
            name = f"TensorRT {load_tensorrt().__version__}"
        elif self.runtime == "onnxruntime":
            from ..backends import onnx_runtime

            if self.on_gpu and not onnx_runtime.has_cuda():
                raise InputError(
                    "a baseline on the GPU needs TensorRT or onnxruntime-gpu; install one, or use --device cpu"
                )
            name = f"ONNX Runtime {onnx_runtime.VERSION}"
        else:
            try:
                name = f"eager PyTorch {version('torch')}"
            except PackageNotFoundError as error:
                raise EnhanceError("this baseline needs torch; in the checkout, run pip install '.[train]'") from error
        return f"{name}, {self.precision}, on the {'GPU' if self.on_gpu else 'CPU'}"

    def prepare(self, width: int, height: int) -> Callable[[], Work]:
        from ..graphs.mobilenet import mobilenet_graph

        graph = mobilenet_graph(width, height)

        def picture() -> np.ndarray:
            return np.random.default_rng(0).random((1, 3, height, width), np.float32)

        load = {"tensorrt": _in_tensorrt, "onnxruntime": _in_onnx_runtime, "pytorch": _in_pytorch}[self.runtime]
        return load(graph, picture, self.on_gpu)


def _in_onnx_runtime(graph: Any, picture: Callable[[], np.ndarray], on_gpu: bool) -> Callable[[], Work]:
    from ..backends.onnx_runtime import Session
    from ..kernels.threads import usable_cores

    return lambda: Session(graph.SerializeToString(), "MobileNetV2", threads=usable_cores(), on_gpu=on_gpu).bound(
        picture()
    )


def _in_tensorrt(graph: Any, picture: Callable[[], np.ndarray], _on_gpu: bool) -> Callable[[], Work]:
    from ..backends.gpu.tensorrt import PlanRunner, load_tensorrt
    from ..deploy.builder import build_plan
    from ..deploy.engine import Profile, timings_path, workspace_mb
    from ..graphs.half import to_half

    half = to_half(graph, also={"BatchNormalization"})
    plan = build_plan(load_tensorrt(), half, [], workspace_mb(Profile()), timings_path(), "MobileNetV2")

    def load() -> Work:
        runner = PlanRunner(plan, "MobileNetV2")
        runner(picture())
        return runner  # With no arrays, it runs again on those it has.

    return load


def _in_pytorch(graph: Any, picture: Callable[[], np.ndarray], on_gpu: bool) -> Callable[[], Work]:
    import torch

    from ..models.eager import EagerGraph

    device = torch.device("cuda" if on_gpu else "cpu")

    def load() -> Work:
        network, given = EagerGraph(graph, device), torch.from_numpy(picture()).to(device)
        return lambda: network(given).cpu()

    return load
