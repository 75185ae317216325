"""Taking a model to a board: ONNX export, TensorRT engines, and finding out what works there."""
