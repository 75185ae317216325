"""Enhancing every picture and clip below a folder, into a folder of the same shape."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Iterator

from ..enhancer import Enhancer
from ..errors import EnhanceError, InputError, reason
from ..files import PARTIAL_SUFFIX, check_output, write_failure
from ..frame import Frame
from ..kernels.threads import usable_cores
from ..media.stills import is_still, open_still
from . import journal
from .file_job import VIDEO_SUFFIXES, output_suffix, run_file
from .settings import Progress, Settings
from .summary import Summary

_FIXED_SAMPLES = 24


def enhance_folder(
    enhancer: Enhancer, folder: Path, target: Path | None, settings: Settings, progress: Progress, fixed: bool = False
) -> Summary:
    """A file that fails is entered in the summary, and the rest go on. `fixed` gives all files one correction."""
    target = target or Path(f"{folder.resolve() if folder.name in ('', '..') else folder}.enhanced")
    if target.resolve() in (folder.resolve(), *folder.resolve().parents):
        raise InputError(f"{target}: the output is the input folder or holds it; choose another folder with -o")
    if target.exists() and not target.is_dir():
        raise InputError(f"{target}: is a file; give a folder with -o")
    inside = folder.resolve() in target.resolve().parents
    if inside and any(target.glob("*")) and not (target / journal.NAME).exists():
        raise InputError(f"{target}: holds part of the input; choose a new or empty folder with -o")
    summary = Summary()
    paths = _find_media(folder, target, summary)
    if not paths:
        raise InputError(f"{folder}: holds no pictures or videos that can be read; check the folder")
    if fixed:
        progress.tell("Measuring the set for one fixed correction.")
        enhancer = enhancer.fixed(_samples([path for path in paths if is_still(path)], folder))
    try:
        target.mkdir(parents=True, exist_ok=True)
        record = journal.Journal(target, _digest(enhancer, settings))
    except OSError as error:
        raise write_failure(target, error) from error

    def enhance(path: Path, shown: Progress) -> Summary:
        output = target / path.relative_to(folder)
        output = output if output_suffix(path) == path.suffix else Path(f"{output}{output_suffix(path)}")
        try:
            return _enhance_once(enhancer, path, output, settings, record, shown)
        except EnhanceError as error:
            return Summary(failures=[str(error)])
        except OSError as error:
            return Summary(failures=[f"{error.filename or path}: {reason(error)}; check the disk and its permissions"])

    with closing(record), ThreadPoolExecutor(usable_cores()) as pool:
        for leftover in target.rglob(f".*{PARTIAL_SUFFIX}"):
            leftover.unlink()
        jobs = [pool.submit(enhance, path, Progress()) for path in paths if is_still(path)]
        progress.begin(str(folder), len(jobs))
        try:
            for job in jobs:
                summary.add(job.result())
                progress.advance()
        finally:
            for job in jobs:
                job.cancel()
        # A clip keeps every core busy by itself.
        for path in paths:
            if not is_still(path):
                summary.add(enhance(path, progress))
    return summary


def _enhance_once(
    enhancer: Enhancer, path: Path, output: Path, settings: Settings, record: journal.Journal, progress: Progress
) -> Summary:
    if record.is_done(path, output):
        return Summary(already_done=1)
    if record.knows(output) and output.exists() and not settings.overwrite:
        raise InputError(f"{output}: does not match its input and these settings; pass --overwrite to make it again")
    output.parent.mkdir(parents=True, exist_ok=True)
    check_output(output, overwrite=settings.overwrite, source=path)
    record.begin(path, output)
    try:
        summary = run_file(enhancer, path, [output], settings, progress)
    except EnhanceError:
        record.end(path, output, succeeded=False)
        raise
    record.end(path, output, succeeded=True)
    return summary


def _find_media(folder: Path, target: Path, summary: Summary) -> list[Path]:
    found: list[Path] = []
    stray: Counter[str] = Counter()
    seen = {target.resolve()}

    def unreadable(error: OSError) -> None:
        summary.failures.append(f"{error.filename}: {reason(error)}; make it readable")

    for parent, folders, files in os.walk(folder, onerror=unreadable, followlinks=True):
        place = Path(parent)
        # Links may lead in circles, and an earlier run's results are not to be enhanced again.
        if place.resolve() in seen or (place != folder and journal.NAME in files):
            folders.clear()
            continue
        seen.add(place.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = [place / name for name in sorted(files) if not name.startswith(".")]
        clips = {path.stem for path in paths if path.suffix.lower() in VIDEO_SUFFIXES}
        for path in paths:
            if is_still(path) or path.suffix.lower() in VIDEO_SUFFIXES:
                found.append(path)
            elif not (path.suffix in (".srt", ".SRT") and path.stem in clips):
                stray[path.suffix.lower() or "without an extension"] += 1
    if stray:
        summary.notes.append(
            f"{folder}: other files are skipped: {', '.join(f'{n} {kind}' for kind, n in stray.items())}"
        )
    return found


def _samples(paths: list[Path], folder: Path) -> Iterator[Frame]:
    """Photographs from all through the set. The same set gives the same ones, so that a run can resume."""
    photographs = []
    for path in paths:
        with suppress(InputError), open_still(path) as still:  # The job itself names the files that fail.
            photographs += [] if still.measurement() else [path]
    frame = None
    for path in photographs[:: -(-len(photographs) // _FIXED_SAMPLES) or 1]:
        with suppress(InputError), open_still(path) as still:
            frame = still.decode()
            yield frame
    if frame is None:
        raise InputError(f"{folder}: holds no photograph to measure for --fixed; leave that option out")


def _digest(enhancer: Enhancer, settings: Settings) -> str:
    return hashlib.sha256(f"{enhancer.fingerprint} {replace(settings, overwrite=False)}".encode()).hexdigest()[:16]
