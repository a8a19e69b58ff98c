"""The typed graph. It knows no op and no file format."""

from graphlift.ir import dtypes
from graphlift.ir.dtypes import Array, DType
from graphlift.ir.graph import Graph, Node, Origin, Value
from graphlift.ir.tracing import Scope, coming_from, trace
from graphlift.ir.types import Dim, Dims, Shape, Type

__all__ = [
    "Array",
    "DType",
    "Dim",
    "Dims",
    "Graph",
    "Node",
    "Origin",
    "Scope",
    "Shape",
    "Type",
    "Value",
    "coming_from",
    "dtypes",
    "trace",
]
