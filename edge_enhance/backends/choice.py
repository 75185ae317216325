"""Which device and which estimator serve a model. Whatever is less than was asked for is said aloud."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

from ..errors import EnhanceError, InputError
from ..weights import Weights, load_weights
from .estimators import Estimator, NativeCurve, NativeGrid, weights_identity, wrong_layers
from .gpu.probe import Gpu, NoGpuError

log = logging.getLogger(__name__)


def choose(
    name: str, is_engine: bool, exact: bool, device: str, threads: int, value_range: tuple[float, float] | None
) -> tuple[Estimator, Gpu | None, Any]:
    """The estimator; the GPU for the passes, if any; and what runs a graph on every pixel, if that is needed."""
    weights = None if is_engine or is_graph(name) else load_weights(name)
    if weights and value_range:
        raise InputError(f"{name}: has its own value range; leave --model-range out")
    if is_engine:
        from .plans import open_plan

        estimator: Estimator = open_plan(Path(name), value_range)
    gpu = choose_gpu("cuda" if is_engine else device)
    if weights:
        estimator = weights_estimator(weights, name, gpu, threads)
    elif not is_engine:
        from .onnx_files import open_graph, read_graph

        estimator = open_graph(read_graph(Path(name)), name, value_range, **_session_options(gpu, threads))
    output, full_size = estimator.contract.output, None
    if exact and output == "grid":
        raise InputError(f"{name}: predicts a grid, so it has no full-size form; leave out exact, or use recad")
    if output == "frame" or (exact and not isinstance(estimator, NativeCurve)):
        full_size = _full_size(estimator, weights, name, gpu, threads)
    if gpu and not estimator.on_gpu and output != "grid":
        gpu = _gpu_beside_cpu_network(gpu, name, device, full_size is not None)
    return estimator, gpu, full_size


def choose_gpu(device: str) -> Gpu | None:
    if device == "cpu":
        return None
    from .gpu.self_check import checked_gpu

    try:
        return checked_gpu()
    except EnhanceError as error:
        if device == "cuda":
            raise InputError(f"the device cannot be 'cuda': {error}") from error
        if not isinstance(error, NoGpuError):
            log.warning("Running on the CPU, because %s.", error)
        return None


def _gpu_beside_cpu_network(gpu: Gpu, name: str, device: str, is_full_size: bool) -> Gpu | None:
    """ONNX Runtime has no GPU here. Returns the GPU if there is still work for it."""
    if not is_full_size:
        log.warning("%s: without a TensorRT engine or onnxruntime-gpu, the network itself runs on the CPU.", name)
        return gpu
    cause = f"{name} on every pixel needs onnxruntime-gpu to use a GPU; see docs/gpu.md"
    if device == "cuda":
        raise InputError(f"the device cannot be 'cuda': {cause}")
    log.warning("Running on the CPU, because %s.", cause)
    return None


def is_graph(model: str | Path) -> bool:
    return Path(model).suffix.lower() == ".onnx"


def weights_estimator(weights: Weights, name: str, gpu: Gpu | None, threads: int) -> Estimator:
    if weights.architecture == "recad-lite":
        return NativeGrid(weights, name)  # It takes less time on the CPU than a launch on the GPU does.
    if weights.architecture == "u3lie":
        if gpu is None:
            return NativeCurve(weights, name)
        from .gpu.passes import GpuCurve

        return GpuCurve(weights, name)
    from ..graphs.estimators import estimator_graph
    from .graph_estimator import GraphEstimator
    from .onnx_runtime import Session

    try:
        graph = estimator_graph(weights).SerializeToString()
        session = Session(graph, name, **_session_options(gpu, threads))
    except (KeyError, IndexError, ValueError, EnhanceError) as error:
        raise wrong_layers(name, weights.architecture) from error
    return GraphEstimator(session, weights.contract, name, weights_identity(weights))


def _full_size(estimator: Any, weights: Weights | None, name: str, gpu: Gpu | None, threads: int) -> Any:
    from .exact import FullSize

    return FullSize(estimator, weights, name, **_session_options(gpu, threads))


def _session_options(gpu: Gpu | None, threads: int) -> dict[str, Any]:
    from .onnx_runtime import has_cuda

    return {"threads": threads, "on_gpu": gpu is not None and has_cuda()}
