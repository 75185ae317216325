"""A model as an ONNX file, checked before it is kept."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Iterator

import numpy as np
import onnx

from ..backends import choice
from ..backends.estimators import wrong_layers
from ..backends.graph_estimator import GraphEstimator
from ..backends.onnx_files import open_graph
from ..enhancer import Enhancer
from ..errors import EnhanceError, InputError
from ..files import atomic_output, check_output
from ..frame import check_size, check_within_8k
from ..graphs.estimators import estimator_graph
from ..graphs.half import LARGEST_HALF, to_half
from ..graphs.whole import whole_graph
from ..weights import CHECKPOINT_SUFFIXES, Weights, load_weights
from . import checks

_FLOAT_TOLERANCE = 2e-3


@dataclass(frozen=True)
class Whole:
    """A graph from frame to frame."""

    size: tuple[int, int] = (3840, 2160)
    strength: float | str = "auto"
    as_bytes: bool = False


def read_model(model: str) -> Weights:
    """A bundled model, a weights file or a Zero-DCE++ checkpoint."""
    if choice.is_graph(model):
        raise InputError(f"{model}: is an ONNX file already; give it to `build`, or to `run --model`")
    if Path(model).suffix not in CHECKPOINT_SUFFIXES:
        weights = load_weights(model)
        choice.weights_estimator(weights, model, None, 1)  # This refuses tensors that do not fit.
        return weights
    if not find_spec("torch"):
        raise EnhanceError(f"{model}: reading a checkpoint needs torch; in the checkout, run pip install '.[train]'")
    from ..models.loading import import_checkpoint

    return import_checkpoint(Path(model))


@contextmanager
def as_file(graph: onnx.ModelProto) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "graph.onnx")
        path.write_bytes(graph.SerializeToString())
        yield path


def export_model(
    model: str, output: Path, *, half: bool = True, whole: Whole | None = None, overwrite: bool = False
) -> list[str]:
    """Returns a line for each check that it passed."""
    if not choice.is_graph(output):
        raise InputError(f"{output}: is no name for an ONNX file; end it with .onnx")
    check_output(output, overwrite=overwrite)
    if whole:
        check_size(*whole.size, "--size")
        check_within_8k(*whole.size, "a whole graph")
    weights = read_model(model)
    graph = reference = estimator_graph(weights)
    estimator = open_graph(reference, model)
    passed = [_check_against_pytorch(weights, estimator, model)]
    if half:
        # What a whole graph adds in FP16 stays within a few units, so the network alone is what can overflow.
        peak = checks.check_half_range(reference, estimator, model)
        passed.append(f"The largest FP16 value is {peak:.0f}, of at most {LARGEST_HALF:.0f}.")
    if whole:
        graph = whole_graph(weights, *whole.size, strength=whole.strength, as_bytes=whole.as_bytes)
    graph = to_half(graph) if half else graph
    onnx.checker.check_model(graph, full_check=True)
    checks.check_for_oldest(graph, model)
    with as_file(graph) as exported, as_file(reference) as plain:
        theirs = model if Path(model).suffix not in CHECKPOINT_SUFFIXES else plain
        difference = checks.check_same_pictures(
            Enhancer(exported, strength=1, device="cpu"),
            Enhancer(theirs, strength=whole.strength if whole else 1, device="cpu"),
            whole.size if whole else checks.PROBE_SIZE,
            str(output),
        )
    with atomic_output(output, overwrite=overwrite) as partial:
        partial.write_bytes(graph.SerializeToString())
    return [*passed, f"In ONNX Runtime, its pictures are within {difference} of 255 codes of the FP32 model's."]


def _check_against_pytorch(weights: Weights, estimator: GraphEstimator, name: str) -> str:
    if not find_spec("torch"):
        return "PyTorch is not installed, so the graph is not compared with it."
    import torch

    from ..models.loading import network_of

    try:
        network = network_of(weights)
    except (KeyError, RuntimeError) as error:
        raise wrong_layers(name, weights.architecture) from error
    run = getattr(network, "estimate", network)
    pictures = checks.probe_pictures(estimator).values()
    error_size = np.max(
        [abs(estimator.predict(one) - run(torch.tensor(one)[None])[0].numpy()).max() for one in pictures]
    )
    if not error_size <= _FLOAT_TOLERANCE:
        raise EnhanceError(
            f"{name}: its graph differs from PyTorch by {error_size:.2g}; check that the weights are sound"
        )
    return f"The graph is within {error_size:.0e} of PyTorch."
