"""A comparison as files: JSON, two CSV tables and one page."""

from __future__ import annotations

import csv
import io
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, Iterable

from ..errors import InputError
from ..files import atomic_output, check_output
from .comparison import Comparison
from .page import page
from .scores import COLUMNS

EVALUATION_VERSION = 1
NAMES = ("evaluation.json", "summary.csv", "pictures.csv", "index.html")


def check_folder(folder: Path, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; give a folder with -o")
    for name in NAMES if folder.exists() else ():
        check_output(folder / name, overwrite=overwrite)


def write_reports(result: Comparison, folder: Path, overwrite: bool) -> None:
    summaries = [{"model": entry.name, **entry.summary} for entry in result.entries]
    pictures = [
        {"model": entry.name, "picture": name, **scores}
        for entry in result.entries
        for name, scores in entry.pictures.items()
    ]
    models = [
        {**summary, "cost": entry.cost and asdict(entry.cost), "baseline": entry.baseline and asdict(entry.baseline)}
        for summary, entry in zip(summaries, result.entries)
    ]
    content = {"version": EVALUATION_VERSION, "data": result.data, "settings": asdict(result.request)}
    content.update(models=models, pictures=pictures, notes=result.notes)
    texts = (json.dumps(content, indent=2, default=str) + "\n", _table(summaries), _table(pictures), page(result))
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in zip(NAMES, texts):
        with atomic_output(folder / name, overwrite=overwrite) as partial:
            partial.write_bytes(text.encode(errors="backslashreplace"))


def _table(rows: list[dict[str, Any]]) -> str:
    names = [name for name in ("model", "picture", *COLUMNS) if any(name in row for row in rows)]
    text = io.StringIO()
    csv.writer(text).writerows([names, *(_cells(row.get(name) for name in names) for row in rows)])
    return text.getvalue()


def _cells(values: Iterable[Any]) -> list[Any]:
    """A spreadsheet would run a name that starts like a formula."""
    return [f"'{value}" if isinstance(value, str) and value[:1] in "=+-@\t\r" else value for value in values]
