"""The matrix as a picture: a line for each path, and on it a bar for each size that spans the formats."""

from __future__ import annotations

import math

from PIL import Image, ImageDraw, ImageFont

_COLOURS = ("#b0b0b0", "#0072b2", "#56b4e9", "#000000", "#009e73", "#e69f00", "#d55e00", "#cc79a7")
_NAMES, _PANEL, _TOP, _LINE = 190, 520, 78, 36
_TICKS = (0.3, 1, 3, 10, 30)
_SPAN = (0.2, 100)


def draw(rows: list[dict]) -> Image.Image:
    widths, sizes = (list(dict.fromkeys(row[key] for row in rows)) for key in ("vectors", "size"))
    paths = list(dict.fromkeys((row["interface"], row["model"]) for row in rows))
    image = Image.new("RGB", (_NAMES + _PANEL * max(len(widths), 2), _TOP + _LINE * len(paths) + 8), "white")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(14)

    def across(panel: int, nanoseconds: float) -> float:
        share = math.log(nanoseconds / _SPAN[0]) / math.log(_SPAN[1] / _SPAN[0])
        return _NAMES + _PANEL * (panel + 0.95 * min(max(share, 0), 1))

    for index, size in enumerate(sizes):
        pen.rectangle((_NAMES + 125 * index, 10, _NAMES + 125 * index + 14, 20), _COLOURS[index])
        pen.text((_NAMES + 125 * index + 20, 15), size, "black", font, "lm")
    for line, path in enumerate(paths):
        pen.rectangle((0, _TOP + _LINE * line, image.width, _TOP + _LINE * (line + 1)), ("#f2f2f2", "white")[line % 2])
        pen.text((8, _TOP + _LINE * (line + 0.5)), ", ".join(path), "black", font, "lm")
    for panel, bits in enumerate(widths):
        pen.text((across(panel, 4), 44), f"Nanoseconds a pixel, with {bits}-bit vectors", "black", font, "mm")
        for tick in _TICKS:
            pen.line((across(panel, tick), _TOP, across(panel, tick), image.height), "#cccccc")
            pen.text((across(panel, tick), _TOP - 11), f"{tick:g}", "black", font, "mm")
    spans: dict[tuple[int, int, int], list[float]] = {}
    for row in rows:
        place = widths.index(row["vectors"]), paths.index((row["interface"], row["model"])), sizes.index(row["size"])
        spans.setdefault(place, []).append(row["ns_a_pixel"])
    for (panel, line, size), times in spans.items():
        top = _TOP + _LINE * line + 2 + 4 * size
        pen.rectangle((across(panel, min(times)) - 3, top, across(panel, max(times)) + 3, top + 2), _COLOURS[size])
    return image.quantize(64)
