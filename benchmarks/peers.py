"""The same networks in general runtimes. Each is given ready float input, and returns floats."""

from __future__ import annotations

import os
import sys
import warnings
from pathlib import Path
from typing import Callable

import numpy as np

from edge_enhance.kernels.threads import usable_cores

# Both runtimes would report their use over the network.
sys.modules["openvino_telemetry"], os.environ["ORT_DISABLE_TELEMETRY"] = None, "1"
UHD = (3840, 2160)
RUNTIMES = ("OpenVINO FP32", "OpenVINO default", "ONNX Runtime", "PyTorch")
"""OpenVINO's default is bfloat16 where the processor has it."""


def network(name: str):
    import torch

    from edge_enhance.models.u3lie import U3LIE, apply_curve, enlarge

    class Peer(U3LIE):
        def forward(self, picture):
            if name == "u3lie":
                return super().forward(picture)
            # Zero-DCE++ samples the frame instead of averaging it, which is cheaper.
            small = torch.nn.functional.interpolate(picture, scale_factor=1 / 12, mode="bilinear")
            return apply_curve(picture, enlarge(self.estimate(small), 12, picture))

    torch.manual_seed(0)
    return Peer(8 if name == "u3lie" else 32).eval().requires_grad_(False)


def export(name: str, folder: Path, size: tuple[int, int] = UHD) -> None:
    import torch

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network(name), (torch.zeros(1, 3, *size[::-1]),), folder / f"{name}.onnx", dynamo=False, opset_version=17
        )


def load(runtime: str, name: str, folder: Path, size: tuple[int, int] = UHD) -> Callable[[], object]:
    """`name` is "u3lie" or "zero-dce++", exported to `folder`."""
    picture, graph = np.random.default_rng(0).random((1, 3, *size[::-1]), np.float32), str(Path(folder, f"{name}.onnx"))
    if runtime == "PyTorch":
        import torch

        model, tensor = network(name), torch.from_numpy(picture).contiguous(memory_format=torch.channels_last)
        return lambda: model(tensor)
    if runtime == "ONNX Runtime":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = usable_cores()
        session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        return lambda: session.run(None, {session.get_inputs()[0].name: picture})
    import openvino

    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": usable_cores(), "ENABLE_CPU_PINNING": False}
    settings.update({"INFERENCE_PRECISION_HINT": "f32"} if "FP32" in runtime else {})
    request = openvino.Core().compile_model(graph, "CPU", settings).create_infer_request()
    return lambda: request.infer([picture], share_inputs=True, share_outputs=True)
