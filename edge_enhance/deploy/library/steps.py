"""A stream's call without Python: the same kernels as `Enhancer.stream`, in the same order.

The C shell calls `plan` and `work` in turn. `plan` does what one thread does between two shared tasks, and says how
many threads are worth waking for the next, or none when the frame is done. Each of those threads then calls `work`.
"""

from __future__ import annotations

from typing import Any, Callable

from numba import njit
from numpy import float32, int64

from ...formats import PixelFormat
from ...kernels import following, lite
from ...kernels.apply import GRID_CHANNELS, apply_curve, apply_grid, plan_applying
from ...kernels.compiler import inline, routine
from ...kernels.constants import LITE_CELLS
from ...kernels.denoise import sample_steps, take_samples
from ...kernels.exposure import advance_clock, exposure_changes, observe, steady_strength
from ...kernels.following import Remembered
from ...kernels.history import as_blend, begin_blend, finish_blend
from ...kernels.layers import WEIGHT_STARTS
from ...kernels.network import plan_tiles, run_tiles
from ...kernels.night import measure_night
from ...kernels.surface import MAX_PLANES, PLANAR_FLOATS
from ...kernels.threads import claim, thread_count
from ...kernels.thumbnail import plan_shrinking, shrink
from ...kernels.water import measure_water
from . import memory
from .job import CURVE
from .memory import (
    MAP,
    SOURCE,
    TARGET,
    THUMBNAIL,
    Places,
    bytes_at,
    exposures_at,
    floats_at,
    followings_at,
    frames_at,
    jobs_at,
    places_of,
    surface_loader,
    words_at,
)

_BEGIN, _SHRINK, _ESTIMATE, _APPLY, _COPY, _SAMPLE = range(6)
_NETWORK_FLOATS = WEIGHT_STARTS[-1]
_COPIED_ROWS = 64
_view = njit(inline="always")
"""Marks a helper that returns an array. Without reference counts, Numba allows that only if it is spliced in."""
_floats_surface = surface_loader(PLANAR_FLOATS)


@inline
def _thumbnail_at(places: Places, index: int) -> int:
    return places.thumbnails + index * 16 * places.rows * places.columns


@_view
def _thumbnail(places: Places, index: int) -> Any:
    """The first is the frame's own. A curve model's map is the second."""
    return floats_at(_thumbnail_at(places, index), (3, places.rows, places.columns))


@_view
def _spare_plane(places: Places, index: int) -> Any:
    cells = places.rows * places.columns
    return floats_at(_thumbnail_at(places, index) + 12 * cells, (cells,))


@_view
def _grids(job: Any, places: Places) -> Any:
    """The frame's own, the two that are remembered, and each member's."""
    return floats_at(places.grids, (3 + job.members, GRID_CHANNELS, places.grid_rows, places.grid_columns))


@_view
def _remembered(job: Any, places: Places) -> Remembered:
    seen, key, followed, grids = (
        _thumbnail(places, 1),
        _thumbnail(places, 2),
        _thumbnail(places, 3),
        _grids(job, places),
    )
    return Remembered(seen, key, followed, _spare_plane(places, 0), _spare_plane(places, 1), grids[1], grids[2])


@_view
def _samples(job: Any, places: Places) -> Any:
    return floats_at(places.samples, (3, sample_steps(job.width, job.height)[2]))


@_view
def _scratch(places: Places, thread: int, start: int) -> Any:
    return floats_at(places.scratch + thread * places.per_thread + start, ((places.per_thread - start) // 4,))


def _pass_in(layout: PixelFormat) -> Callable[..., None]:
    """The tasks whose code depends on the pixel format."""
    frame_surface = surface_loader(layout)

    def run(job: Any, places: Places, task: int, thread: int) -> None:
        frame, cell = frames_at(places.frame, (1,))[0], places.cell
        source, target = frame_surface(places, SOURCE), frame_surface(places, TARGET)
        history, blend = words_at(places.history, ((places.scratch - places.history) // 4,)), as_blend(frame.blend)
        rows = _scratch(places, thread, places.applying)
        if task == _SHRINK:
            pitch = plan_shrinking(job.width, job.height, 1)[2]
            shrink(frame.counter, _scratch(places, thread, 0), source, cell, pitch, _thumbnail(places, 0))
        elif task == _SAMPLE:
            take_samples(source, history, blend, frame.lanes, _samples(job, places))
        elif job.architecture == CURVE:
            pitch, curve_map = plan_applying(job.width, job.height, 3, 1)[2], _thumbnail(places, 1)
            changes = exposure_changes(exposures_at(places.exposure, (1,)), frame.strength)
            if job.denoise:
                apply_curve(frame.counter, rows, source, target, curve_map, cell, pitch, changes, history, blend)
            else:
                apply_curve(frame.counter, rows, source, target, curve_map, cell, pitch, changes, None, None)
        else:
            cell, grid = cell * LITE_CELLS, _grids(job, places)[0]
            pitch = plan_applying(job.width, job.height, GRID_CHANNELS, 1)[2]
            if job.denoise:
                apply_grid(frame.counter, rows, source, target, grid, cell, pitch, history, blend)
            else:
                apply_grid(frame.counter, rows, source, target, grid, cell, pitch, None, None)

    run.__qualname__ += layout.name
    return routine(run)


_FIRST, _SECOND, _THIRD, _FOURTH = map(_pass_in, memory.LAYOUTS)


@routine
def _run_pass(job: Any, places: Places, task: int, thread: int) -> None:
    if job.format == 0:
        _FIRST(job, places, task, thread)
    elif job.format == 1:
        _SECOND(job, places, task, thread)
    elif job.format == 2:
        _THIRD(job, places, task, thread)
    else:
        _FOURTH(job, places, task, thread)


@routine
def _copy_bands(job: Any, counter: Any) -> None:
    while True:
        band = claim(counter)
        if band * _COPIED_ROWS >= job.height:
            return
        for plane in range(MAX_PLANES):
            size, count = memory.plane_size(job.format, plane, job.width, job.height)
            for row in range(band * _COPIED_ROWS, min((band + 1) * _COPIED_ROWS, count)):
                source = bytes_at(job.source[plane] + row * job.source[MAX_PLANES + plane], (size,))
                target = bytes_at(job.target[plane] + row * job.target[MAX_PLANES + plane], (size,))
                for at in range(size):
                    target[at] = source[at]


def work(address: int, thread: int) -> int:
    job = jobs_at(address, (1,))[0]
    places = places_of(job)
    frame = frames_at(places.frame, (1,))[0]
    scratch = _scratch(places, thread, places.estimating)
    if frame.task == _COPY:
        _copy_bands(job, frame.counter)
    elif frame.task != _ESTIMATE:
        _run_pass(job, places, frame.task, thread)
    elif job.architecture == CURVE:
        source, target = _floats_surface(places, THUMBNAIL), _floats_surface(places, MAP)
        tall, weights = (
            plan_tiles(places.columns, places.rows, job.threads)[1],
            floats_at(job.weights, (_NETWORK_FLOATS,)),
        )
        run_tiles(frame.counter, scratch, source, target, weights, float32(frame.strength), tall, None, None, None)
    else:
        members = floats_at(job.weights, (job.members, lite.MEMBER_FLOATS))
        lite.estimate_members(frame.counter, scratch, _thumbnail(places, 0), members, _grids(job, places)[3:])
    return 0


@routine
def _begin(job: Any, places: Places) -> int:
    for slot, planes in ((SOURCE, job.source), (TARGET, job.target)):
        memory.describe(places, slot, job.format, (job.width, job.height), (job.matrix, job.full_range))
        for plane in range(MAX_PLANES):
            memory.place_plane(places, slot, plane, planes[plane], planes[MAX_PLANES + plane])
    memory.describe_floats(places, THUMBNAIL, _thumbnail_at(places, 0))
    memory.describe_floats(places, MAP, _thumbnail_at(places, 1))
    advance_clock(exposures_at(places.exposure, (1,)), job.timestamp, job.is_new_kind != 0)
    return _SHRINK if job.strength else _COPY


@routine
def _look(job: Any, places: Places, frame: Any) -> int:
    exposure, thumbnail, strength = exposures_at(places.exposure, (1,)), _thumbnail(places, 0), job.strength
    cells = floats_at(places.thumbnails, (3, places.rows * places.columns))
    observe(exposure, thumbnail, job.architecture == CURVE)
    if job.architecture == CURVE:
        if strength < 0:
            strength = steady_strength(exposure, float(measure_night(cells, _spare_plane(places, 0))))
        frame.strength = strength
        return _ESTIMATE if strength else _COPY
    strength = float(measure_water(cells)) if strength < 0 else strength
    need = following.look(
        followings_at(places.following, (1,)), _remembered(job, places), exposure, thumbnail, strength
    )
    return _COPY if need == following.LEAVE else _ESTIMATE if need == following.ESTIMATE else _APPLY


@routine
def _ready_to_apply(job: Any, places: Places, frame: Any) -> None:
    strength = 1.0
    if job.architecture != CURVE:
        state, kept, grids = followings_at(places.following, (1,)), _remembered(job, places), _grids(job, places)
        if frame.task == _ESTIMATE:
            lite.average(grids[3:], kept.latest)
            following.accept(state, kept.latest)
        following.blend_in(state, kept, grids[0])
        strength = state[0].strength
    traits = memory.TRAITS[job.format, job.full_range]
    if job.denoise and begin_blend(exposures_at(places.exposure, (1,)), traits, frame.blend):
        _run_pass(job, places, int64(_SAMPLE), int64(0))
        finish_blend(_samples(job, places), traits, strength, frame.blend)


def plan(address: int, _: int) -> int:
    job = jobs_at(address, (1,))[0]
    places = places_of(job)
    frame = frames_at(places.frame, (1,))[0]
    if frame.task == _BEGIN:
        task = _begin(job, places)
    elif frame.task == _SHRINK:
        task = _look(job, places, frame)
    else:
        task = _APPLY if frame.task == _ESTIMATE else _BEGIN
    if task == _APPLY:
        _ready_to_apply(job, places, frame)
    if task == _COPY and job.source[0] == job.target[0]:
        task = _BEGIN
    frame.task, frame.counter[0] = task, 0
    if task == _SHRINK:
        return plan_shrinking(job.width, job.height, job.threads)[0]
    if task == _ESTIMATE:
        is_curve = job.architecture == CURVE
        return plan_tiles(places.columns, places.rows, job.threads)[0] if is_curve else min(job.threads, job.members)
    return 0 if task == _BEGIN else thread_count(job.threads, job.width * job.height)


def measure(address: int, _: int) -> int:
    """The bytes of zeros that `job.memory` has to point to."""
    job = jobs_at(address, (1,))[0]
    return places_of(job).end - job.memory
