"""Flex ops: TensorFlow's own nodes inside a TensorFlow Lite file. They go through TensorFlow's table."""

from __future__ import annotations

import struct
from typing import Any

from flatbuffers import flexbuffers
from google.protobuf.message import DecodeError

from graphlift.errors import ModelError, UnsupportedError
from graphlift.formats.tensorflow.attributes import Attributes
from graphlift.formats.tensorflow.protos import GraphDef
from graphlift.formats.tensorflow.read.importing import Importer
from graphlift.formats.tensorflow.read.nodes import GraphNode
from graphlift.formats.tensorflow.read.refusals import reason_to_refuse
from graphlift.formats.tensorflow.tables import tensorflow
from graphlift.formats.tflite.read.model import Operator

_GRAPH_VERSION = 2000  # the file does not say, but Flex runs every node as a current one


def refusal(operator: Operator) -> str | None:
    op = operator.op.removeprefix("Flex")
    if any(tensor.is_resource for tensor in (*operator.operands, *operator.outputs)):
        return "TensorFlow's resources are not supported inside a TensorFlow Lite model"
    return None if tensorflow.find(op, _GRAPH_VERSION) else reason_to_refuse(op) or ""


def apply(operator: Operator, options: bytes, inputs: list[Any]) -> list[Any]:
    """`options` are a FlexBuffers vector of the op's name and its NodeDef."""
    node_def = GraphDef().node.add()
    try:
        node_def.ParseFromString(bytes(flexbuffers.GetRoot(options).AsVector[1].AsStringBytes))
    except (struct.error, AssertionError, ValueError, TypeError, LookupError, DecodeError):
        raise ModelError("its options hold no TensorFlow node") from None
    if f"Flex{node_def.op}" != operator.op:
        raise ModelError(f"its options hold a node of the op {node_def.op!r}")
    attributes = Attributes(node_def, lambda tensor: tensor.tensor_content, _no_function)
    node = GraphNode(operator.origin.name, node_def.op, [], attrs=attributes)
    results = Importer(_GRAPH_VERSION, None).apply(node, inputs)
    if len(results) < len(operator.outputs):
        raise ModelError(f"it has {len(operator.outputs)} outputs, but gives {len(results)}")
    return results


def _no_function(name: str) -> None:
    raise UnsupportedError(f"it calls the function {name!r}, which a TensorFlow Lite file does not hold")
