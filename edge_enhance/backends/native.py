"""U3LIE on the project's own CPU kernels."""

from __future__ import annotations

import numpy as np

from ..errors import InputError
from ..kernels.layers import pack_weights, tensor_shapes
from ..kernels.network import estimate_map, run_network
from ..kernels.pixels import Memory
from ..kernels.surface import Surface
from ..weights import Weights


class NativeEstimator:
    def __init__(self, weights: Weights, name: str) -> None:
        shapes = {key: tensor.shape for key, tensor in weights.tensors.items()}
        if weights.architecture != "u3lie" or shapes != tensor_shapes():
            raise InputError(f"{name}: does not hold U3LIE's layers; use a file made by `edge-enhance train u3lie`")
        self._weights = pack_weights(weights.tensors)

    def estimate(self, thumbnail: np.ndarray, strength: float, threads: int) -> np.ndarray:
        """The curve map of a thumbnail, scaled by `strength`. Both are 3 x rows x columns of float32."""
        return estimate_map(thumbnail, self._weights, strength, threads)

    def enhance_exactly(self, source: Surface, target: Surface, strength: float, threads: int, memory: Memory) -> None:
        run_network(source, target, self._weights, strength, threads, memory)
