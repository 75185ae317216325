"""Training pictures: holding some out for validation, and keeping them in memory."""

from __future__ import annotations

from pathlib import Path
from typing import Callable, NamedTuple

import numpy as np

from ..errors import InputError
from ..media.data_sets import PAIR_FOLDERS, Example, paired, split_part, unpaired
from .recipe import Schedule

CACHE_BYTES = 2**31


class Split(NamedTuple):
    training: list[Example]
    validation: list[Example]


def _held_out(examples: list[Example], folder: Path, recipe: Schedule) -> Split:
    if len(examples) < 2:
        raise InputError(f"{folder}: holds one picture; give at least two, since one is kept for validation")
    count = min(max(1, round(len(examples) * recipe.validation_share)), len(examples) - 1)
    shuffled = [examples[index] for index in np.random.default_rng(recipe.seed).permutation(len(examples))]
    return Split(shuffled[count:], shuffled[:count])


def find_unpaired(root: Path, recipe: Schedule) -> Split:
    """Dark pictures in a plain folder, or in the U3D layout `lowlight/{train,val,test}`."""
    folder = split_part(root, "train")
    if folder != root and folder.with_name("val").is_dir():
        return Split(unpaired(folder), unpaired(folder.with_name("val")))
    return _held_out(unpaired(folder), folder, recipe)


def find_pairs(root: Path, recipe: Schedule) -> Split:
    folder = split_part(root, "train")
    examples = paired(folder)
    if examples is None:
        choices = ", ".join(" and ".join(pair) for pair in PAIR_FOLDERS)
        raise InputError(f"{folder}: holds no paired folders; name them {choices}")
    return _held_out(examples, folder, recipe)


def remembered(prepare: Callable[[Example], np.ndarray]) -> Callable[[Example], np.ndarray]:
    """`prepare`, keeping its results in memory as far as `CACHE_BYTES` goes."""
    kept: dict[Example, np.ndarray] = {}
    room = CACHE_BYTES

    def fetch(example: Example) -> np.ndarray:
        nonlocal room
        if example in kept:
            return kept[example]
        prepared = prepare(example)
        if prepared.nbytes <= room:
            room -= prepared.nbytes
            kept[example] = prepared
        return prepared

    return fetch
