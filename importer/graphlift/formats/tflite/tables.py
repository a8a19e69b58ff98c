"""The table from TensorFlow Lite. Its rows are in `graphlift_mappings`."""

from graphlift.mapping.table import ImportTable

tflite = ImportTable("from_tflite")
