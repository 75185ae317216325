"""Running a graph in ONNX Runtime."""

from __future__ import annotations

import os
from typing import Any, Callable

import numpy as np

from ..errors import EnhanceError, reason

# Its wheels report to their maker over the network unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

_DTYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}
_FATAL_ONLY = 4
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
VERSION: str = onnxruntime.__version__


def has_cuda() -> bool:
    return CUDA in onnxruntime.get_available_providers()


class Session:
    """Thread-safe. It opens again after a fork or unpickling, because its threads survive neither."""

    def __init__(self, graph: bytes, name: str, *, threads: int = 0, on_gpu: bool = False) -> None:
        self._graph, self._name, self._threads = graph, name, threads
        self._providers = [CUDA, CPU] if on_gpu else [CPU]
        self._opened: dict[int, Any] = {}
        self.inputs = [
            ([size if isinstance(size, int) and size > 0 else None for size in port.shape], _DTYPES.get(port.type))
            for port in self._session().get_inputs()
        ]
        self.on_gpu = CUDA in self._session().get_providers()
        self.runtime = f"ONNX Runtime {VERSION} on the {'GPU' if self.on_gpu else 'CPU'}"

    def __call__(self, *arrays: np.ndarray) -> list[np.ndarray]:
        session = self._session()
        try:
            return session.run(None, {port.name: array for port, array in zip(session.get_inputs(), arrays)})
        except Exception as error:  # Its errors have no common base.
            size = "x".join(map(str, arrays[0].shape))
            raise EnhanceError(
                f"{self._name}: fails on a {size} input ({reason(error)}); export it for a fixed size"
            ) from error

    def bound(self, array: np.ndarray) -> Callable[[], object]:
        """A call on one input, which is put on the session's device once."""
        session = self._session()
        binding = session.io_binding()
        value = onnxruntime.OrtValue.ortvalue_from_numpy(array, "cuda" if self.on_gpu else "cpu", 0)
        binding.bind_ortvalue_input(session.get_inputs()[0].name, value)
        binding.bind_output(session.get_outputs()[0].name)
        return lambda keep=(array, value): session.run_with_iobinding(binding)  # type: ignore[misc]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_opened": {}}

    def _session(self) -> Any:
        if os.getpid() not in self._opened:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = self._threads, _FATAL_ONLY
            # Spinning threads would take cores from the codecs and from the full-size pass.
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            try:
                session = onnxruntime.InferenceSession(self._graph, options, providers=self._providers)
            except Exception as error:
                raise EnhanceError(
                    f"{self._name}: ONNX Runtime {VERSION} cannot load it ({reason(error)}); export it with opset 17"
                ) from error
            session.disable_fallback()
            self._opened[os.getpid()] = session
        return self._opened[os.getpid()]
