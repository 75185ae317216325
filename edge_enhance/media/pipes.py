"""Whole buffers through unbuffered pipes. A thread left waiting in a buffered one would abort Python's exit."""

from __future__ import annotations

import fcntl
import select
from contextlib import suppress
from typing import Any

_SET_PIPE_SIZE = 1031


def widen(pipe: Any) -> None:
    """A 4K frame would otherwise cross in two hundred pieces."""
    with suppress(OSError):
        fcntl.fcntl(pipe, _SET_PIPE_SIZE, 2**20)


def _wait(pipe: Any, event: int, timeout: float | None) -> None:
    poll = select.poll()
    poll.register(pipe, event)
    if not poll.poll(None if timeout is None else 1000 * timeout):
        raise TimeoutError


def read_exactly(pipe: Any, buffer: Any, timeout: float | None = None) -> int:
    """Fills `buffer`, unless the pipe ends first. Returns the bytes read. A `timeout` needs a non-blocking pipe."""
    view, filled = memoryview(buffer), 0
    while filled < len(view):
        count = pipe.readinto(view[filled:])
        if count == 0:
            break
        if count is None:
            _wait(pipe, select.POLLIN, timeout)
        filled += count or 0
    return filled


def write_all(pipe: Any, data: Any, timeout: float | None = None) -> None:
    view = memoryview(data).cast("B")
    while view:
        count = pipe.write(view)
        if count is None:
            _wait(pipe, select.POLLOUT, timeout)
        view = view[count or 0 :]
