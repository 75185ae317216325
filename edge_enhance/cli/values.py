"""Reading option values. A bad one is a usage error."""

from __future__ import annotations

import re
from contextlib import suppress
from enum import Enum
from fractions import Fraction

from typer import BadParameter

MODEL_RANGE_HELP = "Black and white to your own model: 0..1 (the default), -1..1 or 0..255."
WEIGHTS_HELP = "EEI's weights for time, complexity and memory."


class Model(str, Enum):
    u3lie = "u3lie"
    recad = "recad"
    recad_lite = "recad-lite"


class Device(str, Enum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class Precision(str, Enum):
    fp16 = "fp16"
    fp32 = "fp32"


class Format(str, Enum):
    onnx = "onnx"
    c = "c"


class Target(str, Enum):
    x86_64 = "x86_64"
    aarch64 = "aarch64"


class Runtime(str, Enum):
    tensorrt = "tensorrt"
    onnxruntime = "onnxruntime"
    pytorch = "pytorch"


class Matrix(str, Enum):
    bt601 = "bt601"
    bt709 = "bt709"
    bt2020 = "bt2020"


class Range(str, Enum):
    full = "full"
    limited = "limited"


class Transport(str, Enum):
    tcp = "tcp"
    udp = "udp"


def parse_strength(text: str) -> float | str:
    with suppress(ValueError):
        if text == "auto" or 0 <= float(text) <= 1:
            return text if text == "auto" else float(text)
    raise BadParameter("give auto or a number from 0 to 1", param_hint="--strength")


def parse_range(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    number = r"(-?\d{1,6}(?:\.\d{1,9})?)"
    found = re.fullmatch(rf"{number}\.\.{number}", text)
    if not found or float(found[1]) >= float(found[2]):
        raise BadParameter("give black and white, such as 0..1, -1..1 or 0..255", param_hint="--model-range")
    return float(found[1]), float(found[2])


def parse_weights(text: str) -> tuple[float, ...]:
    found = re.fullmatch(":".join([r"(\d{1,6}(?:\.\d{1,9})?)"] * 3), text)
    if not found or not any(map(float, found.groups())):
        raise BadParameter("give three weights, such as 8:1:1 or 9:0.5:0.5", param_hint="--weights")
    return tuple(map(float, found.groups()))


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
