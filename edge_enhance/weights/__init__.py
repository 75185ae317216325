"""Model weights: the bundled ones, and the versioned safetensors file that holds any of them."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ..errors import InputError, newer_format, reason
from ..files import atomic_output
from .contract import Contract, ThumbnailRule

FORMAT_VERSION = 1
_CONTRACTS = {
    "u3lie": Contract("night", "curve"),
    "recad": Contract("water", "picture", multiple=2),
    "recad-lite": Contract("water", "grid"),
}
BUNDLED = tuple(_CONTRACTS)
CHECKPOINT_SUFFIXES = (".pth", ".pt", ".ckpt")
PLAN_SUFFIXES = (".plan", ".engine", ".trt")
METADATA_KEY = "edge_enhance"


@dataclass(frozen=True)
class Weights:
    architecture: str
    tensors: dict[str, np.ndarray]
    thumbnail: ThumbnailRule
    training: dict[str, Any] = field(default_factory=dict)
    """How they were made. Nothing at run time reads it."""

    @property
    def contract(self) -> Contract:
        return replace(_CONTRACTS[self.architecture], thumbnail=self.thumbnail)


def write_tensors(path: Path, kind: str, tensors: dict[str, np.ndarray], description: dict[str, Any]) -> None:
    header = json.dumps({"kind": kind, "version": FORMAT_VERSION, **description})
    # safetensors writes an array's memory as it lies, whatever its strides say.
    packed = {name: np.array(tensor, order="C") for name, tensor in tensors.items()}
    with atomic_output(path) as partial:
        partial.write_bytes(save(packed, metadata={METADATA_KEY: header}))


def read_tensors(path: Path, kind: str) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    remedy = "use a file made by `edge-enhance train`"
    try:
        with safe_open(str(path), framework="np") as file:
            description = json.loads((file.metadata() or {})[METADATA_KEY])
            found, version = description["kind"], int(description["version"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path}: not a readable {kind} file ({reason(error)}); {remedy}") from error
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: has no edge-enhance description; {remedy}") from error
    if version > FORMAT_VERSION:
        raise newer_format(path, version)
    if found != kind:
        raise InputError(f"{path}: is a {found} file, not a {kind} file; give the {kind} file from the same folder")
    return tensors, description


def save_weights(path: Path, weights: Weights) -> None:
    description = {
        "architecture": weights.architecture,
        "thumbnail": asdict(weights.thumbnail),
        "training": weights.training,
    }
    write_tensors(path, "weights", weights.tensors, description)


def load_weights(model: str | Path) -> Weights:
    """The weights of a bundled model, by name, or of a file."""
    path = Path(__file__).with_name(f"{model}.safetensors") if model in BUNDLED else Path(model)
    if not path.is_file():
        raise InputError(f"{model}: no such model or file; use {', '.join(BUNDLED)}, or a .safetensors or .onnx file")
    if path.suffix in PLAN_SUFFIXES:
        raise InputError(f"{path}: is a TensorRT plan; give it to run with --engine")
    if path.suffix in CHECKPOINT_SUFFIXES:
        raise InputError(f"{path}: is a PyTorch checkpoint; convert it with: edge-enhance export {path} -o FILE.onnx")
    tensors, description = read_tensors(path, "weights")
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise InputError(f"{path}: holds weights that are not finite; train again with a lower learning rate")
    try:
        rule = ThumbnailRule(int(description["thumbnail"]["longest_side"]))
        weights = Weights(description["architecture"], tensors, rule, description["training"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: its description is damaged; copy the file again") from error
    if weights.architecture not in BUNDLED:
        raise InputError(f"{path}: holds a model that this release does not know; upgrade edge-enhance")
    if rule.longest_side < 1:
        raise InputError(f"{path}: its thumbnail has no size; copy the file again")
    return weights
