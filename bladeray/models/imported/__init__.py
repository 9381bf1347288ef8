"""Models that ultralytics trained, read from `.pt` and `.onnx` files without running their code."""
