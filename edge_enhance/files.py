"""Checking inputs, and writing files so that a failure leaves neither a partial file nor a damaged old one."""

from __future__ import annotations

import os
import uuid
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

from .errors import EnhanceError, InputError, reason

CALIBRATIONS = "calibrations"
PARTIAL_SUFFIX = ".edge-enhance-partial"


def cache_root() -> Path:
    """Where compiled kernels, engines and calibrations are kept. It may not exist, or be read-only."""
    if os.environ.get("EDGE_ENHANCE_CACHE"):
        return Path(os.environ["EDGE_ENHANCE_CACHE"]).absolute()
    import platformdirs

    return Path(platformdirs.user_cache_dir("edge-enhance"))


def has_calibrations() -> bool:
    return any((cache_root() / CALIBRATIONS).glob("*.json"))


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").exists() and any(any(path.glob(kind)) for kind in ("*.mcap*", "*.db3*"))
    return path.suffix in (".mcap", ".db3", ".bag") and path.exists()


def check_input(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder; check the name")
    if not path.is_file():
        raise InputError(f"{path}: not a regular file; give a picture, a video or a folder, or use --camera")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path}: permission denied; make it readable")
    if not path.stat().st_size:
        raise InputError(f"{path}: the file is empty; copy it again from its source")


def check_output(path: Path, *, overwrite: bool, source: Path | None = None) -> None:
    """Refuse, before any work is done, an output that would destroy something or cannot be made."""
    if source is not None and source.exists() and path.exists() and path.samefile(source):
        raise InputError(f"{path}: the output is the input itself; choose another name with -o")
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give a file name with -o")
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: is a device or a pipe; give a file name with -o")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path}: already exists; pass --overwrite or choose another name with -o")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist; create it first")


def check_outputs(paths: Sequence[Path], *, overwrite: bool, source: Path | None = None) -> None:
    for index, path in enumerate(paths):
        check_output(path, overwrite=overwrite, source=source)
        if path.resolve() in (other.resolve() for other in paths[:index]):
            raise InputError(f"{path}: is named as an output twice; give each output its own name")


def write_failure(path: Path, error: BaseException) -> EnhanceError:
    return EnhanceError(f"{path}: cannot be written ({reason(error)}); check the folder's permissions and free space")


@contextmanager
def atomic_output(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """A hidden name to write to, which becomes `path` only if the block succeeds, or renames it itself."""
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        partial.touch(exist_ok=False)
        try:
            yield partial
            if partial.exists():
                check_output(path, overwrite=overwrite)  # A long job gives others time to take the name.
                partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise write_failure(path, error) from error
