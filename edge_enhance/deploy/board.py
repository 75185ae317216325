"""What this machine is."""

from __future__ import annotations

import platform
import re
import subprocess
from contextlib import suppress
from pathlib import Path

_ROOT = Path("/")


def _read(name: str) -> str:
    with suppress(OSError):
        return (_ROOT / name).read_text(errors="replace")
    return ""


def processor() -> str:
    named = re.search(r"model name\s*: (.*)", _read("proc/cpuinfo"))
    return named[1] if named else platform.machine()


def jetson() -> str | None:
    """The board and its L4T release, or None on any other machine."""
    release = re.search(r"R(\d+).*?REVISION: ([\d.]+)", _read("etc/nv_tegra_release"))
    model = _read("proc/device-tree/model").strip("\0\n") or "Jetson"
    return release and f"{model}, L4T {release[1]}.{release[2]}"


def power_mode() -> str | None:
    """A Jetson's, such as MAXN. None where it cannot be read, as in most containers."""
    with suppress(OSError, subprocess.SubprocessError):
        answer = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, timeout=10, check=False).stdout
        mode = re.search(r"Power Mode: *(.+)", answer)
        return mode and mode[1].strip()
    return None


def cameras() -> dict[Path, str]:
    return {
        _ROOT / "dev" / entry.name: _read(f"sys/class/video4linux/{entry.name}/name").strip() or "unnamed"
        for entry in sorted((_ROOT / "dev").glob("video[0-9]*"))
    }
