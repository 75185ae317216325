"""The PyTorch networks: the reference that every kernel is tested against. Needs the `train` extra."""
