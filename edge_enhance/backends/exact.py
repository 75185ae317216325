"""`exact` for models that run as graphs: the network itself makes every pixel."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import InputError
from ..frame import Frame
from ..graphs.estimators import recad_tile_graph
from ..kernels.arithmetic import curve
from ..kernels.translation import translator
from ..weights import Weights
from .graph_estimator import GraphEstimator
from .onnx_runtime import Session
from .tiles import TILE_SIDE, enhance_in_tiles

_curve = translator(lambda helper: helper)(curve)


class FullSize:
    def __init__(self, estimator: GraphEstimator, weights: Weights | None, name: str, **options: Any) -> None:
        """With RECAD's `weights`, tiles share the thumbnail's statistics. `options` are a `Session`'s."""
        self._estimator, self._name = estimator, name
        self._on_tile = weights and Session(recad_tile_graph(weights).SerializeToString(), name, **options)

    def enhance(self, source: Frame, target: Frame, thumbnail: np.ndarray, strength: float) -> None:
        estimator = self._estimator
        rows, columns = (size or TILE_SIDE for size in estimator.layout.size)
        if estimator.contract.output == "frame" and (source.height, source.width) != (rows, columns):
            raise InputError(
                f"{self._name}: was exported whole for {columns}x{rows}, not {source.width}x{source.height}; "
                "export it without --whole, which takes any size"
            )
        is_curve, is_tiled = estimator.contract.output == "curve", source.height > rows or source.width > columns

        def predict(tile: np.ndarray) -> np.ndarray:
            if is_curve:
                return np.array(_curve(*tile, estimator.predict(tile) * strength))
            if self._on_tile and is_tiled:
                result = self._on_tile(*map(estimator.graph_input, (tile, thumbnail)))[0]
                return result[0, :, : tile.shape[1], : tile.shape[2]].clip(0, 1)
            return estimator.predict(tile).clip(0, 1)

        enhance_in_tiles(source, target, predict, (rows, columns), 1 if is_curve else strength)
