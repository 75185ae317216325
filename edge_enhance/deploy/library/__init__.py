"""The C library: the kernels compiled ahead of time, in a thin shell of C."""
