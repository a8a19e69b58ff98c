"""The four mapping tables. Declaring a row in one is all it takes to extend graphlift."""

from graphlift.mapping.export import ExportTable
from graphlift.mapping.onnx_kernels import OnnxTable
from graphlift.mapping.table import ImportTable, SourceNode

tensorflow = ImportTable("from_tensorflow")
onnx = ImportTable("from_onnx")
to_tensorflow = ExportTable("to_tensorflow", "TensorFlow")
to_onnx = OnnxTable("to_onnx", "ONNX")

__all__ = ["SourceNode", "onnx", "tensorflow", "to_onnx", "to_tensorflow"]
