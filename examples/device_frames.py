"""Keep frames on the GPU, between a decoder and a detector that are there too: python examples/device_frames.py

CuPy's, PyCUDA's and torch's arrays go in and out in the same way as Numba's.
"""

import sys

import numpy as np
from numba import cuda

from edge_enhance import Enhancer

width, height = map(int, sys.argv[1:] or (3840, 2160))
step = Enhancer(device="cuda").stream()
decoded = cuda.to_device(np.full((height, width, 3), 12, np.uint8))
enhanced = cuda.device_array_like(decoded)
for index in range(2):
    step(decoded, out=enhanced, timestamp=index / 30)  # It is complete on return, and no pixel has left the device.
print(f"mean level {enhanced.copy_to_host().mean():.0f}")
