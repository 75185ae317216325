"""Gives Numba's CUDA simulator the few things it lacks. With this folder on PYTHONPATH, it runs as Python starts."""

import os
import threading
from types import SimpleNamespace

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"

import numpy as np
from numba import cuda

DeviceArray = type(cuda.device_array(1))
Kernel = type(cuda.jit(lambda: None))
launch, configure, lock = Kernel.__call__, Kernel.__getitem__, threading.Lock()


def configured(kernel, shape):
    """The simulator keeps the running kernel in a global, so launches from two threads take turns."""

    def call(*arguments):
        with lock:
            launch(configure(kernel, shape), *arguments)

    return call


def from_interface(described, owner=None):
    return DeviceArray(np.asarray(SimpleNamespace(__array_interface__=described, owner=owner)))


type(cuda.current_context()).device = SimpleNamespace(
    name="Simulator",
    INTEGRATED=bool(os.environ.get("STAND_IN_INTEGRATED")),
    compute_capability=tuple(map(int, os.environ.get("STAND_IN_CAPABILITY", "87"))),
)
Kernel.__getitem__ = configured
DeviceArray.__cuda_array_interface__ = property(lambda array: array._ary.__array_interface__)
cuda.from_cuda_array_interface, cuda.mapped_array = from_interface, np.empty
cuda.stream.__int__ = lambda stream: id(stream)
