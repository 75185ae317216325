"""A bounded queue of frames between two threads."""

from __future__ import annotations

import threading
from collections import deque
from typing import Generic, Iterator, TypeVar

Item = TypeVar("Item")


class Channel(Generic[Item]):
    """When it is full, a `lossy` channel drops its oldest frame, and any other makes the sender wait."""

    def __init__(self, capacity: int, lossy: bool) -> None:
        self._capacity, self._lossy = capacity, lossy
        self._frames: deque[Item] = deque()
        self._changed = threading.Condition()
        self.closed = False
        self.dropped = 0

    def send(self, frame: Item) -> bool:
        """False once the channel is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._lossy or self.closed or len(self._frames) < self._capacity)
            if self.closed:
                return False
            if len(self._frames) == self._capacity:
                self._frames.popleft()
                self.dropped += 1
            self._frames.append(frame)
            self._changed.notify_all()
            return True

    def close(self, discard: bool = False) -> None:
        """The receiver still gets what is waiting, unless that is discarded."""
        with self._changed:
            self.closed = True
            if discard:
                self._frames.clear()
            self._changed.notify_all()

    def __len__(self) -> int:
        return len(self._frames)

    def __iter__(self) -> Iterator[Item]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._frames or self.closed)
                if not self._frames:
                    return
                frame = self._frames.popleft()
                self._changed.notify_all()
            yield frame
