"""Writing TensorFlow Lite files, without TensorFlow."""
