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
        return Text(f"{task.speed or 0:.1f}/s")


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
