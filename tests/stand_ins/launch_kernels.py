"""Launches every CUDA kernel through the product's own host code, and writes each one's PTX into a folder."""

import sys
import threading
from pathlib import Path

import numba
import numpy as np
from numba import cuda

if numba.__version__.startswith("0.58"):  # It asks CUDA's runtime library, which needs a real driver.
    cuda.cudadrv.runtime.Runtime.get_version = lambda _: (11, 8)

from edge_enhance import Enhancer, Frame
from edge_enhance.backends import choice
from edge_enhance.backends.gpu.probe import find_gpu
from edge_enhance.kernels.cuda import apply, network, thumbnail

# These launches compute nothing, so the start-up check has to notice.
assert Enhancer().device == "cpu"
choice.choose_gpu = lambda _: find_gpu()


def launch_all():
    for enhance in (Enhancer(strength=1), Enhancer(strength=1, exact=True), Enhancer("recad-lite", strength=1)):
        step = enhance.stream()
        for picture in (Frame.empty(1920, 1080, "nv12"), Frame.empty(64, 48, "p010le"), np.zeros((9, 7, 3), np.uint8)):
            step(picture), step(picture)
        enhance(cuda.to_device(np.zeros((48, 64, 4), np.uint8))).copy_to_host()
    assert int(cuda.stream())
    for kernel in (apply.apply, apply.sample, apply.copy, network.estimate, thumbnail.shrink):
        for index, code in enumerate(kernel.inspect_asm().values()):
            Path(sys.argv[1], f"{kernel.__name__}-{index}.ptx").write_text(code)


thread = threading.Thread(target=launch_all)
thread.start()
thread.join()
