"""What turns a thumbnail into a transform, and the two estimators that run on the project's own CPU kernels."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from ..errors import InputError
from ..kernels import layers, lite
from ..kernels.constants import LITE_CELLS
from ..kernels.network import estimate_map
from ..weights import Contract, Weights


class Estimator(ABC):
    contract: Contract
    identity: bytes
    """Equal for two estimators only if they give the same transforms."""
    runtime = "own kernels on the CPU"
    on_gpu = False
    cells = 1
    """Thumbnail cells across one cell of the transform."""

    @abstractmethod
    def estimate(self, thumbnail: np.ndarray, threads: int) -> np.ndarray:
        """A new curve map or affine grid, at full strength. Calls are thread-safe."""


def weights_identity(weights: Weights) -> bytes:
    return str(weights.thumbnail).encode() + b"".join(tensor.tobytes() for _, tensor in sorted(weights.tensors.items()))


def wrong_layers(name: str, architecture: str) -> InputError:
    return InputError(
        f"{name}: does not hold {architecture.upper()}'s layers; use a file made by `edge-enhance train {architecture}`"
    )


class _Native(Estimator):
    def __init__(self, weights: Weights, name: str, shapes: dict[str, tuple[int, ...]]) -> None:
        if {key: tensor.shape for key, tensor in weights.tensors.items()} != shapes:
            raise wrong_layers(name, weights.architecture)
        self.contract, self.identity = weights.contract, weights_identity(weights)


class NativeCurve(_Native):
    def __init__(self, weights: Weights, name: str) -> None:
        super().__init__(weights, name, layers.tensor_shapes())
        self.packed = layers.pack_weights(weights.tensors)

    def estimate(self, thumbnail: np.ndarray, threads: int) -> np.ndarray:
        return estimate_map(thumbnail, self.packed, threads)


class NativeGrid(_Native):
    cells = LITE_CELLS

    def __init__(self, weights: Weights, name: str) -> None:
        super().__init__(weights, name, lite.tensor_shapes(lite.member_count(weights.tensors)))
        self.packed = lite.pack_weights(weights.tensors)

    def estimate(self, thumbnail: np.ndarray, threads: int) -> np.ndarray:
        return lite.estimate_grid(thumbnail, self.packed, threads)
