"""The settings of a training run, and the TOML file that holds them. docs/training.md explains each."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import tomli

from ..errors import InputError, reason


@dataclass(frozen=True)
class LossWeights:
    # The paper's four.
    luminance: float = 10.0
    spatial: float = 0.0
    colour: float = 0.0
    smoothness: float = 1.0
    # Ours.
    lit_detail: float = 3.0
    order: float = 600.0
    highlights: float = 10.0
    tint: float = 30.0
    gain: float = 10.0
    paired: float = 70.0


@dataclass(frozen=True)
class Recipe:
    seed: int = 2025
    epochs: int = 900
    batch: int = 8
    accumulate: int = 1
    patch: int = 192
    learning_rate: float = 0.01
    warmup_epochs: int = 10
    halve_every: int = 0
    weight_decay: float = 0.0
    clip_norm: float = 1.0
    validate_every: int = 20
    validation_share: float = 0.12
    full_size: bool = False
    thumbnail_side: int = 256
    exposure_jitter: float = 1.4
    automatic_strength: bool = True
    apa: bool = False
    interval_loss: bool = True
    interval_dark: float = 0.1
    interval_bright: float = 0.7
    global_target: float = 0.33
    global_weight: float = 1.0
    lit_contrast: float = 1.08
    least_contrast: float = 0.25
    max_gain: float = 16.0
    loss: LossWeights = field(default_factory=LossWeights)

    def __post_init__(self) -> None:
        minimum = {"patch": 16, "thumbnail_side": 16}
        minimum.update(dict.fromkeys(("epochs", "batch", "accumulate", "validate_every", "exposure_jitter"), 1))
        for name, least in minimum.items():
            if getattr(self, name) < least:
                raise InputError(f"the recipe's {name} is {getattr(self, name)}; make it at least {least}")

    def rate_at(self, epoch: float) -> float:
        """A linear warm-up, then halving at fixed intervals or, without those, a cosine down to zero."""
        warm = min(1.0, epoch / self.warmup_epochs) if self.warmup_epochs else 1.0
        if self.halve_every:
            return self.learning_rate * warm * 0.5 ** ((math.ceil(epoch) - 1) // self.halve_every)
        return self.learning_rate * warm * (1 + math.cos(math.pi * epoch / (self.epochs + 1))) / 2


def _overridden(defaults: Any, table: dict[str, Any], path: Path) -> Any:
    names = [setting.name for setting in fields(defaults)]
    changes = {}
    for name, value in table.items():
        if name not in names:
            raise InputError(f"{path}: unknown setting {name!r}; use one of {', '.join(names)}")
        default = getattr(defaults, name)
        if is_dataclass(default) and isinstance(value, dict):
            changes[name] = _overridden(default, value, path)
        elif (type(default), type(value)) in (
            (bool, bool),
            (int, int),
            (float, float),
            (float, int),
        ) and 0 <= value < math.inf:
            changes[name] = type(default)(value)
        else:
            raise InputError(f"{path}: {name} cannot be {value!r}; write a value like {str(default).lower()}")
    return replace(defaults, **changes)


def load_recipe(path: Path) -> Recipe:
    """The default recipe, with the file's settings over it."""
    try:
        table = tomli.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: not a readable recipe ({reason(error)}); give a TOML file") from error
    if not table:
        raise InputError(f"{path}: the recipe holds no settings; check the file, or leave --recipe out")
    return _overridden(Recipe(), table, path)
