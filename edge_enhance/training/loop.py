"""The U3LIE training loop. A run lives in one folder, and resumes from it with the same result as an unbroken one."""

from __future__ import annotations

import hashlib
import math
from dataclasses import asdict
from pathlib import Path
from typing import Iterator, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..errors import EnhanceError, InputError
from ..models.u3lie import U3LIE, apply_curve, enlarge, shrink
from ..weights import ThumbnailRule, Weights, read_tensors, save_weights, write_tensors
from .data import Batch, Loader, Split
from .losses import total_loss
from .recipe import Recipe


class Epoch(NamedTuple):
    number: int
    loss: float
    validation_loss: float | None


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


class Trainer:
    """`sets` are the unpaired pictures, whose count makes an epoch, and then any paired ones."""

    def __init__(self, recipe: Recipe, sets: list[Split], folder: Path, *, device: str, overwrite: bool) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise InputError("--device cuda: PyTorch sees no GPU; install a CUDA build of it, or use --device cpu")
        self.device = device = {"auto": "cuda" if torch.cuda.is_available() else "cpu"}.get(device, device)
        self.recipe = recipe
        self.weights_path = folder / "u3lie.safetensors"
        self.epoch = self.best_epoch = 0
        self.best_loss = math.inf
        self._sets = sets
        self._state_path = folder / "state.safetensors"
        self._loader = Loader(recipe, torch.device(device))
        torch.manual_seed(recipe.seed)
        self.model = U3LIE()
        _initialise(self.model)
        self.model.to(device)
        self._optimiser = torch.optim.Adam(self.model.parameters(), weight_decay=recipe.weight_decay)
        if not overwrite and self._state_path.exists():
            self._resume()
        elif not overwrite and self.weights_path.exists():
            raise InputError(f"{self.weights_path}: already exists; pass --overwrite or choose another folder with -o")
        folder.mkdir(parents=True, exist_ok=True)
        self._save_state()

    def run(self) -> Iterator[Epoch]:
        """Train the remaining epochs, yielding after each has been saved."""
        while self.epoch < self.recipe.epochs:
            loss = self._train_epoch()
            self.epoch += 1
            validation_loss = None
            if self.epoch % self.recipe.validate_every == 0 or self.epoch == self.recipe.epochs:
                validation_loss = self._validate()
                if validation_loss < self.best_loss:
                    self.best_loss, self.best_epoch = validation_loss, self.epoch
                    self._save_best()
            self._save_state()
            yield Epoch(self.epoch, loss, validation_loss)

    def _loss(self, batch: Batch) -> Tensor:
        # With APA the curve goes on the APA picture too. On the raw one, the model learns to turn night frames white.
        thumbnail = shrink(batch.shown, self._loader.cell).contiguous(memory_format=torch.channels_last)
        curve_map = self.model.estimate(thumbnail).contiguous()
        enhanced = apply_curve(batch.shown, enlarge(curve_map * batch.strength, self._loader.cell, batch.shown))
        return total_loss(self.recipe, batch, enhanced, curve_map)

    def _train_epoch(self) -> float:
        recipe = self.recipe
        # Randomness depends only on the seed and the epoch, so there is no generator state to save.
        random = np.random.default_rng([recipe.seed, self.epoch])
        steps = math.ceil(len(self._sets[0].training) / (recipe.batch * recipe.accumulate))
        shape = (steps, recipe.accumulate, recipe.batch)
        orders = [np.resize(random.permutation(len(split.training)), shape) for split in self._sets]
        total = 0.0
        for step in range(steps):
            self._optimiser.zero_grad()
            for part in range(recipe.accumulate):
                for split, order in zip(self._sets, orders):
                    batch = self._loader.crops([split.training[index] for index in order[step, part]], random)
                    loss = self._loss(batch) / recipe.accumulate
                    loss.backward()
                    total += loss.item()
            if not math.isfinite(total):
                raise EnhanceError(f"training diverged in epoch {self.epoch + 1}; lower the recipe's learning_rate")
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), recipe.clip_norm or math.inf)
            self._optimiser.param_groups[0]["lr"] = recipe.rate_at(self.epoch + (step + 1) / steps)
            self._optimiser.step()
        return total / steps

    def _validate(self) -> float:
        with torch.no_grad():
            losses = [[self._loss(self._loader.whole(one)).item() for one in split.validation] for split in self._sets]
        return float(sum(np.mean(part) for part in losses))

    def _model_tensors(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy() for name, tensor in self.model.state_dict().items()}

    def _data_digest(self) -> str:
        """Names and sizes, so that a run follows its data to another disk."""
        files = [example.picture for split in self._sets for part in split for example in part]
        return hashlib.sha256(ascii([(path.name, path.stat().st_size) for path in files]).encode()).hexdigest()

    def _save_best(self) -> None:
        training = {"recipe": asdict(self.recipe), "epoch": self.epoch, "validation_loss": self.best_loss}
        rule = ThumbnailRule(self.recipe.thumbnail_side)
        save_weights(self.weights_path, Weights("u3lie", self._model_tensors(), rule, training))

    def _save_state(self) -> None:
        tensors = self._model_tensors()
        for index, moments in self._optimiser.state_dict()["state"].items():
            tensors.update({f"adam.{index}.{name}": tensor.cpu().numpy() for name, tensor in moments.items()})
        description = {
            "recipe": asdict(self.recipe),
            "data": self._data_digest(),
            "epoch": self.epoch,
            "best": [self.best_epoch, self.best_loss] if self.best_epoch else None,
        }
        write_tensors(self._state_path, "training state", tensors, description)

    def _resume(self) -> None:
        tensors, description = read_tensors(self._state_path, "training state")
        changed = [name for name, value in description["recipe"].items() if asdict(self.recipe).get(name) != value]
        if description["data"] != self._data_digest():
            changed.append("data")
        if changed:
            raise InputError(
                f"{self._state_path.parent}: holds a run with different {', '.join(changed)}; "
                "pass --overwrite to start again, or choose another folder with -o"
            )
        self.model.load_state_dict({name: torch.tensor(tensors.pop(name)) for name in self.model.state_dict()})
        optimiser = self._optimiser.state_dict()
        for key, tensor in tensors.items():
            _, index, name = key.split(".")
            optimiser["state"].setdefault(int(index), {})[name] = torch.tensor(tensor)
        self._optimiser.load_state_dict(optimiser)
        self.epoch = description["epoch"]
        self.best_epoch, self.best_loss = description["best"] or (0, math.inf)
