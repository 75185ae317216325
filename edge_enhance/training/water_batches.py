"""Seeded batches of underwater pairs, with their water varied so that a model meets more seas than the data has."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from ..media.data_sets import Example
from .data import remembered
from .recipe import WaterRecipe

_PIXELS_PER_CELL = 4
# Rows and columns, in eighths of the thumbnail's longest side. With few, PyTorch's compiled layers stay cached.
_SHAPES = ((8, 8), (4.5, 8), (6, 6), (6, 4), (4, 4))
_LARGEST_STRETCH = 1.4


class Batch(NamedTuple):
    thumbnail: Tensor
    picture: Tensor
    """At the thumbnail's size. With `picked`, one true pixel of each cell, which shows what happens to fine detail."""
    reference: Tensor


class Loader:
    def __init__(self, recipe: WaterRecipe, device: torch.device, *, picked: bool) -> None:
        self._recipe, self._device, self._picked = recipe, device, picked
        self._pair = remembered(self._prepare)

    def whole(self, example: Example) -> Batch:
        side = self._recipe.thumbnail_side
        return self._batch(np.array([self._shrunk(self._pair(example), side, side)]) / np.float32(255))

    def crops(self, examples: Sequence[Example], random: np.random.Generator) -> Batch:
        recipe = self._recipe
        shape = _SHAPES[random.integers(1, len(_SHAPES)) if random.random() < recipe.smaller_share else 0]
        rows, columns = (round(eighths * recipe.thumbnail_side / 8) for eighths in shape)
        crops = []
        for example in examples:
            pair = self._pair(example)
            size = np.array(pair.shape[1:3])
            tall, wide = kept = np.ceil(size * random.uniform(recipe.least_crop, 1, 2)).astype(int)
            top, left = random.integers(size - kept + 1)
            layers = self._shrunk(pair[:, top : top + tall, left : left + wide], rows, columns) / np.float32(255)
            kind = random.random()
            if kind < recipe.open_water_share:
                layers = _open_water(layers, random)
            elif kind < recipe.open_water_share + recipe.varied_share:
                layers = self._vary(layers, random)
            crops.append(layers[..., ::-1] if random.integers(2) else layers)
        return self._batch(np.array(crops, np.float32))

    def _batch(self, crops: np.ndarray) -> Batch:
        return Batch(*(layer.contiguous() for layer in torch.from_numpy(crops).to(self._device).unbind(1)))

    def _prepare(self, example: Example) -> np.ndarray:
        layers = example.read()
        height, width = (min(size, _PIXELS_PER_CELL * self._recipe.thumbnail_side) for size in layers[0].shape[:2])
        return np.array([cv2.resize(layer, (width, height), interpolation=cv2.INTER_AREA) for layer in layers])

    def _shrunk(self, pair: np.ndarray, rows: int, columns: int) -> np.ndarray:
        """A batch's three layers, each 3 x rows x columns."""
        large = [cv2.resize(layer, (columns * _PIXELS_PER_CELL, rows * _PIXELS_PER_CELL)) for layer in pair]
        methods = (cv2.INTER_AREA, *[cv2.INTER_NEAREST_EXACT if self._picked else cv2.INTER_AREA] * 2)
        layers = [cv2.resize(large[at], (columns, rows), interpolation=how) for at, how in zip((0, 0, 1), methods)]
        return np.ascontiguousarray(np.transpose(layers, (0, 3, 1, 2)))

    def _vary(self, layers: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """More haze and another cast. The reference, which is often a little flat, gets the full range."""
        veil = (layers[0].mean((1, 2)) + random.uniform(0.2, 0.8)) / 2 + random.uniform(-0.15, 0.15, 3)
        layers[:2] += random.uniform(0, self._recipe.added_haze) * (veil.astype("f4")[:, None, None] - layers[:2])
        layers[:2] *= np.exp((random.random((3, 1, 1)) + random.random() - 1) * self._recipe.colour_jitter)
        black, white = np.percentile(layers[2], (0.5, 99.5))
        stretch = 1 / max(white - black, 1 / _LARGEST_STRETCH)
        layers[2] = (layers[2] - black) * stretch + (1 - (white - black) * stretch) * black / (1.001 - white + black)
        return layers.clip(0, 1)


def _open_water(layers: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Nothing but a gradient, which should stay as it is. The data sets hold only pictures of something."""
    colour = layers[0].mean((1, 2)) * (random.random() ** 2, *random.uniform(0.6, 1.4, 2)) * random.uniform(0.05, 1.5)
    down, across = np.meshgrid(*(np.linspace(-1, 1, size) for size in layers.shape[2:]), indexing="ij")
    ramp = down * random.uniform(-0.7, 0.7) + across * random.uniform(-0.5, 0.5)
    water = colour[:, None, None] * (1 + ramp * random.uniform(0.3, 1, (3, 1, 1)))
    noise = random.normal(0, random.uniform(0, 1.5 / 255), water.shape)
    return np.array([water + noise / _PIXELS_PER_CELL, water + noise, water]).clip(0, 1)
