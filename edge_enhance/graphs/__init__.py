"""The models as ONNX graphs, written straight from their weights, so that a board needs no PyTorch."""
