"""Generated pictures."""

import numpy as np
from PIL import Image

from edge_enhance import Frame
from edge_enhance.formats import find_format
from edge_enhance.kernels.exposure import EXPOSURE


def texture(width, height, seed=0):
    """Blotches at several scales, in 0..1."""
    random = np.random.default_rng(seed)
    layers = []
    for cells in (4, 12, 40):
        coarse = random.random((cells, cells, 1)) * 0.8 + random.random((cells, cells, 3)) * 0.2
        picture = Image.fromarray((coarse * 255).astype(np.uint8)).resize((width, height), Image.Resampling.BICUBIC)
        layers.append(np.asarray(picture) / 255)
    return (np.mean(layers, 0) * 2 - 0.5).clip(0, 1)


def day(width=320, height=180, seed=0):
    return (texture(width, height, seed) * 190 + 25).round().astype(np.uint8)


def night(width=320, height=180, seed=0):
    return (texture(width, height, seed) ** 2 * 50 + 3).round().astype(np.uint8)


def water(width=320, height=180, seed=0):
    return (texture(width, height, seed) * (45, 90, 80) + (15, 80, 90)).round().astype(np.uint8)


def random_frame(name, width, height, seed=0, **tags):
    """Mostly dark noise that reaches both ends of the range, and so leaves the RGB gamut too."""
    layout, random = find_format(name), np.random.default_rng(seed)
    planes = []
    for kind in layout.planes:
        values = random.random(kind.shape(width, height))
        for index, letter in enumerate(kind.pattern):
            values[..., index] = (
                0.5 + 16 * (values[..., index] - 0.5) ** 5 if letter in "UV" else values[..., index] ** 4
            )
        planes.append((values * (2**layout.bits - 1)).round().astype(layout.dtype) << layout.shift)
    return Frame(planes, name, **tags)


def unchanged_exposure(is_same_scene=True):
    """A stream's exposure, one frame after the last."""
    state = np.zeros(1, EXPOSURE)
    state["is_same_scene"], state["frames_since_history"], state["gains"], state["seconds"] = (
        is_same_scene,
        1,
        1,
        1 / 30,
    )
    return state
