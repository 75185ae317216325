"""How a stream's affine grid follows its estimates.

Between estimates the grid is carried along with the camera's exposure. Where the scene holds still it follows new
estimates slowly, which stops flicker. Where the scene moves it follows them at once, so that it stays on the scene.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from .arithmetic import ONE, ZERO, clamp, ramp
from .compiler import inline, kernel, routine
from .exposure import STRENGTH_SECONDS
from .ranks import middle

FOLLOW_SECONDS = 0.8
KEY_FRAME_SECONDS = 0.2
_LEAST_CONTRAST = 0.02
# Changes in the thumbnail, over the scene's contrast.
_TYPICAL, _HERE = (0.006, 0.03), (0.05, 0.5)
"""Where the grid starts to hurry, and where it follows at once: by the median change, and by a cell's own."""
_LARGE, _LARGE_SHARES = 0.2, (0.04, 0.08)
"""The same by the share of cells that change much. Fewer are a small light, which must not move the rest."""
_DRIFT = (0.008, 0.1)
"""The same by the median change since the scene that the grid stands for. Slow motion adds up, and noise does not."""
_CREEP = 7 / 255
"""The most that following slowly may move the picture in a second. A light can change an estimate a great deal."""
_KEY_FRAME_CHANGE = 0.012
_NEW_SCENE = 0.7
_NEW_COLOUR = 0.2
"""In natural logarithms of a colour's mean."""
_DARK = 0.03
_LEAST_STRENGTH = 0.004

LEAVE, REUSE, ESTIMATE = range(3)
"""What a frame needs: nothing done to it, only the estimates so far, or a new one."""

FOLLOWING = np.dtype(
    [
        ("is_paced", "i8"),  # Estimates are costly, so they come at regular times and not with each change.
        ("is_live", "i8"),  # They come from beside the stream.
        ("has_seen", "i8"),
        ("has_grid", "i8"),
        ("has_latest", "i8"),
        ("is_job_current", "i8"),  # The running estimate is of this scene.
        ("job_gains", "f8", 3),  # Each colour's exposure since that one's thumbnail.
        ("strength", "f8"),
        ("seconds", "f8"),
        ("hurry", "f8"),  # From 0 for a still scene to 1.
        ("waited", "f8"),
        ("interval", "f8"),
    ],
    align=True,
)
"""It starts as zeros, but for the first two. Kernels take an array of one."""


class Remembered(NamedTuple):
    seen: Any
    key: Any
    followed: Any
    """The last thumbnail, the last one that was estimated, and one that lags as the grid does."""
    motion: Any
    """Each of their cells' change, in 0..1."""
    work: Any
    """As many floats as a thumbnail or a grid has cells."""
    grid: Any
    latest: Any
    """The grid in use, and the estimate that it follows."""


@kernel
def at_strength(grid: Any, strength: float, result: Any) -> None:
    for channel in range(12):
        identity, values, results = float32(channel % 5 == 0), grid[channel].flat, result[channel].flat
        for at in range(grid[0].size):
            results[at] = identity + (values[at] - identity) * float32(strength)


@routine
def _copy(source: Any, target: Any) -> None:
    for at in range(source.size):
        target.flat[at] = source.flat[at]


@routine
def _scale(plane: Any, gain: float) -> None:
    for at in range(plane.size):
        plane.flat[at] *= float32(gain)


@routine
def _mean(plane: Any) -> float:
    total = 0.0
    for at in range(plane.size):
        total += plane.flat[at]
    return total / max(plane.size, 1)


@routine
def _undo_exposure(grid: Any, gains: Any) -> None:
    for channel in range(12):
        if channel % 4 < 3:
            _scale(grid[channel], 1 / gains[channel // 4])


@routine
def _colour_change(before: Any, after: Any) -> float:
    red = math.log((_mean(after[0]) + _DARK) / (_mean(before[0]) + _DARK))
    green = math.log((_mean(after[1]) + _DARK) / (_mean(before[1]) + _DARK))
    blue = math.log((_mean(after[2]) + _DARK) / (_mean(before[2]) + _DARK))
    common = (red + green + blue) / 3
    return max(abs(red - common), abs(green - common), abs(blue - common))


@inline
def _brightness(thumbnail: Any, at: int) -> Any:
    return (thumbnail[0].flat[at] + thumbnail[1].flat[at] + thumbnail[2].flat[at]) / float32(3)


@routine
def _change(before: Any, after: Any, changes: Any) -> float:
    """Each cell's, up to 1, and their mean."""
    count, mean, squares, total = after[0].size, _mean(after), 0.0, 0.0
    for at in range(count):
        squares += (_brightness(after, at) - mean) ** 2
    scale = float32(1 / (math.sqrt(squares / count) + _LEAST_CONTRAST))
    for at in range(count):
        change = abs(_brightness(after, at) - _brightness(before, at)) * scale
        changes[at], total = min(change, ONE), total + change
    return total / count


@inline
def _forget(state: Any) -> None:
    state.has_grid = state.has_latest = state.is_job_current = 0


@routine
def _carry(state: Any, kept: Any, exposure: Any, thumbnail: Any) -> bool:
    """Bring what is remembered to this frame's exposure, and measure the motion. False at a cut."""
    if not (exposure.is_same_scene and state.has_seen) or _colour_change(kept.seen, thumbnail) > _NEW_COLOUR:
        return False
    for colour in range(3):
        _scale(kept.seen[colour], exposure.gains[colour])
        _scale(kept.followed[colour], exposure.gains[colour])
        _scale(kept.key[colour], exposure.gains[colour] if state.has_latest else 0.0)
        state.job_gains[colour] *= exposure.gains[colour]
    if state.has_grid:
        _undo_exposure(kept.grid, exposure.gains)
    if state.has_latest:
        _undo_exposure(kept.latest, exposure.gains)
    if _change(kept.seen, thumbnail, kept.motion) > _NEW_SCENE:
        if not state.is_live:
            return False
        # The colours are as they were, so the raw picture would only be a flash. The layout is what is stale.
        for grid in (kept.grid, kept.latest):
            for plane in grid:
                mean = _mean(plane)
                for at in range(plane.size):
                    plane.flat[at] = mean
    return True


@routine
def _hurry(kept: Any, thumbnail: Any) -> float:
    count, large = len(kept.motion), 0
    _change(kept.followed, thumbnail, kept.work)
    by_drift = ramp(middle(kept.work[:count]), _DRIFT[0], _DRIFT[1])
    for at in range(count):
        kept.work[at] = kept.motion[at]
        large += kept.motion[at] > _LARGE
    by_step = ramp(middle(kept.work[:count]), _TYPICAL[0], _TYPICAL[1])
    return max(by_drift, by_step, ramp(large / count, _LARGE_SHARES[0], _LARGE_SHARES[1]))


@inline
def _slowly(seconds: float, lag: float) -> float:
    return 1 - math.exp(-seconds / lag)


@kernel
def look(states: Any, kept: Any, exposures: Any, thumbnail: Any, wanted: float) -> int:
    """The first step for a frame, after `observe`. `wanted` is its strength."""
    state = states[0]
    state.seconds = max(exposures[0].seconds, 0.0)
    if _carry(state, kept, exposures[0], thumbnail):
        state.hurry = _hurry(kept, thumbnail)
    else:
        state.hurry = 1.0
        _forget(state)
    _copy(thumbnail, kept.seen)
    state.has_seen = 1
    share = max(_slowly(state.seconds, FOLLOW_SECONDS), state.hurry)
    for at in range(thumbnail.size):
        kept.followed.flat[at] += (thumbnail.flat[at] - kept.followed.flat[at]) * float32(share)
    state.strength += (wanted - state.strength) * max(_slowly(state.seconds, STRENGTH_SECONDS), state.hurry)
    state.waited += state.seconds
    if not wanted and state.strength < _LEAST_STRENGTH:
        state.strength = 0.0
        _forget(state)
        return LEAVE
    is_due = not state.has_latest or state.waited >= KEY_FRAME_SECONDS - 1e-6
    if is_due or (not state.is_paced and _change(kept.key, thumbnail, kept.work) > _KEY_FRAME_CHANGE):
        _copy(thumbnail, kept.key)
        return ESTIMATE
    return REUSE


@kernel
def accept(states: Any, latest: Any) -> None:
    """After a new estimate was put in `latest`."""
    state = states[0]
    if state.is_live:
        _undo_exposure(latest, state.job_gains)
    state.has_latest, state.interval, state.waited = 1, state.waited, 0.0


@routine
def _own_hurry(kept: Any, row: int, column: int) -> float:
    """How fast a cell of the grid would follow by its own change."""
    (_, height, width), (_, rows, columns), total = kept.seen.shape, kept.grid.shape, ZERO
    top, left = row * height // rows, column * width // columns
    for y in range(top, max((row + 1) * height // rows, top + 1)):
        for x in range(left, max((column + 1) * width // columns, left + 1)):
            total += kept.motion[y * width + x]
    return ramp(total * (rows * columns / (height * width)), _HERE[0], _HERE[1])


@kernel
def blend_in(states: Any, kept: Any, result: Any) -> None:
    """The last step, if there is an estimate. `result` becomes the grid for this frame."""
    state = states[0]
    if state.has_grid:
        _approach(state, kept, result[0].flat)
    else:
        _copy(kept.latest, kept.grid)
    state.has_grid = 1
    at_strength(kept.grid, state.strength, result)


@routine
def _distance(kept: Any) -> float:
    """How far the latest estimate would move the picture's mean, in the colour that moves most."""
    largest = 0.0
    for colour in range(3):
        gap = _mean(kept.latest[4 * colour + 3]) - _mean(kept.grid[4 * colour + 3])
        for source in range(3):
            channel = 4 * colour + source
            gap += (_mean(kept.latest[channel]) - _mean(kept.grid[channel])) * _mean(kept.seen[source])
        largest = max(largest, abs(gap))
    return largest


@routine
def _approach(state: Any, kept: Any, shares: Any) -> None:
    (_, rows, columns), slowly = kept.grid.shape, _slowly(state.seconds, FOLLOW_SECONDS)
    slowly = min(slowly, _CREEP * state.seconds / (_distance(kept) + 1e-9))
    # Estimates that come seldom are spread over the time between them.
    fastest = max(slowly, state.seconds / state.interval) if state.is_paced and state.interval > state.seconds else 1.0
    overall, count = min(max(slowly, state.hurry), fastest), rows * columns
    for at in range(count):
        shares[at] = clamp(_own_hurry(kept, at // columns, at % columns), overall, fastest)
    for channel in range(12):
        grid, latest = kept.grid[channel].flat, kept.latest[channel].flat
        for at in range(count):
            kept.work[at] = latest[at] - grid[at]
        # A light changes the network's view of the whole picture. Cells near it hurry only with what is their own.
        common = middle(kept.work[:count])
        for at in range(count):
            grid[at] += common * float32(overall) + (latest[at] - grid[at] - common) * shares[at]
