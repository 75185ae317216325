"""What the C shell and the kernels share. `job.h` and the model file are both written from this."""

from __future__ import annotations

import struct

import numpy as np

from ...formats import MATRICES
from ...frame import MAX_PIXELS, MAX_SIDE
from ...kernels import layers, lite
from ...weights import Weights

FORMATS = ("rgb24", "bgr24", "nv12", "yuv420p")
"""In the order of the header's `ee_format`. `MATRICES` is in that of `ee_matrix`, after its default."""
ARCHITECTURES = ("u3lie", "recad-lite")
CURVE = ARCHITECTURES.index("u3lie")
MODEL_VERSION = 1
LONGEST_THUMBNAIL, MOST_MEMBERS = 4096, 64
_MODEL_HEADER = struct.Struct("<8s4I40x")
_MAGIC = b"EDGEENH\n"

JOB = np.dtype(
    [
        *((name, "i8") for name in ("weights", "architecture", "members", "longest_side")),
        *((name, "i8") for name in ("memory", "threads", "denoise", "is_new_kind")),
        *((name, "i8") for name in ("format", "width", "height", "matrix", "full_range")),
        ("source", "i8", 6),  # Each plane's address, then each one's stride.
        ("target", "i8", 6),
        ("timestamp", "f8"),
        ("strength", "f8"),  # Below zero is automatic.
    ],
    align=True,
)


def job_header() -> str:
    members = []
    for name in JOB.names or ():
        kind = JOB[name]
        members.append(f"{'double' if kind == 'f8' else 'int64_t'} {name}{''.join(f'[{n}]' for n in kind.shape)};")
    constants = {
        "MODEL_VERSION": MODEL_VERSION,
        "MODEL_HEADER_BYTES": _MODEL_HEADER.size,
        "MODEL_MAGIC": '"' + _MAGIC.decode().replace("\n", "\\n") + '"',
        "ARCHITECTURES": len(ARCHITECTURES),
        "MEMBER_FLOATS": f"{{{layers.WEIGHT_STARTS[-1]}, {lite.MEMBER_FLOATS}}}",
        "LONGEST_THUMBNAIL": LONGEST_THUMBNAIL,
        "MOST_MEMBERS": MOST_MEMBERS,
        "MAX_PIXELS": MAX_PIXELS,
        "MAX_SIDE": MAX_SIDE,
        "MATRICES": len(MATRICES),
    }
    defines = (f"#define {name} {value}" for name, value in constants.items())
    return "\n".join([*defines, "struct job {", *members, "};", ""])


def model_file(weights: Weights) -> bytes:
    """A header, then each member's weights as the kernels read them, then the sum of those 32-bit words."""
    architecture = ARCHITECTURES.index(weights.architecture)
    packed = np.atleast_2d((layers if architecture == CURVE else lite).pack_weights(weights.tensors))
    header = _MODEL_HEADER.pack(_MAGIC, MODEL_VERSION, architecture, len(packed), weights.thumbnail.longest_side)
    return header + packed.tobytes() + packed.view(np.uint32).sum(dtype=np.uint32).tobytes()
