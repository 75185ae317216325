"""Painted scenes, for the demo and for checking a graph or an engine on pictures that look like real ones."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageDraw

# Each is painted at this size and repeats from left to right.
_WIDTH, _HEIGHT = 1280, 720
_ROAD_TOP, _ROAD_BOTTOM = 310, 410
_HORIZON = 250


def night_street(random: np.random.Generator) -> Image.Image:
    surfaces = np.asarray(day_street(random), np.float32) / 255
    surfaces *= 1 + 0.05 * random.standard_normal((_HEIGHT, _WIDTH, 1), np.float32)
    light = np.full((_HEIGHT, _WIDTH, 3), (19, 21, 27), np.float32)
    lamps = [(160, _ROAD_TOP - 8), (800, _ROAD_BOTTOM + 8)]
    rows, columns = np.ogrid[:_HEIGHT, :_WIDTH]
    glare = np.zeros((_HEIGHT, _WIDTH, 1), np.float32)
    for x, y in lamps:
        squared = ((((columns - x + _WIDTH // 2) % _WIDTH - _WIDTH // 2) ** 2) + (rows - y) ** 2).astype(np.float32)
        light += (1 / (1 + squared / 90**2) ** 2)[..., None] * np.array((190, 150, 90), np.float32)
        glare[..., 0] += 400 / (1 + squared / 5**2) ** 2
    return Image.fromarray((surfaces * light + glare).clip(0, 255).astype(np.uint8))


def day_street(random: np.random.Generator) -> Image.Image:
    picture = Image.new("RGB", (_WIDTH, _HEIGHT), (84, 122, 70))
    draw = ImageDraw.Draw(picture)
    draw.rectangle((0, _ROAD_TOP - 22, _WIDTH, _ROAD_BOTTOM + 22), (176, 172, 164))
    draw.rectangle((0, _ROAD_TOP, _WIDTH, _ROAD_BOTTOM), (104, 104, 108))
    draw.rectangle((0, 545, _WIDTH, 572), (168, 152, 120))
    for x in range(0, _WIDTH, 64):
        draw.rectangle((x, 358, x + 32, 361), (250, 250, 240))
    for x in range(10, _WIDTH, 160):
        roof = np.asarray(random.choice([(190, 96, 72), (136, 140, 156), (204, 192, 170)]))
        top, width = int(random.integers(90, 150)), int(random.integers(100, 136))
        draw.rectangle((x + 40, 250, x + 62, _ROAD_TOP - 22), (176, 172, 164))
        draw.rectangle((x, top, x + width, 250), tuple(roof))
        draw.rectangle((x, top, x + width, (top + 250) // 2), tuple(roof * 3 // 4))
        draw.rectangle((x + 20, top + 14, x + 34, top + 28), (60, 60, 64))
    for x in range(30, _WIDTH - 60, 135):
        y = int(random.choice((_ROAD_TOP + 8, _ROAD_BOTTOM - 32)))
        paint = np.asarray(random.choice([(240, 240, 240), (220, 50, 44), (60, 110, 220), (236, 200, 60)]))
        draw.rounded_rectangle((x, y, x + 56, y + 24), 7, tuple(paint))
        for window in (x + 10, x + 36):
            draw.rectangle((window, y + 3, window + 7, y + 21), (36, 42, 50))
    for _ in range(46):
        x, y = int(random.integers(40, _WIDTH - 40)), int(random.choice((36, 480, 630, 680)) + random.integers(-16, 16))
        for radius, shade in ((30, 0), (22, 22), (12, 44)):
            draw.ellipse(
                (x - radius, y - radius, x + radius, y + radius), (40 + shade, 84 + shade * 3 // 2, 40 + shade)
            )
    return picture


def reef(random: np.random.Generator) -> Image.Image:
    """Water takes red first, and veils what is far with its own colour."""
    colours, distances = (np.asarray(layer, np.float32) for layer in _paint_reef(random))
    colours *= 1 + 0.07 * random.standard_normal((_HEIGHT, _WIDTH, 1), np.float32)
    passed = np.exp(-(distances[..., None] + 1.5) * np.array((0.3, 0.15, 0.16), np.float32))
    veil = np.linspace((34, 150, 168), (20, 104, 112), _HEIGHT, dtype=np.float32)[:, None]
    return Image.fromarray((colours * passed + veil * (1 - passed)).clip(0, 255).astype(np.uint8))


def _paint_reef(random: np.random.Generator) -> tuple[Image.Image, Image.Image]:
    """Its colours in air, and the metres to each point."""
    metres = 900 / (np.arange(_HEIGHT, dtype=np.float32) - _HORIZON).clip(20)
    picture = Image.new("RGB", (_WIDTH, _HEIGHT), (214, 194, 150))
    distances = Image.fromarray(np.tile(metres[:, None], _WIDTH))
    paint, measure = ImageDraw.Draw(picture), ImageDraw.Draw(distances)
    kinds = [(226, 84, 60), (236, 150, 50), (170, 90, 170), (110, 96, 80), (84, 76, 70), (150, 150, 70)]
    for row in np.sort(random.integers(_HORIZON + 40, _HEIGHT, 70)):
        column, size, colour = random.integers(_WIDTH), 130 / metres[row], np.asarray(random.choice(kinds))
        for height in np.sort(random.random(60)):
            x, y = column + random.normal(0, size * (0.55 - 0.4 * height)), row - height * size
            radius, shade = size * random.uniform(0.06, 0.16), random.uniform(0.25, 0.55) + 0.6 * height
            for lap in (-_WIDTH, 0, _WIDTH):
                box = (x + lap - radius, y - radius, x + lap + radius, y + radius)
                paint.ellipse(box, tuple(int(part * shade) for part in colour))
                measure.ellipse(box, float(metres[row]))
    return picture, distances
