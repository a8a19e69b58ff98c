"""The one TensorFlow node that a TensorFlowOpLayer holds, read by the TensorFlow table."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from google.protobuf import json_format

from graphlift.errors import ModelError, UnsupportedError
from graphlift.formats.tensorflow.attributes import Attributes, arity, declared_dtype
from graphlift.formats.tensorflow.op_defs import op_def
from graphlift.formats.tensorflow.protos import GraphDef
from graphlift.formats.tensorflow.read.importing import Importer
from graphlift.formats.tensorflow.read.nodes import GraphNode
from graphlift.formats.tensorflow.resources import read
from graphlift.ir import Value, dtypes

_GRAPH_VERSION = 175  # TensorFlow 2.1's; no row differs over the versions that wrote such layers


def apply_node(node_def: Mapping[str, Any], inputs: list[Value], constants: Mapping[str, Any]) -> list[Value]:
    """`constants` are the node's other inputs, by their positions."""
    try:
        node = json_format.ParseDict(dict(node_def), GraphDef().node.add(), ignore_unknown_fields=True)
    except json_format.ParseError as error:
        raise ModelError(f"its node is damaged: {error!s:.200}") from None
    if (definition := op_def(node.op)) is None or definition.is_stateful:
        raise UnsupportedError(f"the op {node.op!r} is not supported in a layer")
    attrs = Attributes(node, lambda tensor: tensor.tensor_content, _refuse_function)
    counts = [min(arity(arg, attrs), len(inputs) + len(constants)) for arg in definition.inputs]
    declared = [declared_dtype(arg, attrs, i) for arg, count in zip(definition.inputs, counts) for i in range(count)]
    operands = list(inputs)
    for position, constant in sorted(((int(key), x) for key, x in constants.items()), key=lambda pair: pair[0]):
        operands.insert(position, Value.of(dtypes.as_array(constant, declared[position])))
    results = Importer(_GRAPH_VERSION, None).apply(GraphNode(node.name, node.op, [], attrs=attrs), list(operands))
    return [read(result) for result in results]


def _refuse_function(name: str) -> Any:
    raise UnsupportedError(f"it calls the function {name!r}, which the file does not hold")
