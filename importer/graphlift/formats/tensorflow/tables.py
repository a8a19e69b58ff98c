"""The tables from and to TensorFlow. Their rows are in `graphlift_mappings`."""

from graphlift.mapping.export import ExportTable
from graphlift.mapping.table import ImportTable

tensorflow = ImportTable("from_tensorflow")
to_tensorflow = ExportTable("to_tensorflow", "TensorFlow", control_flow={"cond": "If", "while_loop": "While"})
