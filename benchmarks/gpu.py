"""U3LIE on a GPU at 4K, beside PyTorch in FP16 and TensorRT: python benchmarks/gpu.py

Frames are on the device, and times are between device events. Our calls return only when their work is done, so the
events also cover their time on the host.
"""

from __future__ import annotations

import statistics
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Callable

import numpy as np
import peers
import torch

from edge_enhance import Enhancer, Frame

ROUNDS = 21


def median_times(contenders: dict[str, Callable[[], object]]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS + 3):
        for name, call in contenders.items():
            start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            start.record()
            call()
            end.record()
            end.synchronize()
            times[name].append(start.elapsed_time(end))
    return {name: statistics.median(found[3:]) for name, found in times.items()}


def tensorrt_peer(name: str, picture: torch.Tensor) -> Callable[[], object]:
    import onnx
    import tensorrt

    from edge_enhance.backends.gpu.tensorrt import logger_of
    from edge_enhance.deploy.builder import build_plan
    from edge_enhance.graphs.half import to_half

    with tempfile.TemporaryDirectory() as folder:
        peers.export(name, Path(folder))
        graph = to_half(onnx.load(f"{folder}/{name}.onnx"))
        plan = build_plan(tensorrt, graph, [], 4096, Path(folder, "timings"), name)
    runtime = tensorrt.Runtime(logger_of(tensorrt))
    engine = runtime.deserialize_cuda_engine(plan)
    context, buffers = engine.create_execution_context(), [picture.float().contiguous().clone() for _ in range(2)]
    for index, buffer in enumerate(buffers):
        context.set_tensor_address(engine.get_tensor_name(index), buffer.data_ptr())
    return lambda keep=(runtime, buffers): context.execute_async_v3(torch.cuda.current_stream().cuda_stream)


def compare(name: str, exact: bool) -> None:
    rgb = np.random.default_rng(0).integers(20, 40, (2160, 3840, 3), np.uint8)
    frame, pinned = torch.tensor(rgb, device="cuda"), torch.tensor(rgb).pin_memory()
    out, host_out, nv12 = (
        torch.empty_like(frame),
        np.empty_like(rgb),
        Frame.from_buffer(rgb // 2 + 20, 3840, 2160, "nv12"),
    )
    picture = (frame.permute(2, 0, 1)[None] / 255).half().contiguous(memory_format=torch.channels_last)
    network = peers.network(name).to("cuda", torch.half, memory_format=torch.channels_last)
    compiled, enhance, nv12_out = torch.compile(network), Enhancer(exact=exact, device="cuda"), nv12.empty_like()
    rivals = {"PyTorch eager": lambda: network(picture), "torch.compile": lambda: compiled(picture)}
    if find_spec("tensorrt"):
        rivals["TensorRT"] = tensorrt_peer(name, picture)
    times = median_times(
        {
            "edge-enhance": lambda: enhance(frame, out=out),
            **rivals,
            "a frame copy on the device": lambda: out.copy_(frame),
            "edge-enhance, host to host": lambda: enhance(rgb, out=host_out),
            "the same in NV12": lambda: enhance(nv12, out=nv12_out),
            "RGB up and down the bus": lambda: pinned.copy_(out.copy_(pinned)),
        }
    )
    ratio = min(map(times.get, rivals)) / times["edge-enhance"]
    print(f"\n{'exact' if exact else 'default'}: {ratio:.1f}x the fastest peer")
    for label, milliseconds in times.items():
        print(f"  {label:28} {milliseconds:8.3f} ms")


if __name__ == "__main__":
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch sees no GPU")
    torch.backends.cudnn.benchmark = True
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    compare("zero-dce++", exact=False)
    compare("u3lie", exact=True)
