"""Training U3LIE."""

from __future__ import annotations

import math
from typing import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ..media.data_sets import Example
from ..models.u3lie import U3LIE, apply_curve, enlarge, shrink
from .night_batches import Batch, Loader
from .night_losses import total_loss
from .recipe import NightRecipe


def _initialise(model: U3LIE) -> None:
    """Start as a blur that keeps its input's scale. Under PyTorch's default, the signal dies in the narrow layers."""
    with torch.no_grad():
        for name, tensor in model.named_parameters():
            if name.endswith("bias"):
                tensor.zero_()
            elif "depthwise" in name:
                tensor.normal_(1 / 9, 0.03)
            else:
                tensor.normal_(0, math.sqrt(2 / tensor.shape[1]) * (0.1 if tensor.shape[0] == 3 else 1))
        # Night pictures use a tenth of the range. Each first feature starts to respond at its own light level.
        model.get_parameter("layers.0.pointwise.weight").abs_().mul_(2)
        thresholds = model.get_parameter("layers.0.pointwise.bias")
        thresholds.copy_(-torch.logspace(-2, 0, len(thresholds)))


class NightTask:
    def __init__(self, recipe: NightRecipe, device: torch.device) -> None:
        self._recipe, self._loader = recipe, Loader(recipe, device)
        self.model = U3LIE()
        _initialise(self.model)
        self.learned: nn.Module = self.model.to(device)
        self.optimiser = torch.optim.Adam(self.model.parameters(), weight_decay=recipe.weight_decay)

    def training_loss(self, examples: Sequence[Example], random: np.random.Generator) -> Tensor:
        return self._loss(self._loader.crops(examples, random))

    def validation_loss(self, example: Example) -> Tensor:
        return self._loss(self._loader.whole(example))

    def _loss(self, batch: Batch) -> Tensor:
        # With APA the curve goes on the APA picture too. On the raw one, the model learns to turn night frames white.
        thumbnail = shrink(batch.shown, self._loader.cell).contiguous(memory_format=torch.channels_last)
        curve_map = self.model.estimate(thumbnail).contiguous()
        enhanced = apply_curve(batch.shown, enlarge(curve_map * batch.strength, self._loader.cell, batch.shown))
        return total_loss(self._recipe, batch, enhanced, curve_map)
