"""Between weights and PyTorch networks, and from other projects' checkpoints."""

from __future__ import annotations

import re
from pathlib import Path

import torch
from torch import nn

from ..errors import InputError
from ..files import check_input
from ..kernels.lite import member_count
from ..weights import ThumbnailRule, Weights
from .recad import RECAD
from .recad_lite import RECADLite
from .u3lie import U3LIE

_ZERO_DCE_NAME = re.compile(r"(?:.*\.)?e_conv([1-7])\.(depth|point)_conv\.(weight|bias)")


def network_of(weights: Weights) -> nn.Module:
    """The tensors themselves say how wide it is, and which stages it has."""
    tensors = weights.tensors
    network: nn.Module
    if weights.architecture == "u3lie":
        network = U3LIE(len(tensors["layers.0.pointwise.bias"]))
    elif weights.architecture == "recad":
        network = RECAD(
            eca="decomposition.attentions.0.gate.weight" in tensors,
            dark_areas="dark_areas.merge.weight" in tensors,
            refinement="refinement.2.weight" in tensors,
            denoising="denoiser.head.weight" in tensors,
            standardised=tensors["decomposition.stem.weight"].shape[1] > 4,
        )
    else:
        network = RECADLite(member_count(tensors))
    network.load_state_dict({name: torch.tensor(tensor) for name, tensor in tensors.items()})
    return network.eval().requires_grad_(False)


def import_checkpoint(path: Path) -> Weights:
    """A Zero-DCE++ checkpoint of any width, also from `DataParallel` or inside a training state. It runs no code."""
    check_input(path)
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # Unpickling a damaged file can raise anything.
        raise InputError(
            f"{path}: not a checkpoint of plain tensors; save it with torch.save(model.state_dict(), ...)"
        ) from error
    tensors = {}
    tables = [stored, *stored.values()] if isinstance(stored, dict) else []
    # The first table that has a layer wins, so that a running average stored after the model is not mixed into it.
    for table in reversed([table for table in tables if isinstance(table, dict)]):
        for name, tensor in table.items():
            found = _ZERO_DCE_NAME.fullmatch(str(name))
            if found and isinstance(tensor, torch.Tensor):
                tensors[f"layers.{int(found[1]) - 1}.{found[2]}wise.{found[3]}"] = tensor.detach().float().numpy()
    weights = Weights("u3lie", tensors, ThumbnailRule())
    try:
        network_of(weights)
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{path}: does not hold Zero-DCE++'s layers, e_conv1 to e_conv7; "
            "export any other network with torch.onnx.export, and give that file to --model"
        ) from error
    return weights
