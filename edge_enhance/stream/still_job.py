"""Enhancing one still."""

from __future__ import annotations

import shutil
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Sequence

from ..enhancer import Enhancer
from ..errors import InputError
from ..files import atomic_output, check_outputs
from ..media.stills import open_still, output_format, write_still
from .compare import side_by_side
from .settings import Settings
from .summary import Summary


def enhance_still(enhancer: Enhancer, path: Path, outputs: Sequence[Path], settings: Settings) -> Summary:
    summary = Summary(outputs=list(outputs))
    with open_still(path) as still, ExitStack() as stack:
        check_outputs(outputs, overwrite=settings.overwrite, source=path)
        same_format = {output_format(output) for output in outputs} == {still.format}
        partials = [stack.enter_context(atomic_output(output, overwrite=settings.overwrite)) for output in outputs]
        measurement = still.measurement()
        if measurement:
            if not same_format:
                raise InputError(f"{path}: holds {measurement} measurements, which can only be copied; keep its format")
            summary.notes.append(f"{path}: holds {measurement} measurements, so it is copied unchanged")
        frame = None if measurement else still.decode()
        # Encoding an unchanged picture again would only lose quality.
        if frame is None or (same_format and not settings.compare and not enhancer.changes(frame)):
            for partial in partials:
                shutil.copyfile(path, partial)
            summary.unchanged = 1
            return summary

        start = time.perf_counter()
        enhanced = enhancer(frame, out=None if settings.compare else frame)
        summary.frames, summary.enhance_seconds = 1, time.perf_counter() - start
        settings.on_result(enhanced, None)
        if settings.compare:
            enhanced = side_by_side(frame, enhanced)
        for partial, output in zip(partials, outputs):
            summary.notes += write_still(partial, output, enhanced, still)
    return summary
