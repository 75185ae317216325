"""A stream beside frame-by-frame calls: python benchmarks/video_quality.py PHOTO [CLIP_OR_FOLDER]... [--model M]"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Iterable, Iterator

import numpy as np
from PIL import Image

from edge_enhance import Enhancer, metrics
from edge_enhance.media.codec_frames import to_rgb
from edge_enhance.media.stills import find_stills, read_rgb
from edge_enhance.media.video_reader import VideoReader

SIZE = (960, 540)
SIGMA = 2


def view(photo: np.ndarray, left: float = 0, width: float = 0.5) -> np.ndarray:
    """A window on the photo, in shares of its width, as floats."""
    rows, columns = photo.shape[:2]
    box = (left * columns, rows * (1 - width) / 2, (left + width) * columns, rows * (1 + width) / 2)
    return np.asarray(Image.fromarray(photo).resize(SIZE, Image.Resampling.BILINEAR, box), np.float32)


def filmed(scenes: Iterable[np.ndarray], sigma: float = SIGMA, grey: bool = False) -> list[np.ndarray]:
    random = np.random.default_rng(0)
    noisy = (one + sigma * random.standard_normal((*one.shape[:2], 1 if grey else 3), np.float32) for one in scenes)
    return [one.round().clip(0, 255).astype(np.uint8) for one in noisy]


def streamed(enhance: Enhancer, frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    return map(enhance.stream(), frames)


def flicker_ratio(enhance: Enhancer, frames: list[np.ndarray]) -> float:
    return metrics.flicker(streamed(enhance, frames)) / metrics.flicker(map(enhance, frames))


def jitter(enhance: Enhancer, photo: np.ndarray, pixels_a_frame: float) -> float:
    gains = 1 + 0.05 * np.random.default_rng(1).standard_normal(30, np.float32)
    scenes = (view(photo, 0.2 + index * pixels_a_frame / SIZE[0] / 2) * gain for index, gain in enumerate(gains))
    return flicker_ratio(enhance, filmed(scenes))


def blinking(enhance: Enhancer, photo: np.ndarray) -> float:
    light = np.zeros(SIZE[::-1], bool)
    light[101:173, 203:275] = True
    scene = view(photo, 0.2)
    frames = filmed(np.where(light[..., None] & bool(index // 4 % 2), 255, scene) for index in range(32))
    return abs(np.diff([metrics.luma(one)[~light].mean() for one in streamed(enhance, frames)][3:])).max()


def cut(enhance: Enhancer, photo: np.ndarray) -> float:
    """The worst of another scene, all lights coming on, and a lamp over a tenth of the scene."""
    scene, errors = view(photo, 0.2), []
    lit = scene.copy()
    lit[200:400, 300:560] = lit[200:400, 300:560] * 4 + 60
    for after in (view(photo, 0.45)[::-1] * 0.6, scene * 2, lit):
        results = list(streamed(enhance, filmed([scene] * 6 + [after] * 4)))
        settled = list(streamed(enhance, filmed([after] * 6)))[-1]
        errors.append(abs(metrics.luma(results[-1]).mean() - metrics.luma(settled).mean()))
    return max(errors)


def gain(enhance: Enhancer, scenes: list[np.ndarray], sigma: float = SIGMA) -> float:
    """dB closer to the enhanced clean scene than frame-by-frame output is."""
    truths, frames = [enhance(one) for one in filmed(scenes, 0)], filmed(scenes, sigma)
    scores = [
        [metrics.psnr(one, truth) for one, truth in zip(results, truths)][5:]
        for results in (streamed(enhance, frames), map(enhance, frames))
    ]
    return np.mean(scores[0]) - np.mean(scores[1])


def ghost(enhance: Enhancer, photo: np.ndarray, speed: int) -> float:
    """The share of a faint walker's contrast that is kept. The noise is grey, which hides it best."""
    scene, masks = view(photo, 0.2) + 4, np.zeros((20, *SIZE[::-1]), bool)
    for index, mask in enumerate(masks):
        for top, left in np.ndindex(12, 4):
            mask[20 + 41 * top :, 20 + 201 * left + speed * index :][:12, :6] = True
    films = filmed((scene + 3 * SIGMA * mask[..., None] for mask in masks), grey=True), filmed([scene] * 20, grey=True)
    contrasts = []
    for present, absent in ((streamed(enhance, one) for one in films), (map(enhance, one) for one in films)):
        steps = [(metrics.luma(a) - metrics.luma(b))[mask].mean() for a, b, mask in zip(present, absent, masks)]
        contrasts.append(np.mean(steps[8:]))
    return contrasts[0] / contrasts[1]


def measure(enhance: Enhancer, photo: np.ndarray) -> dict[str, float]:
    moves = [[view(photo, index * share / 2) for index in range(14)] for share in (0.0005, 0.002, 0.01, 0.03)]
    moves += [[view(photo, (1 - w) / 2, w) for w in 0.7 * (1 - share) ** np.arange(14)] for share in (0.003, 0.03)]
    return {
        "flicker under jitter, still": jitter(enhance, photo, 0),
        "flicker under jitter, panning": jitter(enhance, photo, 1),
        "step beside a blinking light": blinking(enhance, photo),
        "error 3 frames after a cut": cut(enhance, photo),
        "dB gained, still": gain(enhance, [view(photo, 0.2)] * 12),
        "least dB gained, moving": min(gain(enhance, scenes) for scenes in moves),
        "least contrast kept": min(ghost(enhance, photo, speed) for speed in (1, 2, 3, 8)),
    }


def clip_frames(path: Path) -> list[np.ndarray]:
    if path.is_dir():
        return [read_rgb(one) for one in find_stills(path)]
    return [to_rgb(frame).planes[0] for frame in VideoReader(path).frames()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("clips", type=Path, nargs="*")
    parser.add_argument("--model", default="u3lie")
    arguments = parser.parse_args()
    enhancer = Enhancer(arguments.model)
    for name, value in measure(enhancer, read_rgb(arguments.photo)).items():
        print(f"{name:32} {value:.3f}")
    for path in arguments.clips:
        print(f"flicker in {path}: {flicker_ratio(enhancer, clip_frames(path)):.3f}")
