"""Training pictures: finding them, holding some out for validation, and cutting seeded batches."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple, Sequence

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from ..frame import Frame
from ..kernels.scene import automatic_strength
from ..kernels.surface import Surface
from ..kernels.thumbnail import make_thumbnail
from ..media.stills import find_stills, read_rgb
from ..weights import ThumbnailRule
from .apa import pre_enhance
from .recipe import Recipe

# Thumbnail training keeps this many pixels across each cell. They are picked, not averaged, so that lamps and noise
# keep their true values, and a 4K frame costs a sixteenth as much.
PIXELS_PER_CELL = 4
SMALLEST_SIDE = 16
CACHE_BYTES = 2**31
_PAIR_FOLDERS = (("input", "reference"), ("input", "GT"), ("low", "high"))


class Example(NamedTuple):
    picture: Path
    reference: Path | None = None


class Split(NamedTuple):
    training: list[Example]
    validation: list[Example]


class Batch(NamedTuple):
    raw: Tensor
    shown: Tensor
    """What goes through the network and the curve: the APA picture, or the raw one."""
    reference: Tensor | None
    strength: Tensor


def _pictures_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; give a folder of pictures")
    found = find_stills(folder)
    if not found:
        raise InputError(f"{folder}: holds no pictures; give a folder of JPEG, PNG, TIFF or WebP files")
    return found


def _training_part(root: Path) -> Path:
    """Where a data set has its own split, look only at `train`, so that test pictures are never read."""
    for folder in (root / "lowlight", root):
        if (folder / "train").is_dir():
            return folder / "train"
    return root


def _held_out(examples: list[Example], folder: Path, recipe: Recipe) -> Split:
    if len(examples) < 2:
        raise InputError(f"{folder}: holds one picture; give at least two, since one is kept for validation")
    count = min(max(1, round(len(examples) * recipe.validation_share)), len(examples) - 1)
    shuffled = [examples[index] for index in np.random.default_rng(recipe.seed).permutation(len(examples))]
    return Split(shuffled[count:], shuffled[:count])


def find_unpaired(root: Path, recipe: Recipe) -> Split:
    """Dark pictures in a plain folder, or in the U3D layout `lowlight/{train,val,test}`."""
    folder = _training_part(root)
    examples = [Example(path) for path in _pictures_in(folder)]
    if folder != root and folder.with_name("val").is_dir():
        return Split(examples, [Example(path) for path in _pictures_in(folder.with_name("val"))])
    return _held_out(examples, folder, recipe)


def find_pairs(root: Path, recipe: Recipe) -> Split:
    """Dark pictures and their well-exposed partners, under the same names in two folders."""
    folder = _training_part(root)
    names = next((pair for pair in _PAIR_FOLDERS if all((folder / name).is_dir() for name in pair)), None)
    if names is None:
        choices = ", ".join(" and ".join(pair) for pair in _PAIR_FOLDERS)
        raise InputError(f"{folder}: holds no paired folders; name them {choices}")
    dark, lit = (
        {path.relative_to(folder / name).with_suffix(""): path for path in _pictures_in(folder / name)}
        for name in names
    )
    alone = sorted(dark.keys() ^ lit.keys())
    if alone:
        raise InputError(f"{({**dark, **lit})[alone[0]]}: has no partner of the same name; add one or remove it")
    return _held_out([Example(path, lit[name]) for name, path in dark.items()], folder, recipe)


def _exposed(picture: Any, gain: Any) -> Any:
    """Exposure scales the shadows and leaves white where it is, as a camera's tone curve does."""
    return gain * picture / (1 + (gain - 1) * picture)


class Loader:
    """Turns examples into batches, keeping prepared pictures in memory as far as `CACHE_BYTES` goes."""

    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        self.cell = 1 if recipe.full_size else PIXELS_PER_CELL
        self._recipe = recipe
        self._device = device
        self._cache: dict[Example, np.ndarray] = {}
        self._room = CACHE_BYTES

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
        return automatic_strength(_exposed(thumbnail, np.float32(gain)))

    def _layers(self, example: Example) -> np.ndarray:
        """The raw picture, the shown one and any reference, stacked."""
        if example in self._cache:
            return self._cache[example]
        raw = read_rgb(example.picture)
        layers = [raw, pre_enhance(raw) if self._recipe.apa else raw]
        if example.reference is not None:
            layers.append(read_rgb(example.reference))
            if layers[2].shape != raw.shape:
                raise InputError(f"{example.reference}: differs in size from {example.picture}; resize one of them")
        height, width = raw.shape[:2]
        step = (
            1.0
            if self._recipe.full_size
            else ThumbnailRule(self._recipe.thumbnail_side).cell(width, height) / self.cell
        )
        rows, columns = (np.arange(0, size, step).astype(int) for size in (height, width))
        if min(height, width, len(rows), len(columns)) < SMALLEST_SIDE:
            raise InputError(f"{example.picture}: {width}x{height} is too small or narrow to train on; remove it")
        prepared = np.ascontiguousarray([layer[rows][:, columns] for layer in layers])
        if prepared.nbytes <= self._room:
            self._room -= prepared.nbytes
            self._cache[example] = prepared
        return prepared
