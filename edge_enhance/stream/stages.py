"""Threads that an interrupt or a failure stops together, and that can be left behind if they are stuck."""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Callable, Hashable, Iterable, Mapping

GRACE_SECONDS = 1.5


class Stages:
    """The calling thread only waits. An interrupt can land on any instruction, and could leave a lock held."""

    def __init__(self, work: Mapping[Hashable, Callable[[], None]], stop: Callable[[], None]) -> None:
        self.errors: list[BaseException] = []
        self.ended: set[Hashable] = set()
        self._stop = stop
        self._wake: SimpleQueue[None] = SimpleQueue()
        # Stages wait here until all have started, so an interrupt before that finds none using the source or a sink.
        self._gate: SimpleQueue[None] = SimpleQueue()
        for key, stage in work.items():
            threading.Thread(target=self._run, args=(key, stage), name="stage", daemon=True).start()

    def _run(self, key: Hashable, stage: Callable[[], None]) -> None:
        self._gate.put(self._gate.get())
        try:
            stage()
        except Exception as error:
            self._fail(error)
        finally:
            self.ended.add(key)
            self._wake.put(None)

    def _fail(self, error: BaseException) -> None:
        self.errors.append(error)
        self._stop()

    def wait(self, keys: Iterable[Hashable], may_leave: Callable[[], object] = lambda: False) -> None:
        """Until these stages end, or for a moment more once `may_leave` allows it."""
        awaited, deadline = set(keys), float("inf")
        while not awaited <= self.ended and time.monotonic() < deadline:
            try:
                self._gate.put(None)
                while not awaited <= self.ended and time.monotonic() < deadline:
                    deadline = min(deadline, time.monotonic() + GRACE_SECONDS) if may_leave() else deadline
                    with suppress(Empty):  # A signal that another thread caught is seen only when this one wakes.
                        self._wake.get(timeout=0.1)
            except KeyboardInterrupt as interrupt:
                self._fail(interrupt)

    def raise_first_error(self) -> None:
        if self.errors:
            raise next((error for error in self.errors if isinstance(error, Exception)), self.errors[0])
