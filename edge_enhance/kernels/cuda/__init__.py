"""The CUDA kernels. Their arithmetic is the CPU kernels'; only loads, stores and the division of work differ."""
