"""A generated night flight, or a dive over a reef, so that the main job runs with no camera, data or network."""

from __future__ import annotations

import itertools
import time
from fractions import Fraction
from typing import Iterator

import numpy as np
from PIL import Image

from ..frame import Frame, check_within_8k
from .scenery import night_street, reef
from .source import USUAL_RATE, Source

DEFAULT_SIZE = (1920, 1080)
SECONDS = 4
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
        underwater: bool = False,
    ) -> None:
        super().__init__()
        self._paint = reef if underwater else night_street
        self._width, self._height = size or DEFAULT_SIZE
        check_within_8k(self._width, self._height, "the demo")
        self.name, self.live, self.rate = "the demo", live, rate or USUAL_RATE
        self.frame_count = count or (None if live else max(1, round(SECONDS * self.rate)))

    def frames(self) -> Iterator[Frame]:
        random = np.random.default_rng(7)
        half = (-(-self._width // 2), -(-self._height // 2))
        bands = self._paint(random).convert("YCbCr").split()
        sizes = ((self._width, self._height), half, half)
        scene = [
            np.tile(np.asarray(band.resize(size, Image.Resampling.BILINEAR)), 2) for band, size in zip(bands, sizes)
        ]
        # Noise wraps round in uint8, so keep the scene clear of both ends.
        scene[0] = scene[0].clip(3, 252)
        grain = random.standard_normal(self._width * self._height + _NOISE_SHIFTS, np.float32) * _NOISE_SIGMA
        noise = grain.round().clip(-3, 3).astype(np.int8).view(np.uint8)
        start = time.monotonic()
        for index in itertools.islice(itertools.count(), None if self.live else self.frame_count):
            seconds = float(index / self.rate)
            left = round(seconds / _LAP_SECONDS * half[0]) % half[0]
            luma = scene[0][:, 2 * left : 2 * left + self._width].copy()
            self._add_walkers(luma, seconds)
            luma += noise[random.integers(_NOISE_SHIFTS) :][: luma.size].reshape(luma.shape)
            planes = [luma, *(plane[:, left : left + half[0]] for plane in scene[1:])]
            if self.live:
                # After a stall it goes on from here, since a camera does not make up for lost frames either.
                start = max(start, time.monotonic() - seconds)
                time.sleep(max(0.0, start + seconds - time.monotonic()))
            yield Frame(planes, "yuv420p", matrix="bt601", full_range=True, timestamp=seconds)

    def _add_walkers(self, luma: np.ndarray, seconds: float) -> None:
        """Small figures, on the unlit paths or in the water: what the pilot is looking for."""
        for start, row, speed in ((0.55, 0.765, -0.06), (0.8, 0.77, -0.1), (0.4, 0.405, -0.055)):
            x, y = int((start + speed * seconds) % 1 * self._width), int(row * self._height)
            figure = luma[y : y + self._height // 55 + 1, x : x + self._width // 220 + 1]
            figure[:] = np.minimum(figure, 240) + 12
