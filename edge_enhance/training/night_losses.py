"""U3LIE's four losses, and the further ones that the bundled weights were trained with.

Pictures are N x 3 x H x W in 0..1, and luminance is the mean of R, G and B.
"""

from __future__ import annotations

from typing import Callable

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, mse_loss

from ..models.u3lie import CURVE_STEPS
from .night_batches import Batch
from .recipe import NightRecipe

EXPOSURE_PATCH = 16
LIT_LEVEL = 90 / 255
NEAR_WHITE = 235 / 255


def _luminance(picture: Tensor) -> Tensor:
    return picture.mean(1, keepdim=True)


def interval_loss(enhanced: Tensor, dark: float, bright: float, target: float, global_weight: float) -> Tensor:
    """Keep each patch's luminance inside dark..bright, and each picture's near `target`."""
    luminance = _luminance(enhanced)
    patches = avg_pool2d(luminance, EXPOSURE_PATCH)
    local = (dark - patches).relu().square().mean() + (patches - bright).relu().square().mean()
    return local + global_weight * (luminance.mean((1, 2, 3)) - target).square().mean()


def exposure_loss(enhanced: Tensor, target: float) -> Tensor:
    """The single-target loss that the interval loss replaces, for the ablation."""
    return interval_loss(enhanced, target, target, target, 0.0)


def spatial_loss(enhanced: Tensor, raw: Tensor) -> Tensor:
    """Keep the luminance step from each 4x4 block to its four neighbours; beyond the border lies zero."""
    change = torch.nn.functional.pad(avg_pool2d(_luminance(enhanced - raw), 4), (1, 1, 1, 1))
    neighbours = (change[..., :-2, 1:-1], change[..., 2:, 1:-1], change[..., 1:-1, :-2], change[..., 1:-1, 2:])
    return (change[..., 1:-1, 1:-1] - torch.stack(neighbours)).square().sum(0).mean()


def colour_loss(enhanced: Tensor) -> Tensor:
    """Grey world: the three channel means should agree."""
    means = enhanced.mean((2, 3))
    return torch.linalg.vector_norm((means - means.roll(1, 1)).square(), dim=1).mean()


def smoothness_loss(curve_map: Tensor) -> Tensor:
    return 2 * (curve_map.diff(dim=2).square().sum(1).mean() + curve_map.diff(dim=3).square().sum(1).mean())


def lit_detail_loss(enhanced: Tensor, raw: Tensor, kept: float) -> Tensor:
    """The share of fine contrast that lit areas lose. Brightening flattens them, and the picture looks milky."""
    before, after = _luminance(raw), _luminance(enhanced)
    lit = (avg_pool2d(before, 7, 1, 3, count_include_pad=False) >= LIT_LEVEL)[..., 2:-2, 2:-2]
    detail_before, detail_after = (plane[..., 2:-2, 2:-2] - avg_pool2d(plane, 5, 1) for plane in (before, after))
    # Contrast counts only in its original direction, so that a halo cannot stand in for it.
    lost = ((kept * detail_before.abs() - detail_after * detail_before.sign()) * lit).sum((1, 2, 3))
    return (lost.relu() / ((detail_before.abs() * lit).sum((1, 2, 3)) + 1)).mean()


def order_loss(enhanced: Tensor, raw: Tensor, least_contrast: float) -> Tensor:
    """What was brighter stays brighter, near and far. Without this, lit ground sinks below its dark surroundings."""
    before, after = (avg_pool2d(_luminance(picture), 4) for picture in (raw, enhanced))
    losses = []
    for axis in (2, 3):
        for distance in (reach for reach in (1, 3, 9, 27) if reach < before.shape[axis]):
            count = before.shape[axis] - distance
            old, new = (plane.narrow(axis, distance, count) - plane.narrow(axis, 0, count) for plane in (before, after))
            # Squared, so that one ring round a lamp outweighs a little flatness everywhere.
            losses.append((least_contrast * old.abs() - new * old.sign()).relu().square().mean())
    return torch.stack(losses).mean()


def highlights_loss(enhanced: Tensor, raw: Tensor) -> Tensor:
    """Nothing new burns out, and lamps do not turn grey."""
    before, after = _luminance(raw), _luminance(enhanced)
    burnt = (after - before.clamp(min=NEAR_WHITE)).relu()
    dimmed = (before - after).relu() * (before >= NEAR_WHITE)
    return (burnt + dimmed).mean()


def tint_loss(curve_map: Tensor) -> Tensor:
    """One curve for the three colours keeps hues, which a pilot reads."""
    return (curve_map - curve_map.mean(1, keepdim=True)).square().mean()


def gain_loss(curve_map: Tensor, max_gain: float) -> Tensor:
    """Past some gain, the darkest codes hold only noise. The gain near black is (1 - a) ** steps."""
    return (1 - max_gain ** (1 / CURVE_STEPS) - curve_map).relu().square().mean()


def total_loss(recipe: NightRecipe, batch: Batch, enhanced: Tensor, curve_map: Tensor) -> Tensor:
    """The recipe's weighted sum. A reference picture, where there is one, replaces the guesses about exposure."""
    raw, reference = batch.raw, batch.reference
    terms: dict[str, Callable[[], Tensor]] = {
        "smoothness": lambda: smoothness_loss(curve_map),
        "tint": lambda: tint_loss(curve_map),
        "gain": lambda: gain_loss(curve_map * batch.strength, recipe.max_gain),
    }
    if reference is not None:
        terms["paired"] = lambda: mse_loss(enhanced, reference)
    else:
        interval = (recipe.interval_dark, recipe.interval_bright, recipe.global_target, recipe.global_weight)
        terms["luminance"] = lambda: (
            interval_loss(enhanced, *interval)
            if recipe.interval_loss
            else exposure_loss(enhanced, recipe.global_target)
        )
        terms["spatial"] = lambda: spatial_loss(enhanced, raw)
        terms["colour"] = lambda: colour_loss(enhanced)
        terms["lit_detail"] = lambda: lit_detail_loss(enhanced, raw, recipe.lit_contrast)
        terms["order"] = lambda: order_loss(enhanced, raw, recipe.least_contrast)
        terms["highlights"] = lambda: highlights_loss(enhanced, raw)
    weights = vars(recipe.loss)
    return sum((weights[name] * term() for name, term in terms.items() if weights[name]), 0 * curve_map.sum())
