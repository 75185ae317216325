"""The Edge Efficiency Index: PI times cost, where MobileNetV2 on the same device costs 1. Lower is better."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple, Sequence

from ..errors import InputError

DEFAULT_WEIGHTS = (8.0, 1.0, 1.0)


@dataclass(frozen=True)
class Cost:
    """Of one frame."""

    runtime: str
    seconds: float
    pixels: int
    memory: float
    """In bytes: the growth of resident memory on a CPU, and of device memory on a GPU."""
    operations: float | None = None
    parameters: int | None = None
    tiles: int = 1
    """More than one if the whole frame did not fit in memory."""


class Factors(NamedTuple):
    time: float
    complexity: float | None
    resource: float


def factors(model: Cost, baseline: Cost) -> Factors:
    """As in the paper, a network that needed tiles has no complexity factor; nor has one that cannot be counted."""
    time, complexity = model.seconds / baseline.seconds * baseline.pixels / model.pixels, None
    counted = model.operations is not None and model.parameters is not None and model.tiles == baseline.tiles == 1
    if counted and baseline.operations and baseline.parameters:
        complexity = ((model.operations or 0) / baseline.operations + (model.parameters or 0) / baseline.parameters) / 2
    return Factors(time, complexity, model.memory / baseline.memory)


def efficiency(parts: Factors, weights: Sequence[float] = DEFAULT_WEIGHTS) -> float:
    """Only the weights' proportions count. Without a complexity factor its weight goes to time: 8:1:1 becomes 9:0:1."""
    if len(weights) != 3 or min(weights) < 0 or not 0 < sum(weights) < math.inf:
        raise InputError(f"the weights cannot be {weights!r}; give three that are not negative, such as (8, 1, 1)")
    complexity = parts.time if parts.complexity is None else parts.complexity
    return (weights[0] * parts.time + weights[1] * complexity + weights[2] * parts.resource) / sum(weights)


def eei(pi: float | None, parts: Factors, weights: Sequence[float] = DEFAULT_WEIGHTS) -> float | None:
    """None unless PI is above zero: below it, a slower model would look better."""
    return pi * efficiency(parts, weights) if pi is not None and pi > 0 else None


def figures(model: Cost, baseline: Cost, pi: float | None, weights: Sequence[float]) -> dict[str, float | None]:
    parts = factors(model, baseline)
    return {
        **dict(zip(("tf", "cf", "rf"), parts)),
        "efficiency": efficiency(parts, weights),
        "eei": eei(pi, parts, weights),
    }
