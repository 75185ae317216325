"""Underwater quality on held-out data, with default settings: python benchmarks/water_quality.py DATA [MODEL]..."""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from edge_enhance import Enhancer, metrics
from edge_enhance.media.stills import find_stills, read_rgb


def pairs(folder: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(zip(*(map(read_rgb, find_stills(folder / name)) for name in ("input", "reference"))))


def mean_score(measure, enhance, examples) -> float:
    return float(np.mean([measure(enhance(picture), reference) for picture, reference in examples]))


def full_size_loss(enhance: Enhancer, data: Path) -> float:
    """dB lost at the pictures' own size, against the same pairs at 256x256."""
    native = pairs(data / "uieb/test-native")
    small = [[np.asarray(Image.fromarray(one).resize((256, 256))) for one in pair] for pair in native]
    return mean_score(metrics.psnr, enhance, small) - mean_score(metrics.psnr, enhance, native)


def line_contrast(enhance: Enhancer, picture: np.ndarray) -> float:
    """What is left of one-pixel lines drawn on a picture."""
    lined = picture.copy()
    lined[:, 8:-8:16] = lined[:, 8:-8:16] * 0.8
    planes = metrics.luma(lined), metrics.luma(enhance(lined))
    before, after = (np.mean(plane[:, 7:-9:16] - plane[:, 8:-8:16]) for plane in planes)
    return float(after / before)


def open_water(enhance: Enhancer) -> dict[str, float]:
    """The worst of several blue-green gradients whose red is only noise."""
    margins, gains = [], []
    for top, bottom in (((140, 170), (60, 90)), ((90, 200), (30, 110)), ((160, 150), (90, 80)), ((60, 70), (20, 30))):
        water = np.empty((1080, 1920, 3), np.uint8)
        water[..., 0] = np.random.default_rng(0).integers(0, 4, water.shape[:2])
        water[..., 1:] = np.linspace(top, bottom, len(water)).round()[:, None]
        after = enhance(water).astype(float)
        margins.append((after[..., 2] - after[..., 0]).mean(1).min())
        gains.append(np.diff(after[..., 0]).std() / np.diff(water[..., 0].astype(float)).std())
    return {"open water, blue over red": min(margins), "open water, red noise gain": max(gains)}


def measure(enhance: Enhancer, data: Path) -> dict[str, float]:
    figures = {}
    for name in ("lsui", "uieb"):
        examples = pairs(data / name / "test")
        figures[f"{name} dB"] = mean_score(metrics.psnr, enhance, examples)
        figures[f"{name} SSIM"] = mean_score(metrics.ssim, enhance, examples)
    photos = map(read_rgb, find_stills(data / "day/test"))
    return {
        **figures,
        "dB lost at full size": full_size_loss(enhance, data),
        "least line contrast": min(line_contrast(enhance, one) for one, _ in pairs(data / "uieb/test-native")),
        **open_water(enhance),
        "surfacing dB": min(metrics.psnr(enhance(photo), photo) for photo in photos),
    }


if __name__ == "__main__":
    for model in sys.argv[2:] or ("recad", "recad-lite"):
        print(model)
        for name, value in measure(Enhancer(model), Path(sys.argv[1])).items():
            print(f"  {name:28} {value:.3f}")
