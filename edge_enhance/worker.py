"""A fresh process that runs functions on request.

Memory can be measured only in one. Low-priority work needs one too: as a thread, it could hold the interpreter lock
while it waits for a core, and stall the picture. So could PyAV 12, while it waits for an RTSP server.
"""

from __future__ import annotations

import os
import pickle
import select
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable

from .errors import EnhanceError, reason

_START = "import os, sys; os.nice({}); sys.path[:] = sys.argv[1:]; from {} import serve; serve()"
_LOWEST_PRIORITY = 19


class WorkerDiedError(EnhanceError):
    """Most often the system ended it for want of memory."""


class Worker:
    def __init__(self, *, idle: bool = False) -> None:
        command = [sys.executable, "-c", _START.format(idle * _LOWEST_PRIORITY, __name__), *sys.path]
        # In a session of its own, Ctrl-C does not reach it. It ends when its input does.
        self._process: Any = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
        )

    def call(self, function: Callable[..., Any], *arguments: Any, timeout: float | None = None) -> Any:
        """After a `TimeoutError` the worker is good only for closing."""
        try:
            pickle.dump((function, arguments), self._process.stdin, 5)
            self._process.stdin.flush()
            answered = timeout is None or select.select([self._process.stdout], [], [], timeout)[0]
            result = pickle.load(self._process.stdout) if answered else TimeoutError("no answer")
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            raise WorkerDiedError("a helper process ended early; close other programs to free memory") from error
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            with suppress(OSError):
                pipe.close()


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not land among the answers.
    with suppress(OSError):  # If memory runs out, this is the process to end.
        Path("/proc/self/oom_score_adj").write_text("1000")
    with suppress(EOFError):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            try:
                result = function(*arguments)
            except (EnhanceError, MemoryError) as error:
                result = MemoryError() if isinstance(error, MemoryError) else error
            except Exception as error:
                result = EnhanceError(f"a helper process failed ({reason(error)}); run edge-enhance doctor")
            pickle.dump(result, answers)
            answers.flush()
