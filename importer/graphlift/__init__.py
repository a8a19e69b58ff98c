"""Import, run, convert and validate TensorFlow and ONNX graphs."""
