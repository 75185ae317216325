"""The page's plots, as inline SVG. A series' colour is the CSS class of its number."""

from __future__ import annotations

from html import escape
from typing import Callable, Sequence

import numpy as np

from .scores import shown

_WIDTH, _HEIGHT = 460, 290
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 435, 16, 242
_BINS = 16
COLOURS = 8
Scale = Callable[[float], float]


def _span(values: Sequence[float], margin: float) -> tuple[float, float]:
    low, high = min(values), max(values)
    room = (high - low) * margin if high > low else abs(high) * 0.1 or 1
    return low - room, high + room


def _frame(
    titles: tuple[str, str],
    spans: Sequence[tuple[float, float]],
    draw: Callable[[Scale, Scale], str],
    log: bool = False,
) -> str:
    """With `log`, horizontal values are powers of ten."""

    def across(value: float) -> float:
        return round(float(np.interp(value, spans[0], (_LEFT, _RIGHT))), 1)

    def down(value: float) -> float:
        return round(float(np.interp(value, spans[1], (_BOTTOM, _TOP))), 1)

    marks = []
    for x, y in zip(*(np.linspace(*span, 4) for span in spans)):
        marks.append(f'<path class="grid" d="M{across(x)} {_TOP}V{_BOTTOM}M{_LEFT} {down(y)}H{_RIGHT}"/>')
        marks.append(
            f'<text x="{across(x)}" y="{_BOTTOM + 16}" text-anchor="middle">{shown(10**x if log else x)}</text>'
        )
        marks.append(f'<text x="{_LEFT - 5}" y="{down(y) + 4}" text-anchor="end">{shown(y)}</text>')
    marks.append(f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_HEIGHT - 10}" text-anchor="middle">{titles[0]}</text>')
    marks.append(f'<text transform="translate(11 {_BOTTOM / 2}) rotate(-90)" text-anchor="middle">{titles[1]}</text>')
    label = f"{titles[1]} against {titles[0]}"
    marks.append(draw(across, down))
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{label}">{"".join(marks)}</svg>'


def quality_against_speed(title: str, points: dict[int, tuple[str, float, float]], untouched: float) -> str:
    """Each point is a name, frames a second and quality. The input's quality is a line."""
    speeds, qualities = np.log10([one[1] for one in points.values()]), [untouched, *(one[2] for one in points.values())]

    def draw(across: Scale, down: Scale) -> str:
        marks = [f'<path class="line s0" stroke-dasharray="5 4" d="M{_LEFT} {down(untouched)}H{_RIGHT}"/>']
        for (index, (name, _, quality)), speed in zip(points.items(), speeds):
            place = f'cx="{across(speed)}" cy="{down(quality)}"'
            marks.append(f'<circle class="s{index % COLOURS}" r="6" {place}><title>{escape(name)}</title></circle>')
        return "".join(marks)

    return _frame(("Frames a second", title), (_span(list(speeds), 0.15), _span(qualities, 0.15)), draw, log=True)


def distributions(title: str, series: Sequence[Sequence[float]]) -> str:
    edges = np.linspace(*_span([value for values in series for value in values], 0), _BINS + 1)
    shares = [np.histogram(values, edges)[0] / max(len(values), 1) for values in series]

    def draw(across: Scale, down: Scale) -> str:
        paths = ("".join(f"V{down(share)}H{across(edge)}" for share, edge in zip(one, edges[1:])) for one in shares)
        return "".join(
            f'<path class="line s{index % COLOURS}" d="M{_LEFT} {_BOTTOM}{path}V{_BOTTOM}"/>'
            for index, path in enumerate(paths)
        )

    return _frame((title, "Share of pictures"), ((edges[0], edges[-1]), (0, float(np.max(shares)))), draw)
