"""The settings of a training run, and the TOML file that holds them. docs/training.md explains each."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Union

from ..errors import InputError
from ..settings_files import read_settings

_LIMITS = {
    **dict.fromkeys(("patch", "thumbnail_side"), (16, math.inf)),
    **dict.fromkeys(("epochs", "batch", "accumulate", "members", "validate_every", "exposure_jitter"), (1, math.inf)),
    **dict.fromkeys(("added_haze", "smaller_share", "varied_share", "open_water_share"), (0, 1)),
    "least_crop": (0.1, 1),
}


@dataclass(frozen=True)
class NightLosses:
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
class Schedule:
    """What every model's recipe has."""

    model: ClassVar[str]
    seed: int = 2025
    epochs: int = 900
    batch: int = 8
    accumulate: int = 1
    learning_rate: float = 0.01
    warmup_epochs: int = 10
    halve_every: int = 0
    weight_decay: float = 0.0
    clip_norm: float = 1.0
    validate_every: int = 20
    validation_share: float = 0.12
    thumbnail_side: int = 256
    choose_by_eei: bool = False

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            least, most = _LIMITS.get(name, (0, 0))
            if name in _LIMITS and not least <= value <= most:
                bound = f"at least {least}" if value < least else f"at most {most}"
                raise InputError(f"the recipe's {name} is {value}; make it {bound}")

    def rate_at(self, epoch: float) -> float:
        """A linear warm-up, then halving at fixed intervals or, without those, a cosine down to zero."""
        warm = min(1.0, epoch / self.warmup_epochs) if self.warmup_epochs else 1.0
        if self.halve_every:
            return self.learning_rate * warm * 0.5 ** ((math.ceil(epoch) - 1) // self.halve_every)
        return self.learning_rate * warm * (1 + math.cos(math.pi * epoch / (self.epochs + 1))) / 2


@dataclass(frozen=True)
class NightRecipe(Schedule):
    model = "u3lie"
    patch: int = 192
    full_size: bool = False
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
    loss: NightLosses = field(default_factory=NightLosses)


@dataclass(frozen=True)
class WaterLosses:
    pixel: float = 1.0
    structure: float = 0.1
    paper: float = 0.1


@dataclass(frozen=True)
class WaterRecipe(Schedule):
    weight_decay: float = 0.05
    clip_norm: float = 0.5
    validation_share: float = 0.04
    thumbnail_side: int = 64
    orthogonal_rate: float = 3.0
    smaller_share: float = 0.4
    least_crop: float = 0.9
    varied_share: float = 0.35
    colour_jitter: float = 0.4
    added_haze: float = 0.6
    open_water_share: float = 0.03
    perceptual: str = "none"
    bfloat16: bool = False
    loss: WaterLosses = field(default_factory=WaterLosses)


@dataclass(frozen=True)
class RecadRecipe(WaterRecipe):
    model = "recad"
    epochs: int = 50
    learning_rate: float = 0.002
    warmup_epochs: int = 2
    validate_every: int = 2
    smaller_share: float = 0.8
    eca: bool = True
    dark_areas: bool = True
    refinement: bool = True
    denoising: bool = True
    standardised: bool = True


@dataclass(frozen=True)
class LiteRecipe(WaterRecipe):
    model = "recad-lite"
    epochs: int = 170
    batch: int = 16
    warmup_epochs: int = 5
    learning_rate: float = 0.003
    validate_every: int = 10
    smaller_share: float = 0.3
    least_crop: float = 0.95
    members: int = 3
    loss: WaterLosses = WaterLosses(paper=0.0)


Recipe = Union[NightRecipe, RecadRecipe, LiteRecipe]
DEFAULTS: dict[str, Recipe] = {"u3lie": NightRecipe(), "recad": RecadRecipe(), "recad-lite": LiteRecipe()}


def load_recipe(path: Path, model: str) -> Recipe:
    return read_settings(path, DEFAULTS[model], "recipe")
