"""A folder job's record of what it has made, from what, and how. It lets a later run skip exactly that."""

from __future__ import annotations

import fcntl
import json
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import InputError

NAME = ".edge-enhance-journal"
FORMAT_VERSION = 1


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


class Journal:
    """One JSON object a line, only ever appended to. A job is entered as begun before its outputs can appear."""

    def __init__(self, folder: Path, settings: str) -> None:
        self._folder, self._settings = folder, settings
        self._lock = threading.Lock()
        self._file = (folder / NAME).open("a+", encoding="ascii", errors="replace")
        self._entries: dict[str, dict[str, Any]] = {}
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            self.close()
            raise InputError(f"{folder}: another run is writing to it; wait for that one to end") from error
        self._file.seek(0)
        for line in self._file:
            with suppress(ValueError, KeyError, TypeError):  # A kill may cut a line short.
                entry = json.loads(line)
                if entry["version"] == FORMAT_VERSION:
                    self._entries[entry["output"]] = entry

    def is_done(self, source: Path, output: Path) -> bool:
        entry = self._entries.get(self._name(output), {})
        if not output.is_file() or (entry.get("source"), entry.get("settings")) != (_stamp(source), self._settings):
            return False
        # Outputs appear whole or not at all. So if a run died after `begin`, a changed file is its finished work.
        return entry.get("made") == _stamp(output) if "made" in entry else entry.get("replaces") != _stamp(output)

    def knows(self, output: Path) -> bool:
        return self._name(output) in self._entries

    def begin(self, source: Path, output: Path) -> None:
        self._enter(source, output, replaces=_stamp(output) if output.exists() else None)

    def end(self, source: Path, output: Path, succeeded: bool) -> None:
        self._enter(source, output, made=_stamp(output) if succeeded else None)

    def close(self) -> None:
        self._file.close()

    def _name(self, output: Path) -> str:
        return output.relative_to(self._folder).as_posix()

    def _enter(self, source: Path, output: Path, **state: list[int] | None) -> None:
        entry = {"output": self._name(output), "source": _stamp(source), "settings": self._settings, **state}
        with self._lock:
            self._file.write("\n" + json.dumps({"version": FORMAT_VERSION, **entry}))
            self._file.flush()
