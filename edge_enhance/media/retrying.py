"""Trying a link again, less often as it stays down, and saying so only when something changes."""

from __future__ import annotations

import logging
import time

from ..errors import reason

log = logging.getLogger(__name__)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 0.5
_STEADY_SECONDS = 0.5
_REMEDIES = {
    "HTTPUnauthorizedError": "the server refused the login; check the user and password in the URL",
    "HTTPForbiddenError": "the server forbids it; check the user's rights",
    "HTTPNotFoundError": "the server has no such stream; check the path, or start what publishes it",
    "ConnectionRefusedError": "nothing listens there; check the address, or start the server",
    **dict.fromkeys(("ExitError", "TimeoutError"), "it does not answer; check the address, the link and its power"),
}


def link_trouble(error: BaseException) -> str:
    """A network error's cause and remedy."""
    return _REMEDIES.get(type(error).__name__, f"the link failed ({reason(error)}); check the address and the network")


class Retries:
    def __init__(self, name: str) -> None:
        self._name, self._pause, self._tried = name, 0.0, 0.0
        self._said: set[str] = set()

    @property
    def seconds_to_wait(self) -> float:
        """Counted from the start of the last try, so a link that was long up is tried again at once."""
        return max(0.0, self._tried + self._pause - time.monotonic())

    def begin(self) -> None:
        self._tried = time.monotonic()

    def failed(self, trouble: str) -> None:
        self._pause = min(max(2 * self._pause, _FIRST_PAUSE), _LONGEST_PAUSE)
        if trouble not in self._said and len(self._said) < 3:
            self._said.add(trouble)
            log.warning("%s: %s. Trying again until it works.", self._name, trouble)

    def works(self) -> None:
        if self._pause and time.monotonic() - self._tried > _STEADY_SECONDS:
            log.warning("%s: working again.", self._name)
            self._pause = 0.0
            self._said.clear()
