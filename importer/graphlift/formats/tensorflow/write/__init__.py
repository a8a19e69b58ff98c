"""Writing TensorFlow's files."""
