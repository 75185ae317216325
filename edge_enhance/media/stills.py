import numpy as np
from PIL import Image


def find_stills(f):
    return sorted(f.rglob("*.jpg"))


def read_rgb(p):
    return np.asarray(Image.open(p).convert("RGB"))
