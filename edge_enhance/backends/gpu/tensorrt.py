"""Running a TensorRT plan, through the calls that 8.5, 10 and 11 share."""

from __future__ import annotations

import importlib
import logging
import threading
from functools import lru_cache
from typing import Any

import numpy as np

from ...errors import EnhanceError, reason
from .probe import SETUP_REMEDY

log = logging.getLogger(__name__)
# TensorRT 8.5's own table of types fails under the NumPy that Python 3.8 gets.
_DTYPES = {"FLOAT": np.float32, "HALF": np.float16, "UINT8": np.uint8}
_WIDEST_DTYPE = np.float64
_KEPT_MESSAGES = 4


def load_tensorrt() -> Any:
    try:
        trt = importlib.import_module("tensorrt")
    except (ImportError, OSError) as error:
        raise EnhanceError(f"TensorRT is not installed ({reason(error)}); {SETUP_REMEDY}") from error
    if [int(part) for part in trt.__version__.split(".")[:2]] < [8, 5]:
        raise EnhanceError(f"TensorRT {trt.__version__} is older than 8.5; upgrade it, or to JetPack 5.1")
    return trt


@lru_cache(maxsize=None)
def logger_of(trt: Any) -> Any:
    """TensorRT takes one logger a process. Its failures are mostly a bare None, and only this hears the cause."""

    class Logger(trt.ILogger):
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self._errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR) and len(self._errors) < _KEPT_MESSAGES:
                self._errors.append(" ".join(message.split()).rstrip("."))
            log.debug("TensorRT: %s", message)

        def cause(self) -> str:
            errors, self._errors = self._errors, []
            return ". ".join(errors) or "it gives no reason"

    logger = Logger()
    trt.init_libnvinfer_plugins(logger, "")
    return logger


class PlanRunner:
    """Thread-safe. Its buffers are allocated once, for the largest input that the plan takes."""

    on_gpu = True

    def __init__(self, plan: bytes, name: str) -> None:
        """Find the GPU first: without one, TensorRT can crash the process."""
        from numba import cuda

        from .memory import Buffer

        trt, self._name, self._lock = load_tensorrt(), name, threading.Lock()
        self.runtime, self._logger = f"TensorRT {trt.__version__}", logger_of(trt)
        self._make_current = cuda.current_context
        self._make_current()
        self._runtime = trt.Runtime(self._logger)
        self._engine = engine = self._runtime.deserialize_cuda_engine(plan)
        self._context = None if engine is None else engine.create_execution_context()
        if self._context is None:
            raise EnhanceError(f"{self.runtime} cannot load it ({self._logger.cause()})")
        self._stream = cuda.stream()
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        self.input_names = [name for name in names if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT]
        self._outputs = [name for name in names if name not in self.input_names]
        dtypes = {name: _DTYPES.get(engine.get_tensor_dtype(name).name) for name in names}
        self.inputs = [
            ([size if size > 0 else None for size in engine.get_tensor_shape(name)], dtypes[name])
            for name in self.input_names
        ]
        for name, (shape, _) in zip(self.input_names, self.inputs):
            if None in shape:
                self._context.set_input_shape(name, engine.get_tensor_profile_shape(name, 0)[2])
        self._buffers = {}
        for name in names:
            largest = tuple(self._context.get_tensor_shape(name))
            if min(largest, default=1) < 1 or (name == self._outputs[0] and dtypes[name] is None):
                raise EnhanceError(f"its tensor {name!r} is no picture of a known size")
            self._buffers[name] = Buffer(int(np.prod(largest)), dtypes[name] or _WIDEST_DTYPE)
            self._context.set_tensor_address(name, int(self._buffers[name].device))

    def __call__(self, *arrays: np.ndarray) -> list[np.ndarray]:
        """Only the first output is fetched."""
        context: Any = self._context
        with self._lock:
            self._make_current()
            for name, array in zip(self.input_names, arrays):
                if not context.set_input_shape(name, array.shape):
                    size = "x".join(map(str, array.shape))
                    raise EnhanceError(f"{self._name}: takes no {size} input; build it with edge-enhance build")
                self._buffers[name].put(array, self._stream)
            if not context.execute_async_v3(int(self._stream)):
                raise EnhanceError(f"{self._name}: failed on the GPU ({self._logger.cause()}); run edge-enhance doctor")
            first = self._outputs[0]
            return [self._buffers[first].take(tuple(context.get_tensor_shape(first)), self._stream)]

    def __reduce__(self) -> Any:
        raise TypeError("an engine cannot be pickled; make the Enhancer in the process that uses it")
