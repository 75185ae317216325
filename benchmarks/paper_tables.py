"""Our own measurement of two of the U3LIE paper's tables. Run `edge-enhance calibrate` first.

python benchmarks/paper_tables.py resolutions
python benchmarks/paper_tables.py ablation NIGHT_FOLDER
"""

from __future__ import annotations

import argparse
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from edge_enhance import Enhancer, metrics
from edge_enhance.media.stills import find_stills, read_rgb
from edge_enhance.metrics.calibration import load_calibration
from edge_enhance.metrics.model_cost import enhancer_cost
from edge_enhance.metrics.naturalness import naturalness

SIZES = ((854, 480), (1280, 720), (1920, 1080), (2560, 1440), (3840, 2160), (7680, 4320))
WEIGHTS = ((8, 1, 1), (9, 0.5, 0.5), (6, 2, 2), (9, 0, 1), (10, 0, 0))
CROP = 640


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def resolutions() -> None:
    """U3LIE on every pixel, at a PI of 100."""
    enhancer = Enhancer(exact=True)
    baseline = load_calibration(enhancer.device == "cuda")
    print(f"{enhancer.runtime}, against MobileNetV2 in {baseline.runtime}")
    print_row("Size", "ms", "G operations", "MB", "TF", "CF", "RF", *(":".join(map(str, one)) for one in WEIGHTS))
    for size in SIZES:
        cost = enhancer_cost(enhancer, size)
        parts = metrics.factors(cost, baseline)
        costs = f"{1000 * cost.seconds:.1f}", f"{cost.operations / 1e9:.2f}", f"{cost.memory / 1e6:.0f}"
        indices = (f"{metrics.eei(100, parts, weights):.1f}" for weights in WEIGHTS)
        print_row("{}x{}".format(*size), *costs, *("-" if one is None else f"{one:.3f}" for one in parts), *indices)


def ablation(data: Path, scratch: Path) -> None:
    """The paper's recipe, shortened to minutes: 500 steps on small crops, at a higher rate."""
    from edge_enhance.training.data import find_unpaired
    from edge_enhance.training.loop import Trainer
    from edge_enhance.training.recipe import load_recipe

    (scratch / "crops").mkdir()
    for index, picture in enumerate(map(read_rgb, find_stills(data / "train"))):
        top, left = (max(0, size - CROP) // 2 for size in picture.shape[:2])
        Image.fromarray(picture[top : top + CROP, left : left + CROP]).save(scratch / f"crops/{index}.bmp")
    short = {"epochs": 50, "batch": 6, "accumulate": 1, "patch": 160, "learning_rate": 5e-3, "halve_every": 0}
    paper = replace(load_recipe(Path(__file__).parent.parent / "export/u3lie-paper.toml", "u3lie"), **short)
    pictures = list(map(read_rgb, find_stills(data / "test")))

    def score(name: str, enhance) -> None:
        rows = [[*naturalness(one).values(), metrics.luma(one).mean() / 255] for one in map(enhance, pictures)]
        print_row(name, *(f"{value:.2f}" for value in np.nanmean(np.array(rows, float), 0)))

    print_row("Training", "NIQE", "BRISQUE", "PI", "Mean luma")
    score("The input", lambda picture: picture)
    for interval_loss, apa in product((False, True), repeat=2):
        recipe = replace(paper, apa=apa, interval_loss=interval_loss)
        sets = [find_unpaired(scratch / "crops", recipe)]
        trainer = Trainer(recipe, sets, scratch / "run", device="auto", overwrite=True)
        list(trainer.run())
        name = " and ".join(["APA"] * apa + ["interval loss"] * interval_loss) or "Neither"
        score(name, Enhancer(trainer.weights_path, exact=True, strength=1))
    score("The bundled weights, with default settings", Enhancer())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    tables = parser.add_subparsers(dest="table", required=True)
    tables.add_parser("resolutions")
    tables.add_parser("ablation").add_argument("data", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        resolutions() if arguments.table == "resolutions" else ablation(arguments.data, Path(folder))
