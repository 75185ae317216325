"""Numbers that define the underwater models. The PyTorch networks, the ONNX graphs and the kernels all read them."""

STANDARD_MEAN, STANDARD_SPREAD = 0.45, 0.2
"""What standardising brings each colour to."""
LARGEST_GAIN = 4.0
"""No output colour amplifies noise more than this, so a channel that water has emptied stays quiet."""
LEAST_SPREAD = STANDARD_SPREAD / LARGEST_GAIN

LEAST_TONE = 0.05
"""The floor under the logarithm in RECAD's tone unit."""
TONE_EPSILON = 1e-4

LITE_STEM, LITE_WIDTH, LITE_SUMMARY = 32, 64, 256
"""RECAD-lite's channels: in its first layer, in the others, and in its summary of the whole picture."""
LITE_CELLS = 4
"""Thumbnail cells across one cell of its grid."""
LITE_INPUT_SCALE, LITE_MATRIX_SCALE, LITE_OFFSET_SCALE = 4.0, 0.3, 0.15
"""These bring its inputs and outputs near unit size, where training is quickest."""
