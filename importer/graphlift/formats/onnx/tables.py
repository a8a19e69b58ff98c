"""The tables from and to ONNX. Their rows are in `graphlift_mappings`."""

from graphlift.formats.onnx.runtime_kernels import OnnxTable
from graphlift.mapping.table import ImportTable

onnx = ImportTable("from_onnx")
to_onnx = OnnxTable("to_onnx", "ONNX", control_flow={"cond": "If", "while_loop": "Loop"})
