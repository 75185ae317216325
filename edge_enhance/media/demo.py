"""A generated night flight along a street, so that the main job runs with no camera, data or network."""

from __future__ import annotations

import itertools
import time
from fractions import Fraction
from typing import Iterator

import numpy as np
from PIL import Image, ImageDraw

from ..errors import InputError
from ..frame import Frame
from .source import Source

DEFAULT_SIZE = (1920, 1080)
SECONDS = 4
_LARGEST_PIXELS = 7680 * 4320
# The street is painted at this size and repeats from left to right.
_WIDTH, _HEIGHT = 1280, 720
_ROAD_TOP, _ROAD_BOTTOM = 310, 410
_LAP_SECONDS = 12
_NOISE_SIGMA = 0.8
_NOISE_SHIFTS = 4096


class Demo(Source):
    """A `live` demo keeps time like a camera and does not end. Otherwise it runs as fast as it is read."""

    def __init__(
        self,
        size: tuple[int, int] | None = None,
        rate: Fraction | None = None,
        count: int | None = None,
        live: bool = False,
    ) -> None:
        super().__init__()
        self._width, self._height = size or DEFAULT_SIZE
        if self._width * self._height > _LARGEST_PIXELS:
            raise InputError(
                f"--size {self._width}x{self._height}: the demo goes up to 7680x4320; choose a smaller size"
            )
        self.name, self.live, self.rate = "the demo", live, rate or Fraction(30)
        self.frame_count = count or (None if live else max(1, round(SECONDS * self.rate)))

    def frames(self) -> Iterator[Frame]:
        random = np.random.default_rng(7)
        half = (-(-self._width // 2), -(-self._height // 2))
        bands = _night_street(random).convert("YCbCr").split()
        sizes = ((self._width, self._height), half, half)
        street = [
            np.tile(np.asarray(band.resize(size, Image.Resampling.BILINEAR)), 2) for band, size in zip(bands, sizes)
        ]
        # Noise wraps round in uint8, so keep the scene clear of both ends.
        street[0] = street[0].clip(3, 252)
        grain = random.standard_normal(self._width * self._height + _NOISE_SHIFTS, np.float32) * _NOISE_SIGMA
        noise = grain.round().clip(-3, 3).astype(np.int8).view(np.uint8)
        start = time.monotonic()
        for index in itertools.islice(itertools.count(), None if self.live else self.frame_count):
            seconds = float(index / self.rate)
            left = round(seconds / _LAP_SECONDS * half[0]) % half[0]
            luma = street[0][:, 2 * left : 2 * left + self._width].copy()
            self._add_walkers(luma, seconds)
            luma += noise[random.integers(_NOISE_SHIFTS) :][: luma.size].reshape(luma.shape)
            planes = [luma, *(plane[:, left : left + half[0]] for plane in street[1:])]
            if self.live:
                time.sleep(max(0.0, start + seconds - time.monotonic()))
            yield Frame(planes, "yuv420p", matrix="bt601", full_range=True, timestamp=seconds)

    def _add_walkers(self, luma: np.ndarray, seconds: float) -> None:
        """Small figures on the unlit paths: what the pilot is looking for."""
        for start, row, speed in ((0.55, 0.765, -0.06), (0.8, 0.77, -0.1), (0.4, 0.405, -0.055)):
            x, y = int((start + speed * seconds) % 1 * self._width), int(row * self._height)
            figure = luma[y : y + self._height // 55 + 1, x : x + self._width // 220 + 1]
            figure[:] = np.minimum(figure, 240) + 12


def _night_street(random: np.random.Generator) -> Image.Image:
    surfaces = np.asarray(_paint_street(random), np.float32) / 255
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


def _paint_street(random: np.random.Generator) -> Image.Image:
    """The street's colours by day."""
    picture = Image.new("RGB", (_WIDTH, _HEIGHT), (84, 122, 70))
    draw = ImageDraw.Draw(picture)
    draw.rectangle((0, _ROAD_TOP - 22, _WIDTH, _ROAD_BOTTOM + 22), (176, 172, 164))
    draw.rectangle((0, _ROAD_TOP, _WIDTH, _ROAD_BOTTOM), (104, 104, 108))
    draw.rectangle((0, 545, _WIDTH, 572), (168, 152, 120))
    for x in range(0, _WIDTH, 64):
        draw.rectangle((x, 358, x + 32, 361), (250, 250, 240))
    for x in range(10, _WIDTH, 160):
        roof = random.choice([(190, 96, 72), (136, 140, 156), (204, 192, 170)])
        top, width = int(random.integers(90, 150)), int(random.integers(100, 136))
        draw.rectangle((x + 40, 250, x + 62, _ROAD_TOP - 22), (176, 172, 164))
        draw.rectangle((x, top, x + width, 250), tuple(roof))
        draw.rectangle((x, top, x + width, (top + 250) // 2), tuple(roof * 3 // 4))
        draw.rectangle((x + 20, top + 14, x + 34, top + 28), (60, 60, 64))
    for x in range(30, _WIDTH - 60, 135):
        y = int(random.choice((_ROAD_TOP + 8, _ROAD_BOTTOM - 32)))
        paint = random.choice([(240, 240, 240), (220, 50, 44), (60, 110, 220), (236, 200, 60)])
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
