"""Before a GPU is trusted with a pilot's picture, its kernels must match the CPU's on a small frame."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ...errors import EnhanceError, reason
from ...frame import Frame
from ...kernels.pixels import NO_MEMORY
from ...weights import load_weights
from ..estimators import NativeCurve
from ..passes import CpuPasses
from .probe import SETUP_REMEDY, Gpu, find_gpu

_WIDTH, _HEIGHT, _CELL = 40, 14, 4


@lru_cache(maxsize=None)
def checked_gpu() -> Gpu:
    gpu = find_gpu()
    try:
        difference = _largest_difference(gpu)
    except Exception as error:  # A missing compiler or an old driver shows here, in any library's words.
        raise EnhanceError(f"the CUDA kernels do not run on {gpu.name} ({reason(error)}); {SETUP_REMEDY}") from error
    if not difference <= 1:
        raise EnhanceError(
            f"the CUDA kernels on {gpu.name} differ from the CPU's by {difference:.0f} codes; "
            "use --device cpu, and report the output of edge-enhance doctor --self-test"
        )
    return gpu


def _largest_difference(gpu: Gpu) -> float:
    from .passes import GpuCurve, GpuPasses

    random, weights = np.random.default_rng(0), load_weights("u3lie")
    planes = [random.integers(16, 90, (_HEIGHT, _WIDTH)), random.integers(118, 138, (_HEIGHT // 2, _WIDTH))]
    # RGB is moved as words, and every other format sample by sample.
    rgb = Frame(random.integers(0, 256, (_HEIGHT, _WIDTH, 3), np.uint8), "rgb24")
    sources = Frame([plane.astype(np.uint8) for plane in planes], "nv12"), rgb
    grid = np.float32(np.eye(3, 4).reshape(12, 1, 1) + random.uniform(-0.2, 0.5, (12, 2, 5)))
    results = []
    for on_gpu in (False, True):
        targets = [source.empty_like() for source in sources]
        pairs = zip(sources, targets)
        first, second = (GpuPasses(*pair, gpu.integrated) if on_gpu else CpuPasses(*pair, 1) for pair in pairs)
        estimator = (GpuCurve if on_gpu else NativeCurve)(weights, "u3lie")
        first.apply(estimator.estimate(first.thumbnail(_CELL), 1), _CELL, NO_MEMORY)
        second.apply(np.asarray(grid), 2 * _CELL, NO_MEMORY)
        results.append(np.concatenate([plane.ravel() for target in targets for plane in target.planes]).astype(int))
    return float(abs(results[0] - results[1]).max())
