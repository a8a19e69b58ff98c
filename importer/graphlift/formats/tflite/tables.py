"""The table from TensorFlow Lite. Its rows are in `graphlift_mappings`."""

from graphlift.formats.tflite.import_table import TfliteTable

tflite = TfliteTable("from_tflite")
