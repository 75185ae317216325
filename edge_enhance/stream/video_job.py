"""Enhancing a clip, a camera or the demo."""

from __future__ import annotations

import shutil
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Iterator, Sequence

from ..enhancer import Enhancer
from ..errors import InputError
from ..files import atomic_output, check_outputs
from ..frame import Frame
from ..media import stills
from ..media.codec_frames import to_rgb
from ..media.orientation import upright
from ..media.source import Source
from ..media.video_reader import VideoReader
from ..media.video_writer import VideoWriter
from .compare import side_by_side
from .pipeline import Pipeline, Sink
from .preview import Preview
from .settings import Progress, Settings
from .summary import Summary


class _Snapshot:
    """A sink that saves the one frame it gets as a picture."""

    live = False

    def __init__(self, partial: Path, path: Path, display_matrix: list[int] | None) -> None:
        self._partial, self._path, self._display_matrix = partial, path, display_matrix

    def write(self, frame: Frame) -> None:
        stills.write_still(self._partial, self._path, to_rgb(upright(frame, self._display_matrix)))


def enhance_video(
    enhancer: Enhancer, source: Source, outputs: Sequence[Path], settings: Settings, progress: Progress
) -> Summary:
    """Without outputs the picture goes to a preview page. An interrupt ends a recording well, and undoes a clip."""
    clip = source if isinstance(source, VideoReader) else None
    step = enhancer.stream(denoise=settings.denoise, live=source.live)

    def enhance(frame: Frame) -> Frame:
        enhanced = step(frame)
        settings.on_result(enhanced, settings.denoise)
        return side_by_side(frame, enhanced) if settings.compare else enhanced

    with ExitStack() as stack:
        stack.enter_context(closing(source))
        telemetry = _telemetry_copies(clip.path, outputs) if clip else {}
        check_outputs([*outputs, *telemetry], overwrite=settings.overwrite, source=clip.path if clip else None)
        for copy, original in telemetry.items():
            shutil.copyfile(original, stack.enter_context(atomic_output(copy, overwrite=settings.overwrite)))
        sinks = [stack.enter_context(_open_sink(path, source, settings)) for path in outputs]
        if not outputs:
            preview = stack.enter_context(closing(Preview()))
            progress.tell(f"The picture is at {preview.url}  Press Ctrl-C to stop.")
            sinks.append(preview)
        progress.begin(source.name, min(filter(None, (settings.frames, source.frame_count)), default=None))
        pipeline = Pipeline(source, enhance, sinks, step.prepare)
        try:
            pipeline.run(settings.frames, lambda: progress.advance(pipeline.ages[-1] if pipeline.ages else None))
        except KeyboardInterrupt:
            if clip or not pipeline.summary.frames:
                raise
        summary = pipeline.summary
        summary.estimates = step.estimates or 0
        summary.outputs += [*outputs, *telemetry]
        summary.notes += source.notes
        for writer in sinks:
            if isinstance(writer, VideoWriter):
                writer.finish(whole=summary.frames != settings.frames)
                summary.notes += writer.notes
    return summary


@contextmanager
def _open_sink(path: Path, source: Source, settings: Settings) -> Iterator[Sink]:
    clip = source if isinstance(source, VideoReader) else None
    if stills.is_still(path) and settings.frames != 1:
        raise InputError(f"{path}: a picture holds one frame; pass --frames 1, or end the name with .mp4")
    with atomic_output(path, overwrite=settings.overwrite) as partial:
        if stills.is_still(path):
            yield _Snapshot(partial, path, clip.display_matrix if clip else None)
        else:
            with closing(VideoWriter(partial, path, source, settings.encoding)) as writer:
                yield writer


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
