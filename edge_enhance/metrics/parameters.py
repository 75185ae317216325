"""NIQE's and BRISQUE's trained parameters: their authors' three files, known by their hashes and never bundled."""

from __future__ import annotations

import hashlib
import io
import zlib
from functools import lru_cache
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import urlopen

import numpy as np

from ..errors import EnhanceError, InputError, reason
from ..files import atomic_output, cache_root

REMEDY = "run edge-enhance calibrate, with --parameters FOLDER where there is no network"
_NIQE = "https://raw.githubusercontent.com/utlive/niqe/d80aead297ff48b0254c39806f3a277b3ecbfc8d"
_BRISQUE = "https://raw.githubusercontent.com/utlive/BRISQUE/2e2a5ac04cd4b73ac0f5867de5b974581fa2d4d2/MATLAB"
FILES = {
    "modelparameters.mat": (_NIQE, "fa2aa4d12dd9595c3fb6bf8b4e1a15c79d5d1469238d0901c88dead195be578d"),
    "allmodel": (_BRISQUE, "8b04d6045f1b27261610c8ab1730fdcc14ec80bfab0f1ab5f703bbc2927314de"),
    "allrange": (_BRISQUE, "e47d753d96b631e1aa2dbac8c4e51ade767f2def8ce678c7130b6b3f90ee915f"),
}
_MOST_BYTES = 2**21
_TIMEOUT_SECONDS = 10
_FEATURES = 36


class Parameters(NamedTuple):
    pristine_mean: np.ndarray
    pristine_covariance: np.ndarray
    ranges: np.ndarray
    """Each BRISQUE feature's least and greatest."""
    vectors: np.ndarray
    coefficients: np.ndarray
    gamma: float
    rho: float


def cached_folder() -> Path:
    return cache_root() / "parameters"


def are_cached() -> bool:
    try:
        _read_folder(cached_folder())
    except EnhanceError:
        return False
    return True


def install(source: str | None) -> None:
    """Into the cache: from a folder, from the address of one, or from the authors."""
    is_folder = source is not None and not source.startswith(("http://", "https://"))
    contents = _read_folder(Path(source or "")) if is_folder else {name: _fetch(source, name) for name in FILES}
    cached_folder().mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        with atomic_output(cached_folder() / name) as partial:
            partial.write_bytes(content)


def load(folder: str | Path | None) -> Parameters:
    return _load(Path(folder or cached_folder()).absolute())


@lru_cache(maxsize=4)
def _load(folder: Path) -> Parameters:
    if folder == cached_folder() and not are_cached():
        raise EnhanceError(f"NIQE and BRISQUE need their authors' parameters; {REMEDY}")
    contents = _read_folder(folder)
    header, rows = (part.splitlines() for part in contents["allmodel"].decode().replace("\r", "").split("\nSV\n"))
    settings, table = dict(line.split() for line in header), np.zeros((len(rows), 1 + _FEATURES))
    for values, row in zip(table, rows):
        for entry in f"0:{row}".split():
            index, value = entry.split(":")
            values[int(index)] = float(value)
    ranges = np.loadtxt(io.BytesIO(contents["allrange"]), skiprows=2)[:, 1:].T
    niqe = _pristine(contents["modelparameters.mat"])
    return Parameters(*niqe, ranges, table[:, 1:], table[:, 0], float(settings["gamma"]), float(settings["rho"]))


def _pristine(content: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The hash pins the file to two compressed blocks that each end in their doubles.

    SciPy would read it, but Numba imports SciPy wherever it is installed, which adds a quarter second to every start.
    """
    header, tag, unpacker = 128, 8, zlib.decompressobj()
    mean, covariance = unpacker.decompress(content[header + tag :]), zlib.decompress(unpacker.unused_data[tag:])
    square = np.frombuffer(covariance[-8 * _FEATURES**2 :], "<f8").reshape(_FEATURES, _FEATURES)
    return np.frombuffer(mean[-8 * _FEATURES :], "<f8"), square


def _verified(content: bytes, name: str, origin: object) -> bytes:
    """Git on Windows, and some editors, change a text file's line ends."""
    plain = content.replace(b"\r\n", b"\n")
    for form in (content, plain, plain.replace(b"\n", b"\r\n")):
        if hashlib.sha256(form).hexdigest() == FILES[name][1]:
            return form
    raise InputError(f"{origin}: is not the authors' {name}; get the raw file from {FILES[name][0]}/{name}")


def _read_folder(folder: Path) -> dict[str, bytes]:
    contents = {}
    for name, (home, _) in FILES.items():
        # A browser saves the two files that have no suffix with one.
        path = next((one for one in (folder / name, folder / f"{name}.txt") if one.is_file()), None)
        if path is None:
            raise InputError(f"{folder}: lacks {name}; get it from {home}/{name}")
        with path.open("rb") as file:
            contents[name] = _verified(file.read(_MOST_BYTES), name, path)
    return contents


def _fetch(base: str | None, name: str) -> bytes:
    address = f"{(base or FILES[name][0]).rstrip('/')}/{name}"
    if "@" in address:
        raise InputError("--parameters: an address cannot hold a password; download the files, and give their folder")
    try:
        with urlopen(address, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read(_MOST_BYTES)
    except (OSError, ValueError, HTTPException) as error:
        raise EnhanceError(
            f"{urlsplit(address).netloc}: {name} cannot be fetched ({reason(error)}); "
            "give --parameters FOLDER, with the three files that docs/metrics.md lists"
        ) from error
    return _verified(content, name, address)
