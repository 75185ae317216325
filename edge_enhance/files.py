"""Writing files so that a failure leaves neither a partial file nor a damaged old one."""

from __future__ import annotations

import os
import uuid
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from .errors import EnhanceError, InputError, reason


def check_output(path: Path, *, overwrite: bool, source: Path | None = None) -> None:
    """Refuse, before any work is done, an output that would destroy something or cannot be made."""
    if source is not None and path.exists() and path.samefile(source):
        raise InputError(f"{path}: the output is the input itself; choose another name with -o")
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give a file name with -o")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path}: already exists; pass --overwrite or choose another name with -o")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist; create it first")


def write_failure(path: Path, error: BaseException) -> EnhanceError:
    return EnhanceError(f"{path}: cannot be written ({reason(error)}); check the folder's permissions and free space")


@contextmanager
def atomic_output(path: Path) -> Iterator[Path]:
    """A hidden name to write to, which becomes `path` only if the block succeeds."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.touch(exist_ok=False)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise write_failure(path, error) from error
