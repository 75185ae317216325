"""Reading option values. A bad one is a usage error."""

from __future__ import annotations

import re
from contextlib import suppress
from enum import Enum
from fractions import Fraction

from typer import BadParameter


class Model(str, Enum):
    u3lie = "u3lie"


class Device(str, Enum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class Matrix(str, Enum):
    bt601 = "bt601"
    bt709 = "bt709"
    bt2020 = "bt2020"


class Range(str, Enum):
    full = "full"
    limited = "limited"


def parse_strength(text: str) -> float | str:
    with suppress(ValueError):
        if text == "auto" or 0 <= float(text) <= 1:
            return text if text == "auto" else float(text)
    raise BadParameter("give auto or a number from 0 to 1", param_hint="--strength")


def parse_size(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([1-9]\d{0,4})[xX]([1-9]\d{0,4})", text)
    if not found:
        raise BadParameter("give WIDTHxHEIGHT, such as 1920x1080", param_hint="--size")
    return int(found[1]), int(found[2])


def parse_rate(text: str) -> Fraction:
    if re.fullmatch(r"\d{1,6}(\.\d{1,6}|/[1-9]\d{0,5})?", text) and Fraction(1, 100) <= Fraction(text) <= 1000:
        return Fraction(text)
    raise BadParameter("give 0.01 to 1000 frames a second, such as 30 or 30000/1001", param_hint="--fps")


def parse_bitrate(text: str) -> int:
    found = re.fullmatch(r"(\d{1,10}(?:\.\d+)?)([km]?)", text.lower())
    bits = round(float(found[1]) * {"": 1, "k": 10**3, "m": 10**6}[found[2]]) if found else 0
    if not 10**3 <= bits <= 2 * 10**9:
        raise BadParameter("give 1k to 2000M bits a second, such as 8M", param_hint="--bitrate")
    return bits
