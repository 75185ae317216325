"""An estimator over any runtime's graph: it adapts size, layout, type and range, and fits a grid to a picture."""

from __future__ import annotations

import math
from typing import Any, Protocol, Sequence

import numpy as np
from PIL import Image

from ..errors import EnhanceError, InputError
from ..frame import PIXELS_8K
from ..graphs.fit import fit_graph, transform_cells
from ..weights import Contract
from .estimators import Estimator
from .onnx_runtime import Session

_FAR_OUT_OF_RANGE = 4


class Runner(Protocol):
    runtime: str
    on_gpu: bool
    inputs: list[tuple[list[int | None], Any]]
    """Each one's shape, with None for a free size, and its NumPy type, or None if that is no picture's."""

    def __call__(self, *arrays: np.ndarray) -> list[np.ndarray]: ...


class Layout:
    """How a graph wants its picture."""

    def __init__(self, inputs: Sequence[tuple[list[int | None], Any]], name: str) -> None:
        shape = inputs[0][0] if len(inputs) == 1 else []
        self.dtype: Any = inputs[0][1] if shape else None
        self.channels_last = len(shape) == 4 and shape[1] != 3
        if len(shape) != 4 or shape[0] not in (1, None) or shape[3 if self.channels_last else 1] != 3 or not self.dtype:
            found = " and ".join("x".join(str(size or "?") for size in one) or "a scalar" for one, _ in inputs)
            raise InputError(
                f"{name}: takes {found or 'nothing'}, not one RGB picture; "
                "export it with one input, 1x3xHxW or 1xHxWx3, of float32, float16 or uint8"
            )
        self.size = tuple(shape[1:3] if self.channels_last else shape[2:])
        """Rows and columns, each None where it is free."""
        if math.prod(side or 1 for side in self.size) > PIXELS_8K:
            raise InputError(f"{name}: its input is past the limit of 7680x4320; export it for a smaller size")

    def shape(self, rows: int, columns: int) -> tuple[int, ...]:
        rows, columns = self.size[0] or rows, self.size[1] or columns
        return (1, rows, columns, 3) if self.channels_last else (1, 3, rows, columns)


class GraphEstimator(Estimator):
    def __init__(self, runner: Runner, contract: Contract, name: str, identity: bytes) -> None:
        self.contract, self.identity, self.runtime = contract, identity + str(contract).encode(), runner.runtime
        self.on_gpu = runner.on_gpu
        self.layout = Layout(runner.inputs, name)
        self._runner, self._name, self.cells = runner, name, transform_cells(contract)
        if contract.output == "picture":
            self._fit = Session(fit_graph(contract.thumbnail).SerializeToString(), "the fit", threads=1)

    def estimate(self, thumbnail: np.ndarray, threads: int) -> np.ndarray:
        if self.contract.output != "picture":
            return self.predict(thumbnail)
        size = thumbnail.shape[1:]
        shown = _resized(thumbnail, [fixed or free for fixed, free in zip(self.layout.size, size)])
        before, after = _resized(shown, size), _resized(self.predict(shown), size)
        return self._fit(before[None], after[None])[0][0]

    def graph_input(self, picture: np.ndarray) -> np.ndarray:
        """`picture` is 3 x rows x columns in 0..1, and no larger than a fixed size."""
        black, white = self.contract.value_range
        lacking = [
            fixed - size if fixed else -size % self.contract.multiple
            for fixed, size in zip(self.layout.size, picture.shape[1:])
        ]
        values = np.pad(picture, [(0, 0), *((0, more) for more in lacking)], "edge") if any(lacking) else picture
        values = values if (black, white) == (0, 1) else values * (white - black) + black
        values = values.round() if self.layout.dtype == np.uint8 else values
        values = values.transpose(1, 2, 0) if self.layout.channels_last else values
        return np.ascontiguousarray(values[None], self.layout.dtype)

    def predict(self, picture: np.ndarray) -> np.ndarray:
        """The graph's own output, channels first. A picture is in 0..1."""
        given = self.graph_input(picture)
        result = self._runner(given)[0]
        if self.contract.output != "grid":
            result = self._as_picture(result, given)[:, :, : picture.shape[1], : picture.shape[2]]
        if not np.isfinite(result).all():
            raise EnhanceError(f"{self._name}: gave values that are not finite; check the model, or build it in FP32")
        return np.ascontiguousarray(result[0], np.float32)

    def check_range(self) -> None:
        """A wrong value range gives a black or a white picture, with no error of its own."""
        rows, columns = (fixed or max(self.contract.multiple, 64) for fixed in self.layout.size)
        result = self.predict(np.random.default_rng(0).uniform(0.2, 0.6, (3, rows, columns)).astype(np.float32))
        if not (0.02 < result.mean() < _FAR_OUT_OF_RANGE):
            black, white = self.contract.value_range
            raise InputError(
                f"{self._name}: turns mid-grey into {result.mean() * (white - black) + black:.3g}, which is no picture "
                f"in {black:g}..{white:g}; give its true range with --model-range"
            )

    def _as_picture(self, result: np.ndarray, given: np.ndarray) -> np.ndarray:
        shape = getattr(result, "shape", ())
        if shape != given.shape:
            found, wanted = ("x".join(map(str, one)) for one in (shape, given.shape))
            raise InputError(
                f"{self._name}: turns a {wanted} input into {found or 'no tensor'}; "
                "give a model whose first output is a picture of its input's shape"
            )
        black, white = self.contract.value_range
        result = result.transpose(0, 3, 1, 2) if self.layout.channels_last else result
        return result if (black, white) == (0, 1) else (result.astype(np.float32) - black) / (white - black)


def _resized(picture: np.ndarray, size: Sequence[int]) -> np.ndarray:
    if picture.shape[1:] == tuple(size):
        return picture
    planes = (Image.fromarray(plane).resize((size[1], size[0]), Image.Resampling.BILINEAR) for plane in picture)
    return np.array([np.asarray(plane) for plane in planes])
