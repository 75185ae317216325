"""Seeded batches of night pictures."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..frame import Frame
from ..kernels.night import night_strength
from ..kernels.surface import Surface
from ..kernels.thumbnail import make_thumbnail
from ..media.data_sets import Example
from ..weights import ThumbnailRule
from .apa import pre_enhance
from .data import remembered
from .recipe import NightRecipe

# Thumbnail training keeps this many pixels across each cell. They are picked, not averaged, so that lamps and noise
# keep their true values, and a 4K frame costs a sixteenth as much.
PIXELS_PER_CELL = 4
SMALLEST_SIDE = 16


class Batch(NamedTuple):
    raw: Tensor
    shown: Tensor
    """What goes through the network and the curve: the APA picture, or the raw one."""
    reference: Tensor | None
    strength: Tensor


def _exposed(picture: Any, gain: Any) -> Any:
    """Exposure scales the shadows and leaves white where it is, as a camera's tone curve does."""
    return gain * picture / (1 + (gain - 1) * picture)


class Loader:
    def __init__(self, recipe: NightRecipe, device: torch.device) -> None:
        self.cell = 1 if recipe.full_size else PIXELS_PER_CELL
        self._recipe = recipe
        self._device = device
        self._layers = remembered(self._prepare)

    def whole(self, example: Example) -> Batch:
        layers = self._layers(example)
        return self._batch([layers], [layers], np.ones(1))

    def crops(self, examples: Sequence[Example], random: np.random.Generator) -> Batch:
        pictures = [self._layers(example) for example in examples]
        side = min(self._recipe.patch, *(min(layers.shape[1:3]) for layers in pictures))
        crops = []
        for layers in pictures:
            top, left = (random.integers(size - side + 1) for size in layers.shape[1:3])
            crop = np.rot90(layers[:, top : top + side, left : left + side], int(random.integers(4)), axes=(1, 2))
            crops.append(crop[:, :, ::-1] if random.integers(2) else crop)
        return self._batch(pictures, crops, self._recipe.exposure_jitter ** random.uniform(-1, 1, len(crops)))

    def _batch(self, pictures: list[np.ndarray], crops: list[np.ndarray], exposures: np.ndarray) -> Batch:
        layers = torch.from_numpy(np.stack(crops)).to(self._device).permute(1, 0, 4, 2, 3).contiguous() / 255
        strengths = [self._strength(picture[0], gain) for picture, gain in zip(pictures, exposures)]
        gain, strength = (layers.new_tensor(values).view(-1, 1, 1, 1) for values in (exposures, strengths))
        reference = layers[2] if len(layers) > 2 else None
        return Batch(_exposed(layers[0], gain), _exposed(layers[1], gain), reference, strength)

    def _strength(self, raw: np.ndarray, gain: float) -> float:
        """What `--strength auto` gives the whole picture, so that the weights learn the look that users get."""
        if not self._recipe.automatic_strength:
            return 1.0
        height, width = raw.shape[:2]
        cell = ThumbnailRule(self._recipe.thumbnail_side).cell(width, height) if self.cell == 1 else self.cell
        thumbnail = make_thumbnail(Surface.of_frame(Frame.from_array(raw)), cell, threads=1)
        return night_strength(_exposed(thumbnail, np.float32(gain)))

    def _prepare(self, example: Example) -> np.ndarray:
        """The raw picture, the shown one and any reference, stacked."""
        raw, *references = example.read()
        layers = [raw, pre_enhance(raw) if self._recipe.apa else raw, *references]
        height, width = raw.shape[:2]
        step = (
            1.0
            if self._recipe.full_size
            else ThumbnailRule(self._recipe.thumbnail_side).cell(width, height) / self.cell
        )
        rows, columns = (np.arange(0, size, step).astype(int) for size in (height, width))
        if min(height, width, len(rows), len(columns)) < SMALLEST_SIDE:
            raise InputError(f"{example.picture}: {width}x{height} is too small or narrow to train on; remove it")
        return np.ascontiguousarray([layer[rows][:, columns] for layer in layers])
