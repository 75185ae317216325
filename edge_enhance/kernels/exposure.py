"""Holding exposure, colour and strength steady, without lagging behind a scene that really changes.

Only what is global is steadied. The curve map is always the current frame's: a lagging one no longer lies on the scene.
Two kinds of change are held back, and then let through slowly: one that scales the whole picture alike, and a small
light going on or off. What a moving camera brings into view is followed at once.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy import float32

from ..frame import MAX_SIDE
from .arithmetic import ONE, ZERO, clamp, ramp
from .compiler import inline, kernel, routine
from .ranks import middle

EXPOSURE_SECONDS = 0.5
STRENGTH_SECONDS = 3.0
LONGEST_GAP = 1.0
"""After this many seconds without a frame, the last one says nothing about the next."""
_USUAL_SECONDS = 1 / 30
_LARGEST_STEP = 0.3
"""In natural logarithms. More than this is a cut or the lamps coming on, and not a wobble."""
_LARGEST_STRENGTH_LAG = 0.4
_CELLS_A_SIDE = 64
_REGIONS_A_SIDE = 6
_DARK = float32(3 * 4 / 255)
_CHANGED = 0.4
_STEP_OVER_MOTION = (1.0, 2.5)
_DOUBTS = (0.013, 0.008)
"""Past these the camera moves too fast to measure exposure, and a wrong correction would itself flicker."""
_DRIFT_OVER_MOTION = 5
_SAME_SCENE_SHARES = (0.08, 0.04)
"""The share of changed cells at which the scene counts as wholly new, and from which it starts to."""
_ONE_SIDED = (0.9, 0.98)
_FULL_STEADYING_STRENGTH = 0.1
_LARGEST_CHANGE = 0.33

_CELLS, _REGIONS = _CELLS_A_SIDE**2, (2 * _REGIONS_A_SIDE) ** 2
EXPOSURE = np.dtype(
    [
        ("time", "f8"),
        ("seconds", "f8"),  # Since the last frame.
        ("frames", "i8"),  # Seen at this size.
        ("frames_since_history", "i8"),
        ("comparisons", "i8"),
        ("is_same_scene", "i8"),
        ("lag", "f8", 3),  # The logarithm of the gain that brings each colour to the steady exposure.
        ("gains", "f8", 3),  # Each colour's since the last frame.
        ("steps", "f8", 9),  # The logarithms measured for the last three frames.
        ("wanted", "f8"),
        ("strength_lag", "f8"),
        ("switching", "f8"),  # How much the last change looks like a light. Motion darkens as much as it brightens.
        ("disagreement", "f8", 3 * _REGIONS),  # How far each region's own step was from the whole's, by its light.
        ("sums", "f8", 6 * _REGIONS),
        ("cells", "f4", 6 * _CELLS),  # This frame's and the last one's, in turn.
        ("work", "f4", max(2 * _CELLS, MAX_SIDE // 4 + 1)),  # Two planes of cells, or any thumbnail's row.
    ],
    align=True,
)
"""What a stream remembers of exposure. It starts as zeros. Kernels take an array of one."""


@kernel
def advance_clock(states: Any, timestamp: float, is_new_kind: bool) -> None:
    """A `timestamp` that is NaN means the usual step. A new size, format or colour starts afresh."""
    state = states[0]
    time = state.time + _USUAL_SECONDS if math.isnan(timestamp) else timestamp
    state.seconds, state.time = time - state.time, time
    state.frames_since_history += 1
    if is_new_kind:
        state.frames = 0


@routine
def _shrink(thumbnail: Any, cells: Any, sums: Any) -> Any:
    """Rows and columns that fill no whole cell are left out."""
    _, height, width = thumbnail.shape
    stride = -(-max(height, width) // _CELLS_A_SIDE)
    tall, wide = min(stride, height), min(stride, width)
    rows, columns, share = height // tall, width // wide, ONE / float32(tall * wide)
    for colour in range(3):
        for row in range(rows):
            for x in range(width):
                sums[x] = 0
            for y in range(row * tall, (row + 1) * tall):
                values = thumbnail[colour, y]
                for x in range(width):
                    sums[x] += values[x]
            for column in range(columns):
                total = ZERO
                for x in range(column * wide, (column + 1) * wide):
                    total += sums[np.uint64(x)]
                cells[np.uint64(colour * _CELLS + row * columns + column)] = total * share
    return rows, columns


@inline
def _light(cells: Any, at: int) -> Any:
    return cells[at] + cells[at + _CELLS] + cells[at + 2 * _CELLS]


@routine
def _sum_regions(state: Any, before: Any, after: Any, rows: int, columns: int, typical: Any) -> Any:
    """Each region's light before and after. Returns their count, the share of changed cells, and their likeness."""
    tall, wide = max(1, rows // _REGIONS_A_SIDE), max(1, columns // _REGIONS_A_SIDE)
    down, across, sums, gain = rows // tall, columns // wide, state.sums, np.exp(typical)
    for at in range(len(sums)):
        sums[at] = 1e-3
    changed, signed, squares = 0, 0.0, 1e-9
    for row in range(rows):
        first_region = row // tall * across
        for column in range(columns):
            at, region = row * columns + column, first_region + np.int64(np.uint32(column) // np.uint32(wide))
            difference = _light(after, at) - _light(before, at) * gain
            signed, squares = signed + difference * abs(difference), squares + difference * difference
            if abs(state.work[at] - typical) > _CHANGED:
                changed += 1
            elif row < down * tall and column < across * wide:
                brightest = ZERO
                for place in range(at, 3 * _CELLS, _CELLS):
                    brightest = max(brightest, before[place], after[place])
                weight = (ONE - brightest) * (ONE - brightest)  # Lamps are clipped, and do not follow exposure.
                for colour in range(3):
                    sums[6 * region + colour] += before[at + colour * _CELLS] * weight
                    sums[6 * region + 3 + colour] += after[at + colour * _CELLS] * weight
    return down * across, changed / (rows * columns), abs(signed) / squares if changed else 0.0


@routine
def _measure_steps(state: Any, regions: int) -> Any:
    """Puts this frame's steps first in `state.steps`. Returns how much the regions disagree, and how much is motion."""
    sums, steps, doubt, motion = state.sums, state.steps, 0.0, 0.0
    for colour in range(3):
        old = new = 0.0
        for region in range(regions):
            old, new = old + sums[6 * region + colour], new + sums[6 * region + 3 + colour]
        step = math.log(new / old)
        steps[6 + colour] = steps[3 + colour] if state.comparisons > 1 else step
        steps[3 + colour], steps[colour] = steps[colour] if state.comparisons else step, step
        for region in range(regions):
            light, at = sums[6 * region + colour], 3 * region + colour
            own = (math.log(sums[6 * region + 3 + colour] / light) - step) * math.sqrt(light * regions / old)
            # Under motion the regions disagree as they did a frame ago. Under noise they do not.
            doubt, motion = doubt + own * own, motion + own * (state.disagreement[at] if state.comparisons else own)
            state.disagreement[at] = own
    return math.sqrt(doubt / (3 * regions)), math.sqrt(max(motion / (3 * regions), 1e-12))


@routine
def _keep_exposure_part(state: Any, doubt: float, motion: float) -> None:
    """Into `state.gains`, as logarithms. The camera's exposure moves all regions alike, and motion does not."""
    steps, largest, reach = state.steps, 0.0, _DRIFT_OVER_MOTION * motion
    for colour in range(3):
        # Flying toward a light brightens most regions, frame after frame. So a step that repeats may be the scene's.
        first, second, third = steps[colour], steps[3 + colour], steps[6 + colour]
        drift = clamp(0.0, min(first, second, third), max(first, second, third))
        state.gains[colour] = first - clamp(drift, -reach, reach)
        largest = max(largest, abs(state.gains[colour]))
    trust = ramp(largest / motion, _STEP_OVER_MOTION[0], _STEP_OVER_MOTION[1]) * ramp(doubt, _DOUBTS[0], _DOUBTS[1])
    for colour in range(3):
        state.gains[colour] *= trust


@routine
def _follow(state: Any, before: Any, after: Any, rows: int, columns: int) -> bool:
    """False at a cut."""
    count, work = rows * columns, state.work
    for at in range(count):
        work[at] = work[count + at] = np.log((_light(after, at) + _DARK) / (_light(before, at) + _DARK))
    typical = middle(work[count : 2 * count])
    if abs(typical) > _LARGEST_STEP:
        return False
    regions, changed, one_sided = _sum_regions(state, before, after, rows, columns, typical)
    doubt, motion = _measure_steps(state, regions)
    state.comparisons += 1
    for colour in range(3):
        if abs(state.lag[colour] - state.steps[colour]) > _LARGEST_STEP:
            return False
    _keep_exposure_part(state, doubt, motion)
    sameness = ramp(changed, _SAME_SCENE_SHARES[0], _SAME_SCENE_SHARES[1])
    for colour in range(3):
        step = state.gains[colour]
        state.lag[colour] = (state.lag[colour] - step) * sameness * math.exp(-state.seconds / EXPOSURE_SECONDS)
        state.gains[colour] = math.exp(step)
    state.strength_lag *= sameness * math.exp(-state.seconds / STRENGTH_SECONDS)
    state.switching = ramp(one_sided, _ONE_SIDED[0], _ONE_SIDED[1]) * sameness
    return True


@kernel
def observe(states: Any, thumbnail: Any, steadies: bool) -> None:
    """If it `steadies`, the thumbnail becomes what it would be at the steady exposure."""
    state = states[0]
    turn = state.frames % 2 * 3 * _CELLS
    before, after = state.cells[3 * _CELLS - turn :], state.cells[turn:]
    rows, columns = _shrink(thumbnail, after, state.work)
    is_recent = state.frames > 0 and 0 <= state.seconds <= LONGEST_GAP
    state.is_same_scene = is_recent and _follow(state, before, after, rows, columns)
    state.frames += 1
    if not state.is_same_scene:
        state.strength_lag, state.switching, state.comparisons = 0.0, 0.0, 0
        for colour in range(3):
            state.lag[colour], state.gains[colour] = 0.0, 1.0
    for colour in range(3 if steadies else 0):
        gain = float32(math.exp(state.lag[colour]))
        for row in range(thumbnail.shape[1]):
            values = thumbnail[colour, row]
            for column in range(len(values)):
                value = values[column] * gain
                values[column] = value if value < ONE else ONE


@kernel
def steady_strength(states: Any, wanted: float) -> float:
    """It lags only by a share of what is wanted, so daylight gets none at once."""
    state, limit = states[0], wanted * _LARGEST_STRENGTH_LAG
    state.strength_lag = clamp(state.strength_lag + (state.wanted - wanted) * state.switching, -limit, limit)
    state.wanted = wanted
    return min(wanted + state.strength_lag, 1.0)


@kernel
def exposure_changes(states: Any, strength: float) -> Any:
    """For `expose`. Steadying fades with the strength, so that dusk passes into untouched daylight."""
    lag, share = states[0].lag, min(1.0, strength / _FULL_STEADYING_STRENGTH)
    return _change(lag[0] * share), _change(lag[1] * share), _change(lag[2] * share)


@inline
def _change(lag: float) -> Any:
    return float32(clamp(math.exp(lag) - 1, -_LARGEST_CHANGE, _LARGEST_CHANGE))
