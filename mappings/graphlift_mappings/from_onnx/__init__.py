"""ONNX's ops in terms of graphlift's, one file per family."""

from graphlift.mapping import onnx
from graphlift.mapping.table import load_on_demand

load_on_demand(onnx, __name__)
