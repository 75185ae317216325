"""Finding a host, and saying why a port cannot be had."""

from __future__ import annotations

import errno
import socket
from contextlib import contextmanager
from typing import Any, Iterator

from ..errors import InputError, reason
from .addresses import Address

_REMEDIES = {
    errno.EADDRINUSE: "the port is in use; stop the program that holds it, or choose another port",
    errno.EADDRNOTAVAIL: "not an address of this machine; give one of its own, or 0.0.0.0 for all of them",
    errno.EACCES: "ports below 1024 need root; choose a higher one",
}


def resolve(address: Address) -> tuple[socket.AddressFamily, Any]:
    """IPv4 comes first, since `localhost` means that to most ground stations."""
    family, *_, place = min(socket.getaddrinfo(address.host, address.port, type=socket.SOCK_DGRAM))
    return family, place


@contextmanager
def listening_errors(address: Address) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, f"cannot be listened on ({reason(error)}); check the address")
        raise InputError(f"{address.name}: {remedy}") from error
