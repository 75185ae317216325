"""Puts Numba's CUDA simulator in the driver's place. With this folder on PYTHONPATH, it runs as Python starts."""

import ctypes
import os
import threading
from types import SimpleNamespace

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"

import numpy as np
from numba import cuda

from edge_enhance.backends.gpu import driver

DeviceArray = type(cuda.device_array(1))
lock = threading.Lock()


class Mapped(np.ndarray):
    __cuda_array_interface__ = np.ndarray.__array_interface__


def with_arrays(value):
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(with_arrays, value))
    if isinstance(value, driver.Pointer):
        return np.frombuffer((ctypes.c_char * (value.count * value.dtype.itemsize)).from_address(value), value.dtype)
    return value


def launch(kernel, shape, stream, *arguments):
    with lock:  # The simulator keeps the running kernel in a global.
        kernel[shape](*with_arrays(arguments))


type(cuda.current_context()).device = SimpleNamespace(
    name="Simulator",
    INTEGRATED=bool(os.environ.get("STAND_IN_INTEGRATED")),
    compute_capability=tuple(map(int, os.environ.get("STAND_IN_CAPABILITY", "87"))),
)
driver.launch, driver.synchronize = launch, lambda stream: None
driver.upload = lambda device, host, size, stream: ctypes.memmove(device, host, size)
driver.download = lambda device, host, size, stream: ctypes.memmove(host, device, size)
DeviceArray.__cuda_array_interface__ = property(lambda array: array._ary.__array_interface__)
cuda.mapped_array = Mapped
cuda.stream.__int__ = lambda stream: id(stream)
