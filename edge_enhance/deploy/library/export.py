"""`export --format c`: a folder with the library, its header, the model, and files for pkg-config and CMake."""

from __future__ import annotations

import platform
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Callable

import llvmlite.binding as llvm
import numpy as np

from ... import __version__
from ...enhancer import Enhancer
from ...errors import EnhanceError, InputError
from ...files import atomic_output, check_outputs
from ...kernels.lite import member_count
from ...media.demo import Demo
from ...weights import CHECKPOINT_SUFFIXES
from ..export import read_model
from .binding import LibraryStream
from .job import ARCHITECTURES, LONGEST_THUMBNAIL, MOST_MEMBERS, model_file
from .linking import FILES, LIBRARY, TARGETS, link

MODEL = "edge_enhance.model"
_COPIED = ("edge_enhance.h", "edge_enhance.pc", "edge_enhance-config.cmake")


def export_library(model: str, folder: Path, target: str | None, overwrite: bool, tell: Callable[[str], None]) -> None:
    target = target or platform.machine()
    if target not in TARGETS or platform.system() != "Linux":
        raise InputError(f"the C library is built on Linux, for {' or '.join(TARGETS)}; give one as --target")
    weights = None if Path(model).suffix in CHECKPOINT_SUFFIXES else read_model(model)
    if weights is None or weights.architecture not in ARCHITECTURES:
        raise InputError(f"{model}: the C library runs {' and '.join(ARCHITECTURES)}; give one, or its .safetensors")
    if weights.thumbnail.longest_side > LONGEST_THUMBNAIL or member_count(weights.tensors) > MOST_MEMBERS:
        raise InputError(f"{model}: its thumbnail or its ensemble is too large for the C library; train a smaller one")
    if not hasattr(llvm, "create_pass_builder"):
        raise EnhanceError(
            f"this Numba is too old for a C library; export with Python 3.10 or later, --target {target}"
        )
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; give -o a folder")
    folder.mkdir(exist_ok=True)
    check_outputs([folder / name for name in (LIBRARY, MODEL, *_COPIED)], overwrite=overwrite)
    with TemporaryDirectory() as work, ExitStack() as stack:
        library = link(target, Path(work), tell)
        library.with_name(MODEL).write_bytes(model_file(weights))
        if target == platform.machine():
            tell(f"Its frames are within {_difference(library, model)} of 255 codes of Python's.")
        else:
            tell(f"It is for {target}, so it was not run here.")
        contents = {name: library.with_name(name).read_bytes() for name in (LIBRARY, MODEL)}
        contents.update(
            {name: (FILES / name).read_bytes().replace(b"@VERSION@", __version__.encode()) for name in _COPIED}
        )
        for name, content in contents.items():
            stack.enter_context(atomic_output(folder / name, overwrite=overwrite)).write_bytes(content)


def _difference(library: Path, model: str) -> int:
    enhancer, largest = Enhancer(model, device="cpu"), 0
    ours, theirs = LibraryStream(library), enhancer.stream()
    for frame in Demo((642, 362), count=10, underwater=enhancer.scene == "water").frames():
        for found, expected in zip(ours(frame).planes, theirs(frame).planes):
            largest = max(largest, int(abs(found.astype(np.int16) - expected).max()))
    if largest > 1:
        raise EnhanceError(f"{model}: the library differs from Python by {largest} codes; try another release of Numba")
    return largest
