"""The driver calls that every frame makes. Numba's wrappers of them cost many times as much on the host."""

from __future__ import annotations

import ctypes
import struct
import threading
from ctypes import c_size_t, c_uint, c_void_p
from functools import lru_cache
from typing import Any, Tuple

import numpy as np
from numba import from_dtype, typeof, types

from ...errors import EnhanceError

Shape = Tuple[Tuple[int, int], Tuple[int, int]]
"""The blocks across and down, and then the threads in each."""
_COPY = [c_void_p, c_void_p, c_size_t, c_void_p]
_PARAMETERS: dict[str, Any] = {
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, c_void_p, c_void_p],
    "cuMemcpyHtoDAsync_v2": _COPY,
    "cuMemcpyDtoHAsync_v2": _COPY,
    "cuStreamSynchronize": [c_void_p],
}
_local = threading.local()


def gpu_failure(cause: str) -> EnhanceError:
    return EnhanceError(f"the GPU failed ({cause}); run edge-enhance doctor, or use --device cpu")


class Pointer(int):
    """An address on the device, which a kernel indexes. Each type of sample has a subclass."""

    dtype: np.dtype
    count: int
    owner: Any


@lru_cache(maxsize=None)
def _pointer_class(dtype: Any) -> type[Pointer]:
    return type("Pointer", (Pointer,), {"dtype": np.dtype(dtype)})


def pointer(address: int, count: int, dtype: Any, owner: Any) -> Pointer:
    made = _pointer_class(np.dtype(dtype))(address)
    made.count, made.owner = count, owner
    return made


def pointer_to(array: Any) -> Pointer:
    """To a flat device array of Numba's."""
    return pointer(array.__cuda_array_interface__["data"][0], len(array), array.dtype, array)


@lru_cache(maxsize=None)
def _function(name: str) -> Any:
    function = ctypes.CDLL("libcuda.so.1")[name]
    function.argtypes = _PARAMETERS[name]
    return function


def _call(name: str, *arguments: Any) -> None:
    status = _function(name)(*arguments)
    if status:
        raise gpu_failure(f"CUDA error {status} in {name}")


def upload(device: int, host: int, size: int, stream: Any) -> None:
    _call("cuMemcpyHtoDAsync_v2", device, host, size, int(stream))


def download(device: int, host: int, size: int, stream: Any) -> None:
    _call("cuMemcpyDtoHAsync_v2", host, device, size, int(stream))


def synchronize(stream: Any) -> None:
    _call("cuStreamSynchronize", int(stream))


def _flatten(values: tuple[Any, ...], flat: list[Any]) -> list[Any]:
    for value in values:
        if isinstance(value, tuple):
            _flatten(value, flat)
        else:
            flat.append(value)
    return flat


def _numba_type(value: Any) -> Any:
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([_numba_type(part) for part in value], type(value))
    return types.CPointer(from_dtype(value.dtype)) if isinstance(value, Pointer) else typeof(value)


class Launcher:
    """One kernel, compiled for one kind of arguments. Numba makes each scalar in a tuple a parameter of its own."""

    def __init__(self, kernel: Any, arguments: tuple[Any, ...]) -> None:
        self.signature = tuple(map(_numba_type, arguments))
        handle = kernel.compile(self.signature).library.get_cufunc().handle
        self.function = handle if isinstance(handle, c_void_p) else int(handle)
        flat = _flatten(arguments, [])
        codes = "".join("P" if isinstance(value, Pointer) else np.dtype(type(value)).char for value in flat)
        self.layout = struct.Struct(codes)
        self.values = ctypes.create_string_buffer(self.layout.size)
        starts = (struct.calcsize(f"{codes[:index]}0{code}") for index, code in enumerate(codes))
        self.addresses = (c_void_p * len(codes))(*(ctypes.addressof(self.values) + start for start in starts))


def launch(kernel: Any, shape: Shape, stream: Any, *arguments: Any) -> None:
    """`arguments` are numbers, `Pointer`s and tuples of them."""
    flat, launchers = _flatten(arguments, []), vars(_local)
    key: Any = (kernel, *map(type, flat))
    launcher = launchers.get(key) or launchers.setdefault(key, Launcher(kernel, arguments))
    launcher.layout.pack_into(launcher.values, 0, *flat)
    _call("cuLaunchKernel", launcher.function, *shape[0], 1, *shape[1], 1, 0, int(stream), launcher.addresses, None)
