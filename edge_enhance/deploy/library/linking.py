"""Linking the shell and each processor's kernels into libedge_enhance.so."""

from __future__ import annotations

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable, Sequence

from ...errors import EnhanceError
from ...files import atomic_output
from ...kernels.compiler import cache_folder
from ...kernels.threads import usable_cores
from ...weights import contract
from . import objects
from .job import job_header

LIBRARY = "libedge_enhance.so"
FILES = Path(__file__).with_name("files")
TARGETS = {"x86_64": ("avx512", "avx2", "baseline"), "aarch64": ("neon",)}
# A new glibc has these under version numbers that JetPack 5's lacks. So Arm links against stand-ins for the libraries
# that held them in the first glibc for Arm, and every later one still answers to that.
_OLD_HOMES = {
    "libpthread.so.0": "pthread_create pthread_join pthread_sigmask pthread_mutex_lock pthread_mutex_unlock "
    "pthread_cond_wait pthread_cond_signal pthread_cond_broadcast",
    "libdl.so.2": "dladdr",
    "libm.so.6": "exp expf log logf",
}


def find_compiler(target: str) -> list[str]:
    is_native = target == platform.machine()
    words = shlex.split(os.environ.get("CC") or ("cc" if is_native else f"{target}-linux-gnu-gcc"))
    if shutil.which(words[0]) and _run([*words, "-dumpmachine"]).startswith(target):
        return words
    packages = "gcc" if is_native else f"gcc-{target.replace('_', '-')}-linux-gnu, with what it recommends"
    raise EnhanceError(f"{words[0]}: is missing, or does not build for {target}; install {packages}, or set CC")


def link(target: str, work: Path, tell: Callable[[str], None]) -> Path:
    """`work` is an empty folder, and the library is left in it."""
    compiler = [*find_compiler(target), "-shared", "-fPIC"]
    (work / "job.h").write_text(
        f"#define PROCESSORS(each) {' '.join(f'each({name})' for name in TARGETS[target])}\n{job_header()}"
    )
    libraries: list[object] = ["-pthread", "-ldl", "-lm"]
    if target == "aarch64":
        libraries = [_stand_in(compiler, work / name, symbols.split()) for name, symbols in _OLD_HOMES.items()]
    options = ["-std=gnu11", "-O2", "-s", "-fvisibility=hidden", f"-Wl,-z,defs,-z,noexecstack,-soname,{LIBRARY}"]
    kernels = _kernels(TARGETS[target], work, tell)
    _run([*compiler, *options, "-I", work, FILES / "shell.c", *kernels, *libraries, "-o", work / LIBRARY])
    return work / LIBRARY


def _stand_in(compiler: list[str], path: Path, symbols: list[str]) -> Path:
    source, versions = path.with_suffix(".c"), path.with_suffix(".map")
    source.write_text("".join(f"void {symbol}(void) {{}}\n" for symbol in symbols))
    versions.write_text("GLIBC_2.17 { global: *; };\n")
    naming = ["-Xlinker", f"--version-script={versions}", f"-Wl,-soname,{path.name}"]
    _run([*compiler, "-nostdlib", "-fno-builtin", *naming, source, "-o", path])
    return path


def _kernels(names: tuple[str, ...], work: Path, tell: Callable[[str], None]) -> list[Path]:
    """They hold no weights, so they are kept for the next export."""
    sources = [*sorted(Path(__file__).parent.glob("*.py")), Path(contract.__file__)]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]
    paths = {name: (cache_folder() or work) / f"{name}-{digest}.o" for name in names}
    missing = [name for name, path in paths.items() if not path.exists()]

    def compile_one(name: str) -> None:
        with atomic_output(paths[name]) as partial:
            _run([sys.executable, "-m", objects.__name__, name, partial])

    if missing:
        tell(f"Compiling kernels for {', '.join(missing)}. Each takes about half a minute, once.")
        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(compile_one, missing))
    return list(paths.values())


def _run(command: Sequence[object]) -> str:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
    if result.returncode:
        lines = result.stderr.strip().splitlines() or ["it was ended"]
        cause = next((line for line in lines if "error" in line or "undefined" in line), lines[-1])
        raise EnhanceError(f"{command[0]}: could not build the library ({cause}); check the C compiler and Numba")
    return result.stdout
