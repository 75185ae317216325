"""Everything that the commands print. It goes to standard error, which leaves standard output free for data."""

from __future__ import annotations

import logging
from typing import Any

from rich import progress
from rich.console import Console
from rich.text import Text

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: str) -> str:
    """One line, whatever a file's name holds."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def say(text: str) -> None:
    console.print(printable(text))


class LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


class _Rate(progress.ProgressColumn):
    def render(self, task: Any) -> Text:
        latency = task.fields.get("latency")
        return Text(f"{task.speed or 0:.1f}/s" + (f", {1000 * latency:.0f} ms latency" if latency else ""))


def progress_bar() -> progress.Progress:
    """It shows only on a terminal."""
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        _Rate(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=5,
        disable=not console.is_terminal,
    )


def spinner(text: str) -> progress.Progress:
    """For work of unknown length. It too shows only on a terminal."""
    columns = (progress.SpinnerColumn(), progress.TextColumn(text), progress.TimeElapsedColumn())
    shown = progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    shown.add_task(text, total=None)
    return shown


class BarProgress:
    """Shows a job's `Progress` on a bar."""

    def __init__(self, bar: Any) -> None:
        self._bar, self._task = bar, bar.add_task("Starting", total=None)

    def begin(self, name: str, total: int | None) -> None:
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(printable(name), total=total)

    def advance(self, latency: float | None = None) -> None:
        self._bar.update(self._task, advance=1, latency=latency)

    def tell(self, text: str) -> None:
        say(text)
