"""The training loop. A run lives in one folder, and resumes from it with the same result as an unbroken one."""

from __future__ import annotations

import hashlib
import math
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Iterator, NamedTuple

import numpy as np
import torch
from torch import nn

from ..enhancer import Enhancer
from ..errors import EnhanceError, InputError
from ..metrics import parameters
from ..metrics.naturalness import naturalness
from ..weights import ThumbnailRule, Weights, read_tensors, save_weights, write_tensors
from .data import Split
from .night import NightTask
from .recipe import NightRecipe, Recipe
from .water import WaterTask


class Epoch(NamedTuple):
    number: int
    loss: float
    validation_loss: float | None


def _tensors(module: nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


class Trainer:
    """Each step takes a batch from every one of `sets`. The count of the first makes an epoch."""

    def __init__(self, recipe: Recipe, sets: list[Split], folder: Path, *, device: str, overwrite: bool) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise InputError("--device cuda: PyTorch sees no GPU; install a CUDA build of it, or use --device cpu")
        self.device = device = {"auto": "cuda" if torch.cuda.is_available() else "cpu"}.get(device, device)
        self.recipe = recipe
        self.weights_path = folder / f"{recipe.model}.safetensors"
        self.epoch = self.best_epoch = 0
        self.best_loss = math.inf
        self._sets = sets
        self._state_path = folder / "state.safetensors"
        if recipe.choose_by_eei:
            parameters.load(None)
        torch.manual_seed(recipe.seed)
        on = torch.device(device)
        self._task = NightTask(recipe, on) if isinstance(recipe, NightRecipe) else WaterTask(recipe, on)
        self._learned, self._optimiser = self._task.learned, self._task.optimiser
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
                    save_weights(self.weights_path, self._weights())
            self._save_state()
            yield Epoch(self.epoch, loss, validation_loss)
        if not self.best_epoch:
            raise EnhanceError(
                "no epoch had a validation score; give pictures of 192 pixels or more, that are not flat"
            )

    def _train_epoch(self) -> float:
        recipe = self.recipe
        # Randomness depends only on the seed and the epoch, so there is no generator state to save.
        random = np.random.default_rng([recipe.seed, self.epoch])
        torch.manual_seed(hash((recipe.seed, self.epoch)))
        steps = math.ceil(len(self._sets[0].training) / (recipe.batch * recipe.accumulate))
        shape = (steps, recipe.accumulate, recipe.batch)
        orders = [np.resize(random.permutation(len(split.training)), shape) for split in self._sets]
        total = 0.0
        self._learned.train()
        for step in range(steps):
            self._optimiser.zero_grad()
            for part in range(recipe.accumulate):
                for split, order in zip(self._sets, orders):
                    examples = [split.training[index] for index in order[step, part]]
                    loss = self._task.training_loss(examples, random) / recipe.accumulate
                    loss.backward()
                    total += loss.item()
            if not math.isfinite(total):
                raise EnhanceError(f"training diverged in epoch {self.epoch + 1}; lower the recipe's learning_rate")
            torch.nn.utils.clip_grad_norm_(self._learned.parameters(), recipe.clip_norm or math.inf)
            self._optimiser.param_groups[0]["lr"] = recipe.rate_at(self.epoch + (step + 1) / steps)
            self._optimiser.step()
        return total / steps

    def _validate(self) -> float:
        if self.recipe.choose_by_eei:
            return self._perceptual_index()
        self._learned.eval()
        with torch.no_grad():
            losses = [[self._task.validation_loss(one).item() for one in split.validation] for split in self._sets]
        return float(sum(np.mean(part) for part in losses))

    def _perceptual_index(self) -> float:
        """Every epoch costs the same to run, so the lowest EEI is the lowest PI that is above zero."""
        with TemporaryDirectory() as folder:
            path = Path(folder, "epoch.safetensors")
            save_weights(path, self._weights())
            as_published = getattr(self.recipe, "full_size", False)
            enhance = Enhancer(path, exact=as_published, strength=1 if as_published else "auto", device="cpu")
        scores = [naturalness(enhance(example.read()[0])) for example in self._sets[0].validation]
        found = [score["pi"] for score in scores if score["pi"] is not None]
        return float(np.mean(found)) if found and np.mean(found) > 0 else math.inf

    def _data_digest(self) -> str:
        """Names and sizes, so that a run follows its data to another disk."""
        files = [example.picture for split in self._sets for part in split for example in part]
        return hashlib.sha256(ascii([(path.name, path.stat().st_size) for path in files]).encode()).hexdigest()

    def _weights(self) -> Weights:
        training = {"recipe": asdict(self.recipe), "epoch": self.epoch, "validation_loss": self.best_loss}
        rule = ThumbnailRule(self.recipe.thumbnail_side)
        return Weights(self.recipe.model, _tensors(self._task.model), rule, training)

    def _save_state(self) -> None:
        tensors = _tensors(self._learned)
        for index, moments in self._optimiser.state_dict()["state"].items():
            tensors.update({f"adam.{index}.{name}": tensor.cpu().numpy() for name, tensor in moments.items()})
        description = {
            "model": self.recipe.model,
            "recipe": asdict(self.recipe),
            "data": self._data_digest(),
            "epoch": self.epoch,
            "best": [self.best_epoch, self.best_loss] if self.best_epoch else None,
        }
        write_tensors(self._state_path, "training state", tensors, description)

    def _resume(self) -> None:
        tensors, description = read_tensors(self._state_path, "training state")
        # A setting that the stored run does not name was at its default.
        stored = {**asdict(type(self.recipe)()), **description["recipe"]}
        changed = [name for name, value in stored.items() if asdict(self.recipe).get(name) != value]
        if description.get("model", "u3lie") != self.recipe.model:
            changed = ["model"]
        if description["data"] != self._data_digest():
            changed.append("data")
        if changed:
            raise InputError(
                f"{self._state_path.parent}: holds a run with different {', '.join(changed)}; "
                "pass --overwrite to start again, or choose another folder with -o"
            )
        self._learned.load_state_dict({name: torch.tensor(tensors.pop(name)) for name in self._learned.state_dict()})
        optimiser = self._optimiser.state_dict()
        for key, tensor in tensors.items():
            _, index, name = key.split(".")
            optimiser["state"].setdefault(int(index), {})[name] = torch.tensor(tensor)
        self._optimiser.load_state_dict(optimiser)
        self.epoch = description["epoch"]
        self.best_epoch, self.best_loss = description["best"] or (0, math.inf)
