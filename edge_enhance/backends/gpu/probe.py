"""Finding the GPU, cheaply where there is none, and saying what is lacking where one cannot be used."""

from __future__ import annotations

import ctypes
import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ...errors import EnhanceError, reason

SETUP_REMEDY = "run pip install '.[gpu]' in the checkout, as docs/gpu.md says"


class NoGpuError(EnhanceError):
    """This machine has none, so using the CPU is no fallback."""


class Gpu(NamedTuple):
    name: str
    capability: str
    integrated: bool
    """Whether it shares the CPU's memory, as on a Jetson."""


@lru_cache(maxsize=None)
def find_gpu() -> Gpu:
    if not os.environ.get("NUMBA_ENABLE_CUDASIM", "").strip("0"):
        _check_driver()
    try:
        from numba import cuda

        device = cuda.current_context().device
        name = device.name.decode() if isinstance(device.name, bytes) else device.name
        return Gpu(name, "{}.{}".format(*device.compute_capability), bool(device.INTEGRATED))
    except Exception as error:  # Each of CUDA's Python layers has errors of its own.
        raise EnhanceError(f"Numba cannot reach the GPU ({reason(error)}); {SETUP_REMEDY}") from error


def _check_driver() -> None:
    try:
        status = ctypes.CDLL("libcuda.so.1").cuInit(0)
    except OSError as error:
        # These show a GPU that a container was not given, where the CPU would be a fallback.
        is_hidden = any(Path(sign).exists() for sign in ("/proc/driver/nvidia", "/etc/nv_tegra_release"))
        raise (EnhanceError if is_hidden else NoGpuError)(
            "no NVIDIA driver is installed; install one, or start a container with --runtime nvidia"
        ) from error
    if status == 100:
        raise NoGpuError("the NVIDIA driver sees no GPU; check CUDA_VISIBLE_DEVICES and nvidia-smi")
    if status:
        raise EnhanceError(f"the NVIDIA driver does not start (CUDA error {status}); check nvidia-smi and /dev/nvidia*")
