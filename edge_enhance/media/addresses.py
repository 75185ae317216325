"""Telling what an input or an output names, and showing it without its password."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from ..errors import InputError

GSTREAMER_PREFIX = "gst:"
_URL = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)
_USER = re.compile(r"(://[^:/@\s]*:).*@", re.DOTALL)
_FIELD = re.compile(r"""((?:pass(?:word|wd|phrase)?|pwd?|token|secret|key)=)("[^"]*"|'[^']*'|[^&\s]+)""", re.IGNORECASE)
_EXAMPLES = {
    "rtsp": "rtsp://192.168.144.25:8554/main.264",
    "rtp": "rtp://192.168.2.1:5600",
    "udp": "udp://192.168.2.1:5600",
    "http": "http://127.0.0.1:8080",
    "csi": "csi://0",
}
_DEFAULT_PORTS = {"rtsp": 554, "csi": 0}


def hide_passwords(text: str) -> str:
    """Also where a password holds @ or /, or is a field of its own, as some cameras want it."""
    return _FIELD.sub(r"\1***", _USER.sub(r"\1***@", text))


def kind_of(text: str) -> str:
    """A URL's scheme, or "gst", "pipe", "camera", "window", "preview" or "file"."""
    url = _URL.match(text)
    if text.startswith(GSTREAMER_PREFIX):
        return "gst"
    if url:
        return url[1].lower()
    if re.fullmatch(r"/dev/(video\d+|v4l/.+)", text):
        return "camera"
    return {"-": "pipe", "window": "window", "preview": "preview"}.get(text, "file")


class Address(NamedTuple):
    url: str
    """With its password. Show `name` instead."""
    scheme: str
    host: str
    port: int

    @property
    def name(self) -> str:
        return hide_passwords(self.url)

    @property
    def place(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: str, schemes: tuple[str, ...]) -> Address:
    """Without a host it is loopback."""
    scheme, name = kind_of(text), hide_passwords(text)
    if scheme not in schemes:
        raise InputError(f"{name}: not supported here; use {', '.join(f'{one}://' for one in schemes)} or a file")
    example = f"write it like {_EXAMPLES[scheme]}"
    try:
        parts = urlsplit(text)
        host, port = parts.hostname or "", _DEFAULT_PORTS.get(scheme) if parts.port is None else parts.port
        host.encode("idna")
    except ValueError:
        escapes = ", with %2F, %3F and %23 for /, ? and # in a password" * ("@" in text)
        raise InputError(f"{name}: its host or port cannot be read; {example}{escapes}") from None
    if port is None or (port == 0 and scheme in ("rtp", "udp", "rtsp")):
        raise InputError(f"{name}: has no port; {example}")
    if scheme == "rtsp":
        is_wrong = not host or any(letter.isspace() or not letter.isprintable() for letter in text)
    else:
        is_wrong = bool(parts.path.strip("/") or parts.query or parts.fragment or parts.username)
    if is_wrong or (scheme == "csi" and not host.isdecimal()):
        raise InputError(f"{name}: not an address of that kind; {example}")
    return Address(scheme + text[len(scheme) :], scheme, host or "127.0.0.1", port)
