"""A comparison as one HTML page that needs no other file."""

from __future__ import annotations

from base64 import b64encode
from html import escape
from pathlib import Path
from string import Template

from .charts import COLOURS, distributions, quality_against_speed
from .comparison import Comparison
from .scores import COLUMNS, defined, shown

_QUALITIES = {"psnr": "PSNR, higher is better", "pi": "PI, lower is better", "uiqm": "UIQM, higher is better"}
_DISTRIBUTIONS = ("luminance", "contrast", "entropy", "sharpness")


def table_rows(result: Comparison) -> list[list[str]]:
    """A measure to a row, and a model to a column."""
    summaries = [entry.summary for entry in result.entries]
    return [
        [title, *(shown(one.get(name)) for one in summaries)]
        for name, title in COLUMNS.items()
        if defined(summaries, name)
    ]


def page(result: Comparison) -> str:
    entries = result.entries
    labels = [
        f'<span class="key s{index % COLOURS}">{escape(entry.name)}</span>' for index, entry in enumerate(entries)
    ]
    series = {name: [defined(entry.pictures.values(), name) for entry in entries] for name in _DISTRIBUTIONS}
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return template.substitute(
        title=escape(result.data.name or str(result.data)),
        about="{} pictures scored. Speed and memory are for one {}x{} frame.".format(
            len(entries[0].pictures), *result.request.size
        ),
        head="".join(f"<th>{label}" for label in labels),
        rows="".join(f"<tr><th>{row[0]}<td>{'<td>'.join(row[1:])}" for row in table_rows(result)),
        notes="".join(f"<li>{escape(note)}" for note in result.notes),
        legend=" ".join(labels),
        speed="".join(_speed_plot(result, name, title) for name, title in _QUALITIES.items()),
        distributions="".join(distributions(COLUMNS[name], found) for name, found in series.items() if any(found)),
        choices="".join(f"<option>{escape(entry.name)}" for entry in entries[1:]),
        sliders="".join(_slider(result, name) for name in entries[0].shown),
    )


def _speed_plot(result: Comparison, name: str, title: str) -> str:
    points = {
        index: (entry.name, entry.summary["fps"], entry.summary[name])
        for index, entry in enumerate(result.entries)
        if index and entry.summary.get(name) is not None
    }
    untouched = result.entries[0].summary.get(name)
    return quality_against_speed(title, points, untouched) if points and untouched is not None else ""


def _slider(result: Comparison, name: str) -> str:
    pictures = ""
    for index, entry in enumerate(result.entries):
        source = f"data:image/jpeg;base64,{b64encode(entry.shown[name]).decode()}"
        pictures += f'<img alt="{escape(entry.name)}" {"hidden" * (index > 1)} src="{source}">'
    control = '<input type="range" aria-label="Before and after" value="50">'
    return f'<figure><div class="pair">{pictures}{control}</div><figcaption>{escape(name)}</figcaption></figure>'
