"""The GPU: finding it, its memory, its passes and TensorRT. Only `probe` can be imported without Numba's CUDA."""
