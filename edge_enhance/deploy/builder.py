"""From ONNX to a plan, on TensorRT 8.5, 10 and 11. The precision is in the graph; only 8 must be told to obey."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any, Sequence

import onnx

from ..backends.gpu.tensorrt import logger_of
from ..errors import EnhanceError
from ..files import atomic_output
from ..graphs.builder import PRECISE
from ..graphs.half import tensor_types
from .checks import check_for_oldest, check_sizes

Shape = Sequence[int]


def build_plan(
    trt: Any, graph: onnx.ModelProto, shapes: Sequence[Shape], workspace_mb: int, timings: Path, name: str
) -> bytes:
    """`shapes` are the input's smallest, usual and largest. `timings` keeps TensorRT's measurements between builds."""
    check_sizes(graph, name)
    flags, logger = trt.NetworkDefinitionCreationFlag, logger_of(trt)
    is_strongly_typed = hasattr(flags, "STRONGLY_TYPED")
    if trt.__version__.startswith("8.5"):
        check_for_oldest(graph, name)
    builder = trt.Builder(logger)
    # The flags' numbers differ between versions.
    network = builder.create_network(1 << int(flags.STRONGLY_TYPED if is_strongly_typed else flags.EXPLICIT_BATCH))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph.SerializeToString()):
        cause = " ".join(parser.get_error(0).desc().split()) if parser.num_errors else logger.cause()
        raise EnhanceError(f"{name}: TensorRT {trt.__version__} cannot read it ({cause}); export it with opset 17")

    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, workspace_mb * 2**20)
    if not is_strongly_typed and onnx.TensorProto.FLOAT16 in tensor_types(graph).values():
        _hold_precisions(trt, network, config)
    port = network.get_input(0)
    if -1 in tuple(port.shape):
        profile = builder.create_optimization_profile()
        profile.set_shape(port.name, *shapes)
        config.add_optimization_profile(profile)
    cache = _attach_timings(config, timings)

    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise EnhanceError(
            f"{name}: TensorRT {trt.__version__} cannot build it ({logger.cause()}); "
            "close other GPU programs, or raise --workspace"
        )
    with suppress(OSError, EnhanceError):  # It only saves time.
        timings.parent.mkdir(parents=True, exist_ok=True)
        with atomic_output(timings) as partial:
            partial.write_bytes(bytes(cache.serialize()))
    return bytes(plan)


def _hold_precisions(trt: Any, network: Any, config: Any) -> None:
    """With its FP16 flag, TensorRT 8 may run any layer in FP16, sums over a whole picture too."""
    config.set_flag(trt.BuilderFlag.FP16)
    config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
    kinds = trt.LayerType
    for layer in map(network.get_layer, range(network.num_layers)):
        result = layer.get_output(0)
        computes = layer.type not in (kinds.CONSTANT, kinds.IDENTITY) and not result.is_shape_tensor
        is_precise = layer.name.startswith(PRECISE) or layer.type == kinds.REDUCE
        if is_precise and computes and result.dtype in (trt.float32, trt.float16):
            layer.precision = trt.float32
            layer.set_output_type(0, trt.float32)


def _attach_timings(config: Any, path: Path) -> Any:
    """A cache that is damaged, or from another device, is replaced by an empty one."""
    stored = b""
    with suppress(OSError):
        stored = path.read_bytes()
    cache = config.create_timing_cache(stored)
    if cache is None or not config.set_timing_cache(cache, False):
        cache = config.create_timing_cache(b"")
        config.set_timing_cache(cache, False)
    return cache
