"""Training RECAD and RECAD-lite."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ..kernels.constants import LITE_CELLS
from ..media.data_sets import Example
from ..models.grid import apply_grid
from ..models.recad import RECAD, Denoiser, Residual
from ..models.recad_lite import RECADLite
from ..models.u3lie import enlarge
from .optimiser import OrthogonalAdam
from .recipe import LiteRecipe, RecadRecipe
from .water_batches import Batch, Loader
from .water_losses import WaterLoss


def _untrained_recad(recipe: RecadRecipe) -> RECAD:
    """Every branch that is added to another starts faint, so that the deep network starts near the identity."""
    switches = ("eca", "dark_areas", "refinement", "denoising", "standardised")
    model = RECAD(**{name: getattr(recipe, name) for name in switches})
    with torch.no_grad():
        for module in model.modules():
            if isinstance(module, Residual):
                module.get_parameter("second.1.weight").fill_(0.3)
            elif isinstance(module, Denoiser):
                module.tail.weight.mul_(0.05)
    return model


class WaterTask:
    def __init__(self, recipe: RecadRecipe | LiteRecipe, device: torch.device) -> None:
        self._recipe, self._device = recipe, device
        self.model = RECADLite(recipe.members) if isinstance(recipe, LiteRecipe) else _untrained_recad(recipe)
        self._loader = Loader(recipe, device, picked=isinstance(recipe, LiteRecipe))
        self._criterion = WaterLoss(recipe, device)
        self.learned: nn.Module = nn.ModuleDict({"model": self.model, "loss": self._criterion})
        self.learned.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = OrthogonalAdam(self.learned.parameters(), recipe.weight_decay, recipe.orthogonal_rate)

    def training_loss(self, examples: Sequence[Example], random: np.random.Generator) -> Tensor:
        return self._loss(self._loader.crops(examples, random))

    def validation_loss(self, example: Example) -> Tensor:
        return self._loss(self._loader.whole(example))

    def _loss(self, batch: Batch) -> Tensor:
        is_lite, is_training = isinstance(self.model, RECADLite), self.model.training
        losses = []
        for network in self.model.children() if is_lite and is_training else [self.model]:
            with torch.autocast(self._device.type, torch.bfloat16, enabled=self._recipe.bfloat16 and is_training):
                result = network(batch.thumbnail).float().contiguous()
            if is_lite:
                result = apply_grid(batch.picture, enlarge(result, LITE_CELLS, batch.picture))
            losses.append(self._criterion(result, batch.reference))
        return torch.stack(losses).mean()
