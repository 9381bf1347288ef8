"""Networks on a CPU, as ONNX Runtime graphs."""
