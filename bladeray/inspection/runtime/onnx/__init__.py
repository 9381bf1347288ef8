"""Networks on a CPU, as ONNX graphs that ONNX Runtime or OpenVINO runs."""
