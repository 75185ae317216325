"""Finding a data set's pictures, and their partners, under the names that public sets use."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from .stills import find_stills, read_rgb

PAIR_FOLDERS = (("input", "reference"), ("input", "GT"), ("low", "high"), ("raw-890", "reference-890"))
_MOST_NAMED = 10


class Example(NamedTuple):
    picture: Path
    reference: Path | None = None

    def read(self) -> list[np.ndarray]:
        """The picture, and then any reference."""
        layers = [read_rgb(path) for path in self if path is not None]
        if layers[-1].shape != layers[0].shape:
            raise InputError(f"{self.reference}: differs in size from {self.picture}; resize one of them")
        return layers


def split_part(root: Path, part: str) -> Path:
    """Where a data set has its own split, only that part of it, so that training never reads test pictures."""
    return next((folder / part for folder in (root / "lowlight", root) if (folder / part).is_dir()), root)


def unpaired(folder: Path) -> list[Example]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; give a folder of pictures")
    found = find_stills(folder)
    if not found:
        raise InputError(f"{folder}: holds no pictures; give a folder of JPEG, PNG, TIFF or WebP files")
    return [Example(path) for path in found]


def paired(folder: Path) -> list[Example] | None:
    """Pictures and their corrected partners, under the same names in two folders. None if there are no such folders."""
    names = next((pair for pair in PAIR_FOLDERS if all((folder / name).is_dir() for name in pair)), None)
    if names is None:
        return None
    raw, corrected = (
        {path.relative_to(folder / name).with_suffix(""): path for path, _ in unpaired(folder / name)} for name in names
    )
    alone = [str(raw.get(name) or corrected[name]) for name in sorted(raw.keys() ^ corrected.keys())]
    if alone:
        others = f", nor have {len(alone) - 1} more: {', '.join(alone[1:_MOST_NAMED])}" if alone[1:] else ""
        raise InputError(f"{alone[0]}: has no partner of the same name{others}; add one or remove it")
    return [Example(path, corrected[name]) for name, path in raw.items()]
