"""Night quality of a model on held-out data, with default settings: python benchmarks/quality.py DATA [--model FILE]"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

from edge_enhance import Enhancer, metrics
from edge_enhance.media.stills import find_stills, read_rgb


def night_figures(enhance: Enhancer, data: Path) -> dict[str, float]:
    rows = []
    for path in find_stills(data / "night/test"):
        before = read_rgb(path)
        after = enhance(before)
        detail = metrics.lit_detail(before, after)
        rows.append((metrics.luma(after).mean() / 255, 100 * metrics.clipped_share(before, after), detail))
    return dict(zip(("mean luma", "clipped %", "lit detail"), np.nanmean(np.array(rows, float), 0)))


def day_figures(enhance: Enhancer, data: Path) -> dict[str, float]:
    """Each is the worst over the photographs."""
    whole, shadowed, steps = [], [], []
    for path in find_stills(data / "day/test"):
        photo = read_rgb(path)
        whole.append(metrics.psnr(enhance(photo), photo))
        for turns in range(4):
            turned = np.rot90(photo, turns).copy()
            third = len(turned) // 3
            turned[:third] //= 10
            shadowed.append(metrics.psnr(enhance(turned)[third:], turned[third:]))
        small = np.ascontiguousarray(photo[::3, ::3])
        tables = (np.rint(np.arange(256) * share).astype(np.uint8) for share in np.linspace(1, 0.05, 201))
        steps.append(abs(np.diff([metrics.luma(enhance(table[small])).mean() for table in tables])).max())
    return {"daylight dB": min(whole), "daylight beside a shadow dB": min(shadowed), "largest dusk step": max(steps)}


def measure(enhance: Enhancer, data: Path) -> dict[str, float]:
    dark, lit = (find_stills(data / "lol/test" / name) for name in ("input", "reference"))
    lens = np.random.default_rng(0).normal(4, 2, (1080, 1920, 3)).round().clip(0).astype(np.uint8)
    return {
        **night_figures(enhance, data),
        **day_figures(enhance, data),
        "LOL dB": np.mean([metrics.psnr(enhance(read_rgb(a)), read_rgb(b)) for a, b in zip(dark, lit)]),
        "covered lens luma": metrics.luma(enhance(lens)).mean(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="u3lie")
    parser.add_argument("--exact", action="store_true")
    arguments = parser.parse_args()
    for name, value in measure(Enhancer(arguments.model, exact=arguments.exact), arguments.data).items():
        print(f"{name:28} {value:.3f}")
