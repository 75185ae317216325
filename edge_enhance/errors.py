"""The exceptions that users meet. Each message is one line: the file or device, the cause, the remedy."""

from __future__ import annotations


class EnhanceError(Exception):
    """A fault that the user can put right."""


class InputError(EnhanceError, ValueError):
    """A picture, file or setting that cannot be used."""


class LinkError(EnhanceError):
    """A camera or a server is out of reach, for now. It is tried again."""


def newer_format(name: object, version: object) -> InputError:
    return InputError(f"{name}: has format version {version}, newer than this release reads; upgrade edge-enhance")


def reason(error: BaseException) -> str:
    """A library's error as a phrase, without the error number and path that `str` would add."""
    return " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".")
