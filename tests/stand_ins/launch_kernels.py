"""Launches every CUDA kernel through the product's own host code, and writes each one's PTX into a folder."""

import re
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
from numba import cuda

if numba.__version__.startswith("0.58"):  # It asks CUDA's runtime library, which needs a real driver.
    cuda.cudadrv.runtime.Runtime.get_version = lambda _: (11, 8)

from edge_enhance import Enhancer, Frame
from edge_enhance.backends import choice
from edge_enhance.backends.gpu import driver
from edge_enhance.backends.gpu.probe import find_gpu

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
    for index, ((kernel, *_), launcher) in enumerate(vars(driver._local).items()):
        code = kernel.inspect_asm(launcher.signature)
        declared = re.findall(r"\.param \.[a-z](\d+)", code.split(".entry")[1].split(")")[0])
        assert declared == [str(8 * struct.calcsize(letter)) for letter in launcher.layout.format]
        Path(sys.argv[1], f"{kernel.__name__}-{index}.ptx").write_text(code)


with ThreadPoolExecutor(1) as pool:
    pool.submit(launch_all).result()
