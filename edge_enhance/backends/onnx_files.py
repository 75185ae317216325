"""Opening an ONNX file: one of ours, which says what it is, or anyone's image-to-image model."""

from __future__ import annotations

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ..errors import EnhanceError, InputError, newer_format, reason
from ..files import check_input
from ..graphs.builder import GRAPH_VERSION
from ..weights import METADATA_KEY, Contract, ThumbnailRule
from .graph_estimator import GraphEstimator, Layout, Runner
from .onnx_runtime import Session

MAX_MODEL_BYTES = 2 * 10**9
_MULTIPLES = (32, 256)
"""Most networks halve a picture five times at most, and pix2pix's eight."""
_THUMBNAIL_SIDES = (64, 1024)


def read_graph(path: Path) -> onnx.ModelProto:
    """With any weights that lie in files beside it."""
    check_input(path)
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise ValueError("it is past the limit of 2 GB")
        model = onnx.load(str(path), format="protobuf")
        if not model.graph.output or model.ByteSize() > MAX_MODEL_BYTES:
            raise ValueError("it holds no graph, or is past the limit of 2 GB")
    except Exception as error:  # Protobuf's errors and ONNX's have no common base.
        raise InputError(f"{path}: not a readable ONNX model ({reason(error)}); export or copy it again") from error
    return model


def stored_contract(model: onnx.ModelProto, name: str) -> Contract | None:
    for entry in model.metadata_props:
        if entry.key == METADATA_KEY:
            try:
                stored = json.loads(entry.value)
                version = int(stored["version"])
                if version <= GRAPH_VERSION:
                    return Contract.from_json(stored)
            except (KeyError, TypeError, ValueError) as error:
                raise InputError(f"{name}: its description is damaged; export it again") from error
            raise newer_format(name, version)
    return None


def open_graph(
    model: onnx.ModelProto, name: str, value_range: tuple[float, float] | None = None, **options: Any
) -> GraphEstimator:
    """In ONNX Runtime, with the `Session`'s options."""
    contract, graph = stored_contract(model, name), model.SerializeToString()
    session, digest = Session(graph, name, **options), hashlib.sha256(graph).digest()
    if contract is None:
        return foreign_estimator(session, name, digest, value_range)
    refuse_range(value_range, name)
    return GraphEstimator(session, contract, name, digest)


def refuse_range(value_range: tuple[float, float] | None, name: str) -> None:
    if value_range is not None:
        raise InputError(f"{name}: states its own value range; leave --model-range out")


def foreign_estimator(
    runner: Runner, name: str, digest: bytes, value_range: tuple[float, float] | None
) -> GraphEstimator:
    """It is tried once here, so that a graph that does not fit is refused before the first frame."""
    layout = Layout(runner.inputs, name)
    side = int(np.clip(max(size or ThumbnailRule().longest_side for size in layout.size), *_THUMBNAIL_SIDES))
    usual_range = (0, 255 if layout.dtype == np.uint8 else 1)
    contract = Contract(thumbnail=ThumbnailRule(side), value_range=value_range or usual_range)
    errors = []
    for multiple in _MULTIPLES:
        estimator = GraphEstimator(runner, replace(contract, multiple=multiple), name, digest)
        try:
            estimator.predict(np.full((3, 1, 1), 0.5, np.float32))
        except EnhanceError as error:
            errors.append(error)
        else:
            estimator.check_range()
            return estimator
    raise errors[-1]
