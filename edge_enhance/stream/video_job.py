"""Enhancing a clip, a camera, a stream or the demo."""

from __future__ import annotations

import shutil
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Sequence

from ..enhancer import Enhancer
from ..files import atomic_output, check_outputs
from ..media import stills
from ..media.source import Source
from ..media.video_reader import VideoReader
from .live_pipeline import LivePipeline
from .outputs import Outputs, default_targets
from .pipeline import Pipeline
from .settings import Progress, Settings
from .summary import Summary
from .treatment import Treatment


def enhance_video(
    enhancer: Enhancer, source: Source, targets: Sequence[Path | str], settings: Settings, progress: Progress
) -> Summary:
    """An interrupt ends a recording well, and undoes a clip."""
    clip = source if isinstance(source, VideoReader) else None
    files = [target for target in targets if isinstance(target, Path)]
    with ExitStack() as stack:
        stack.enter_context(closing(source))
        telemetry = _telemetry_copies(clip.path, files) if clip else {}
        check_outputs([*files, *telemetry], overwrite=settings.overwrite, source=clip.path if clip else None)
        for copy, original in telemetry.items():
            shutil.copyfile(original, stack.enter_context(atomic_output(copy, overwrite=settings.overwrite)))
        outputs = Outputs(targets or default_targets(), source, settings, stack)
        treatment = Treatment(enhancer, settings, source.live)
        pipeline = (LivePipeline if source.live else Pipeline)(source, treatment, outputs.opened)
        outputs.connect(pipeline)
        progress.begin(source.name, min(filter(None, (settings.frames, source.frame_count)), default=None))
        try:
            pipeline.run(settings.frames, lambda: progress.advance(pipeline.ages.latest))
        except KeyboardInterrupt:
            if clip or not (pipeline.summary.frames or source.live):
                raise
        summary = pipeline.summary
        summary.notes += [*source.notes, *treatment.failures]
        outputs.finish(summary, whole=summary.frames != settings.frames)
    summary.outputs += [path for path in (*files, *telemetry) if path.exists() and summary.frames]
    return summary


def _telemetry_copies(clip: Path, outputs: Sequence[Path]) -> dict[Path, Path]:
    """DJI writes telemetry as subtitles beside the clip, and tools find them by the clip's name."""
    found = [path for path in (clip.with_suffix(".SRT"), clip.with_suffix(".srt")) if path.is_file()][:1]
    copies = {
        output.with_suffix(original.suffix): original
        for original in found
        for output in outputs
        if not stills.is_still(output)
    }
    return {copy: original for copy, original in copies.items() if not (copy.exists() and copy.samefile(original))}
