"""The CPU kernels, compiled by Numba. docs/architecture.md has the rules that keep them fast and safe."""
