"""Reading TensorFlow's files."""
