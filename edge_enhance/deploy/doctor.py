"""What this machine has, which path would run on it, and the remedy for each gap."""

from __future__ import annotations

import os
import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Iterator, NamedTuple

from .. import __version__
from ..backends import onnx_runtime
from ..backends.gpu.self_check import checked_gpu
from ..backends.gpu.tensorrt import load_tensorrt
from ..errors import EnhanceError
from ..files import cache_root
from ..kernels.compiler import cache_folder
from ..kernels.threads import usable_cores
from ..kernels.vector import LANES
from . import board

_PACKAGES = ("numpy", "numba", "numba-cuda", "av", "onnx", "onnxruntime", "onnxruntime-gpu", "torch")
_ENCODERS = ("libx264", "libx265", "libvpx-vp9", "ffv1", "prores_ks")
_GPU_ENCODERS = ("h264_nvenc", "hevc_nvenc")
_DECODERS = ("h264", "hevc", "mjpeg", "vp9")


class Finding(NamedTuple):
    topic: str
    found: str
    remedy: str | None = None


def examine() -> Iterator[Finding]:
    yield Finding("edge-enhance", f"{__version__}, on Python {platform.python_version()}")
    yield Finding("Processor", f"{board.processor()}, {usable_cores()} cores, {32 * LANES}-bit vectors")
    yield from _jetson()
    yield from _packages()
    yield from _paths()
    yield from _cameras()
    yield _codecs()
    unwritable = "set EDGE_ENHANCE_CACHE to a writable folder; until then every run compiles again"
    yield Finding("Cache", str(cache_root())) if cache_folder() else Finding("Cache", "not writable", unwritable)


def _installed(*names: str) -> dict[str, str]:
    found = {}
    for name in names:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def _jetson() -> Iterator[Finding]:
    name = board.jetson()
    if name is None:
        return
    yield Finding("Board", name)
    mode = board.power_mode()
    remedy = "for full speed, choose the top mode with sudo nvpmodel, and run sudo jetson_clocks"
    yield Finding("Power mode", mode or "unknown", None if "MAXN" in (mode or "") else remedy)
    for wheel in _installed("opencv-python", "opencv-python-headless"):
        yield Finding("OpenCV", f"{wheel} hides JetPack's build, which has GStreamer", f"pip uninstall {wheel}")


def _packages() -> Iterator[Finding]:
    found = _installed(*_PACKAGES)
    yield Finding("Packages", ", ".join(f"{name} {number}" for name, number in found.items()))
    if {"onnxruntime", "onnxruntime-gpu"} <= found.keys():
        remedy = "pip uninstall onnxruntime onnxruntime-gpu && pip install onnxruntime-gpu"
        yield Finding("ONNX Runtime", "onnxruntime and onnxruntime-gpu overwrite each other's files", remedy)


def _paths() -> Iterator[Finding]:
    try:
        gpu = checked_gpu()
    except EnhanceError as error:
        yield Finding("GPU", *str(error).rsplit("; ", 1))
        yield Finding(
            "run", "uses the CPU, since no GPU is usable: own kernels, and ONNX Runtime for recad and ONNX files"
        )
        return
    memory = "shared memory" if gpu.integrated else "its own memory"
    yield Finding("GPU", f"{gpu.name}, compute capability {gpu.capability}, {memory}; its kernels match the CPU's")
    try:
        yield Finding("TensorRT", load_tensorrt().__version__)
        network = "TensorRT engines, built on first use"
    except EnhanceError as error:
        yield Finding("TensorRT", *str(error).rsplit("; ", 1))
        where = "GPU" if onnx_runtime.has_cuda() else "CPU"
        network = f"own CUDA kernels for u3lie, and ONNX Runtime on the {where} for recad and ONNX files"
    yield Finding("run", f"uses the GPU for the pixels. The networks use {network}")


def _cameras() -> Iterator[Finding]:
    found = board.cameras()
    if not found:
        yield Finding("Cameras", "none", "connect one, or start a container with --device /dev/video0")
    for device, name in found.items():
        allowed = os.access(device, os.R_OK | os.W_OK)
        yield Finding("Camera", f"{device}: {name}", None if allowed else "add this user to the video group")


def _codecs() -> Finding:
    try:
        import av

        from ..media.hardware import has_desktop_codec
    except ImportError:
        return Finding("Codecs", "PyAV is missing", "pip install av")
    usable = (*_ENCODERS, *filter(has_desktop_codec, _GPU_ENCODERS))
    decoders, encoders = (
        ", ".join(name for name in names if name in av.codecs_available) for names in (_DECODERS, usable)
    )
    remedy = None if "libx264" in encoders else "install PyAV's wheel, or choose another encoder with --codec"
    return Finding("Codecs", f"decodes {decoders}; encodes {encoders}", remedy)
