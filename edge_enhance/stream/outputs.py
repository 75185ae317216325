"""Opening what each `-o` names."""

from __future__ import annotations

import logging
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Protocol, Sequence

from ..errors import EnhanceError, InputError
from ..files import atomic_output
from ..frame import Frame
from ..media import stills
from ..media.addresses import GSTREAMER_PREFIX, kind_of, parse_address
from ..media.clip_writer import ClipWriter
from ..media.codec_frames import to_rgb
from ..media.orientation import upright
from ..media.source import Source
from ..media.video_reader import VideoReader
from .pipeline import Output, Pipeline
from .settings import Settings
from .summary import Summary

log = logging.getLogger(__name__)
_SCHEMES = ("rtp", "udp", "rtsp", "http")
_VIEWERS = (*_SCHEMES, "window", "preview")


class Sink(Protocol):
    def write(self, frame: Frame) -> None:
        """`BrokenPipeError` says that its reader has had enough."""

    def finish(self, whole: bool) -> None:
        """After the last frame. `whole` says that the input was read to its end."""

    def close(self) -> None:
        """Always called. Except for a file, that may be beside a `write` that is stuck."""


def has_viewer(targets: Sequence[Path | str]) -> bool:
    return not targets or any(isinstance(target, str) and kind_of(target) in _VIEWERS for target in targets)


def default_targets() -> list[str]:
    """The page comes with a window too, since it has the controls."""
    from ..media.gstreamer.ends import why_no_window

    return ["preview"] if why_no_window() else ["preview", "window"]


class _Snapshot:
    """Saves the first frame as a picture."""

    def __init__(self, partial: Path, path: Path, display_matrix: list[int] | None) -> None:
        self._partial, self._path, self._display_matrix = partial, path, display_matrix
        self._is_saved = False

    def write(self, frame: Frame) -> None:
        if not self._is_saved:
            stills.write_still(self._partial, self._path, to_rgb(upright(frame, self._display_matrix)))
            self._is_saved = True

    def finish(self, whole: bool) -> None:
        """It is written at once."""

    def close(self) -> None:
        if not self._is_saved:
            self._partial.unlink(missing_ok=True)


class Outputs:
    """A `Path` is a file, and text is anything else. What is opened closes with `stack`."""

    def __init__(self, targets: Sequence[Path | str], source: Source, settings: Settings, stack: ExitStack) -> None:
        self._source, self._settings, self._stack = source, settings, stack
        self._sinks: dict[Output, Sink] = {}
        self._pages: list[Any] = []
        self._failures: list[str] = []
        self.opened: list[Output] = []
        for target in targets:
            try:
                self.opened.append(self._open_file(target) if isinstance(target, Path) else self._open_other(target))
            except EnhanceError as error:
                # A disk that is already full must not cost the view either.
                if isinstance(error, InputError) or not source.live or all(isinstance(one, Path) for one in targets):
                    raise
                log.warning("error: %s. The other outputs go on.", error)
                self._failures.append(str(error))

    def connect(self, pipeline: Pipeline) -> None:
        for page in self._pages:
            page.serve(pipeline)
            log.warning("The picture is at %s  Press Ctrl-C to stop.", page.url)

    def finish(self, summary: Summary, whole: bool) -> None:
        summary.failures += self._failures
        for output, sink in self._sinks.items():
            try:
                if output.is_done:
                    sink.finish(whole)
            except EnhanceError as error:
                if not self._source.live:
                    raise
                summary.failures.append(str(error))
            summary.notes += getattr(sink, "notes", [])

    def _add(self, name: str, kind: str, sink: Sink) -> Output:
        self._stack.callback(sink.close)
        output = Output(name, kind, lambda shot: sink.write(shot.frame))
        self._sinks[output] = sink
        return output

    def _open_file(self, path: Path) -> Output:
        source, settings = self._source, self._settings
        if stills.is_still(path) and settings.frames != 1:
            raise InputError(f"{path}: a picture holds one frame; pass --frames 1, or end the name with .mp4")
        partial = self._stack.enter_context(atomic_output(path, overwrite=settings.overwrite))
        clip = source if isinstance(source, VideoReader) else None
        if stills.is_still(path):
            return self._add(str(path), "file", _Snapshot(partial, path, clip.display_matrix if clip else None))
        if clip:
            return self._add(str(path), "file", ClipWriter(partial, path, clip, settings.encoding))
        from ..media.recording import Recording

        return self._add(str(path), "file", Recording(partial, path, source, settings.encoding, settings.overwrite))

    def _open_other(self, target: str) -> Output:
        # A job on files should not wait for these to load.
        from ..media.gstreamer.ends import PIPELINE, PipelineOutput, open_window, split_pipeline
        from ..media.raw_video import StandardOutput
        from ..media.sender import Sender
        from .preview import Preview

        kind, source, settings = kind_of(target), self._source, self._settings
        if kind == "pipe":
            return self._add("standard output", "pipe", StandardOutput(settings.pixel_format))
        if kind == "gst":
            words = split_pipeline(target[len(GSTREAMER_PREFIX) :])
            return self._add(PIPELINE, "pipe", PipelineOutput(PIPELINE, words, source))
        if kind == "window":
            return self._add(target, "viewer", open_window(source))
        address = parse_address("http://:0" if kind == "preview" else target, _SCHEMES)
        if address.scheme != "http":
            return self._add(address.name, "viewer", Sender(address, source, settings.encoding, settings.transport))
        self._pages.append(page := self._stack.enter_context(closing(Preview(address))))
        return Output("preview", "viewer", page.show)
