"""The tables from and to TensorFlow Lite. Their rows are in `graphlift_mappings`."""

from graphlift.formats.tflite.import_table import TfliteTable
from graphlift.formats.tflite.write.table import LiteExportTable

tflite = TfliteTable("from_tflite")
to_tflite = LiteExportTable("to_tflite", "TensorFlow Lite", control_flow={"cond": "IF", "while_loop": "WHILE"})
