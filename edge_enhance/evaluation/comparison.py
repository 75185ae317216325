"""Running each model on the same pictures, beside the untouched input."""

from __future__ import annotations

import io
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Sequence

import numpy as np
from PIL import Image

from ..backends.choice import is_graph
from ..enhancer import Enhancer
from ..errors import EnhanceError, InputError
from ..files import check_input
from ..media import data_sets
from ..media.codec_frames import to_rgb_bytes
from ..media.stills import is_still
from ..media.video_reader import VideoReader
from ..metrics import parameters
from ..metrics.calibration import load_calibration
from ..metrics.edge_index import DEFAULT_WEIGHTS, Cost, figures
from ..metrics.measuring import measure
from ..metrics.model_cost import SECONDS, Call, enhancer_cost
from ..metrics.temporal import cell_means, flicker_of_means
from ..stream.settings import Progress
from ..weights import PLAN_SUFFIXES
from .baselines import BASELINES, baseline_named
from .scores import Scores, defined, means, score

INPUT = "input"
_SHOWN, _SHOWN_SIDE = 6, 960
_SCORED_EVERY = 10
"""Frames of a clip. Flicker takes them all."""


@dataclass(frozen=True)
class Request:
    exact: bool = False
    strength: float | str = "auto"
    device: str = "auto"
    model_range: tuple[float, float] | None = None
    size: tuple[int, int] = (3840, 2160)
    """Of the frame that speed and memory are measured on."""
    weights: Sequence[float] = DEFAULT_WEIGHTS
    baseline: str | None = None
    frames: int = 300
    params: Path | None = None


@dataclass
class Entry:
    """One model's results."""

    name: str
    enhance: Any
    pictures: dict[str, Scores] = field(default_factory=dict)
    shown: dict[str, bytes] = field(default_factory=dict)
    """A few of its results, as small JPEGs."""
    summary: Scores = field(default_factory=dict)
    cost: Cost | None = None
    baseline: Cost | None = None


@dataclass
class Comparison:
    data: Path
    request: Request
    entries: list[Entry]
    notes: list[str] = field(default_factory=list)


def compare(models: Sequence[str], data: Path, request: Request, progress: Progress) -> Comparison:
    is_clip = not data.is_dir() and not is_still(data)
    examples = [] if is_clip else _examples(data)
    entries = [
        Entry(INPUT, lambda picture: picture),
        *(Entry(name, _open(name, request)) for name in dict.fromkeys(models)),
    ]
    result = Comparison(data, request, entries)
    params = request.params or (parameters.cached_folder() if parameters.are_cached() else None)
    if params is None:
        result.notes.append(f"NIQE, BRISQUE and EEI are unavailable without their parameters; {parameters.REMEDY}")
    else:
        parameters.load(params)
    if is_clip:
        _score_clip(entries, data, request.frames, params, progress)
    else:
        _score_pictures(result, examples, params, progress)
    progress.begin("Speed and memory", len(entries) - 1)
    for entry in entries:
        entry.summary = {**means(list(entry.pictures.values())), **entry.summary}
        unscored = len(entry.pictures) - len(defined(entry.pictures.values(), "pi"))
        if params and unscored:
            result.notes.append(
                f"{entry.name}: {unscored} of the pictures are flat or too small for PI, and left out of it"
            )
        if entry is not entries[0]:
            _add_cost(entry, result, is_clip)
            progress.advance()
    result.notes = list(dict.fromkeys(result.notes))
    return result


def _examples(data: Path) -> list[data_sets.Example]:
    if data.is_file():
        return [data_sets.Example(data)]
    folder = data_sets.split_part(data, "test")
    return data_sets.paired(folder) or data_sets.unpaired(folder)


def _open(name: str, request: Request) -> Any:
    if name in BASELINES:
        return BASELINES[name]
    settings: dict[str, Any] = {"exact": request.exact, "strength": request.strength, "device": request.device}
    if Path(name).suffix in PLAN_SUFFIXES:
        return Enhancer(engine=name, **settings)
    return Enhancer(name, model_range=request.model_range if is_graph(name) else None, **settings)


def _record(entry: Entry, name: str, after: np.ndarray, scores: Scores, is_shown: bool) -> None:
    entry.pictures[name] = scores
    if is_shown:
        picture, file = Image.fromarray(after), io.BytesIO()
        picture.thumbnail((_SHOWN_SIDE, _SHOWN_SIDE))
        picture.save(file, "JPEG", quality=85)
        entry.shown[name] = file.getvalue()


def _score_pictures(
    result: Comparison, examples: list[data_sets.Example], params: Path | None, progress: Progress
) -> None:
    progress.begin("Pictures", len(examples))
    for index, example in enumerate(examples):
        before, *references = example.read()
        reference = references[0] if references else None
        name = str(example.picture.relative_to(result.data)) if result.data.is_dir() else example.picture.name
        for entry in result.entries:
            after = entry.enhance(before)
            _record(
                entry, name, after, score(before, after, reference, params), index % -(-len(examples) // _SHOWN) == 0
            )
        progress.advance()


def _score_clip(entries: list[Entry], path: Path, limit: int, params: Path | None, progress: Progress) -> None:
    """Models get it as a stream, in its own pixel format, as `run` gives it."""
    check_input(path)
    steps = [entry.enhance.stream() if isinstance(entry.enhance, Enhancer) else None for entry in entries]
    cells: list[list[np.ndarray]] = [[] for _ in entries]
    with closing(VideoReader(path)) as clip:
        total = min(limit, clip.frame_count or limit)
        progress.begin("Frames", total)
        for index, frame in enumerate(islice(clip.frames(), limit)):
            before = to_rgb_bytes(frame)
            for entry, step, series in zip(entries, steps, cells):
                after = to_rgb_bytes(step(frame)) if step else entry.enhance(before)
                series.append(cell_means(after))
                if index % _SCORED_EVERY == 0:
                    is_shown = index % (_SCORED_EVERY * -(-total // (_SCORED_EVERY * _SHOWN))) == 0
                    _record(entry, f"frame {index}", after, score(before, after, None, params), is_shown)
            progress.advance()
    if not cells[0]:
        raise InputError(f"{path}: holds no frames; give a clip that plays")
    for entry, series in zip(entries, cells):
        is_whole = len(series) >= 3 and len({len(one) for one in series}) == 1
        entry.summary["flicker"] = flicker_of_means(series) if is_whole else None


def _add_cost(entry: Entry, result: Comparison, is_clip: bool) -> None:
    request, on_gpu = result.request, getattr(entry.enhance, "device", "cpu") == "cuda"
    if isinstance(entry.enhance, Enhancer):
        cost = enhancer_cost(entry.enhance, request.size, denoise=is_clip or None)
    else:
        call = Call(partial(baseline_named, entry.name))
        cost = replace(measure(call, "NumPy", request.size, SECONDS), operations=0, parameters=0)
    entry.cost = cost
    entry.summary.update(milliseconds=1000 * cost.seconds, fps=1 / cost.seconds, megabytes=cost.memory / 1e6)
    try:
        entry.baseline = load_calibration(on_gpu, request.baseline)
    except EnhanceError as error:
        result.notes.append(f"EEI and its factors are unavailable, because {error}")
        return
    entry.summary.update(figures(cost, entry.baseline, entry.summary.get("pi"), request.weights))
    tiled = f", in {cost.tiles} tiles for want of memory" if cost.tiles > 1 else ""
    result.notes.append(f"{entry.name}: {cost.runtime}{tiled}, against MobileNetV2 in {entry.baseline.runtime}")
