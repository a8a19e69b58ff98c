"""A graph model as a graph that TensorFlow itself can run: with its weights inside, and its fused ops taken apart."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from typing import Any

from google.protobuf import json_format

from graphlift.errors import ModelError, UnsupportedError
from graphlift.formats.keras.config import objects
from graphlift.formats.protos import LARGEST_FILE
from graphlift.formats.tensorflow.op_defs import op_def
from graphlift.formats.tensorflow.protos import MetaGraphDef
from graphlift.formats.tensorflow.read.nodes import tensor_name
from graphlift.formats.tensorflow.tensors import decode_dtype
from graphlift.formats.tensorflow.write.encoding import encode_attribute
from graphlift.ir import Array

# What each fused op begins with.
_FUSED = {
    "_FusedConv2D": "Conv2D",
    "_FusedMatMul": "MatMul",
    "FusedDepthwiseConv2dNative": "DepthwiseConv2dNative",
    "_FusedDepthwiseConv2dNative": "DepthwiseConv2dNative",
}
_ACTIVATIONS = {"Relu", "Relu6", "Elu", "Sigmoid", "Tanh", "LeakyRelu"}


def meta_graph(model: Mapping[str, Any], weights: Mapping[str, Array]) -> bytes:
    if (size := sum(array.nbytes for array in weights.values())) > LARGEST_FILE:
        raise UnsupportedError(f"a graph model may have {LARGEST_FILE:,} bytes of weights, but this has {size:,}")
    if model.get("modelInitializer"):
        raise UnsupportedError("it fills lookup tables in a modelInitializer: use the SavedModel that it came from")
    meta, topology = MetaGraphDef(), model["modelTopology"]
    for entry in objects(topology):  # before version 1, a string was a list of numbers
        if isinstance(text := entry.get("s"), list) and text and isinstance(text[0], int):
            entry["s"] = base64.b64encode(bytes(text)).decode()
    try:
        json_format.ParseDict(topology, meta.graph_def, ignore_unknown_fields=True)
    except json_format.ParseError as error:
        raise ModelError(f"the graph is damaged: {error!s:.200}") from None
    _complete(meta.graph_def.node, weights, None)
    for function in meta.graph_def.library.function:
        _complete(function.node_def, weights, function)
    signature = model.get("signature") or (model.get("userDefinedMetadata") or {}).get("signature") or {}
    names = {node.name for node in meta.graph_def.node}
    for side in ("inputs", "outputs") if signature.get("outputs") else ():
        for key, tensor in (signature.get(side) or {}).items():
            if tensor_name(tensor["name"]).rpartition(":")[0] not in names:
                raise ModelError(f"the signature names the tensor {tensor['name']!r:.100}, which no node gives")
            getattr(meta.signature_def["serving_default"], side)[key.removesuffix(":0")].name = tensor["name"]
    data: bytes = meta.SerializeToString()
    return data


def _complete(nodes: Any, weights: Mapping[str, Array], function: Any) -> None:
    replaced = set()
    for node in list(nodes):
        node.device = ""
        if node.op == "Const":
            _fill(node, weights, function)
        elif node.op == "Prelu" or (node.op in _FUSED and b"FusedBatchNorm" not in node.attr["fused_ops"].list.s):
            _Steps(node, nodes, function is not None).replace()
            replaced.add(node.name)

    def renamed(tensor: str) -> str:
        """In a function a tensor goes by the name of its op's output, and these nodes are now Identity ops."""
        name = tensor.partition(":")[0]
        return f"{name}:output:0" if name in replaced else tensor

    if function is not None:
        for node in nodes:
            node.input[:] = list(map(renamed, node.input))
        function.ret.update({key: renamed(tensor) for key, tensor in function.ret.items()})


def _fill(node: Any, weights: Mapping[str, Array], function: Any) -> None:
    """The converter stores every integer as an int32, and every float as a float32."""
    names = [node.name] if function is None else [f"{function.signature.name}/{node.name}", node.name]
    if (array := next((weights[name] for name in names if name in weights), None)) is None:
        raise ModelError(f"the weights' manifest lacks the constant {node.name!r}")
    dtype = decode_dtype(node.attr["dtype"].type or node.attr["value"].tensor.dtype)
    node.attr["value"].Clear()
    encode_attribute(array.astype(dtype, copy=False), "tensor", node.attr["value"])
    node.attr["dtype"].type = node.attr["value"].tensor.dtype


class _Steps:
    """Adds the plain nodes that one fused node stands for."""

    def __init__(self, node: Any, nodes: Any, is_in_function: bool) -> None:
        self._node, self._nodes, self._is_in_function = node, nodes, is_in_function
        self._dtype = node.attr["T"].type or 1  # float32

    def _add(self, op: str, *inputs: str, role: str = "") -> str:
        """A node with those of the fused node's attributes that its op has. Returns its result."""
        definition, attrs = op_def(op), self._node.attr
        assert definition
        node = self._nodes.add(name=f"{self._node.name}/unfused_{role}{op}", op=op, input=inputs)
        for name in definition.attrs:
            if (own := "leakyrelu_alpha" if name == "alpha" else name) in attrs:
                node.attr[name].CopyFrom(attrs[own])
        node.attr["T"].type = self._dtype
        return f"{node.name}:{definition.outputs[0].name}:0" if self._is_in_function else str(node.name)

    def _prelu(self, x: str, slope: str) -> str:
        below = self._add("Relu", self._add("Neg", x), role="negative_")
        return self._add("Sub", self._add("Relu", x), self._add("Mul", below, slope))

    def replace(self) -> None:
        node = self._node
        operands = [name for name in node.input if not name.startswith("^")]
        controls = [name for name in node.input if name.startswith("^")]
        steps = ["Prelu"] if node.op == "Prelu" else [step.decode() for step in node.attr["fused_ops"].list.s]
        expected = (1 if node.op == "Prelu" else 2) + steps.count("BiasAdd") + steps.count("Prelu")
        if len(operands) != expected:
            raise ModelError(f"the node {node.name!r} takes {expected} inputs, not {len(operands)}")
        y = operands.pop(0) if node.op == "Prelu" else self._add(_FUSED[node.op], operands.pop(0), operands.pop(0))
        for step in steps:
            if step == "Prelu":
                y = self._prelu(y, operands.pop(0))
            elif step == "BiasAdd":
                y = self._add(step, y, operands.pop(0))
            elif step in _ACTIVATIONS:
                y = self._add(step, y)
            elif step != "NoOp":
                raise UnsupportedError(f"the node {node.name!r} fuses {step!r:.60}, which TensorFlow.js cannot run")
        node.op, node.input[:] = "Identity", [y, *controls]
        node.attr.clear()
        node.attr["T"].type = self._dtype
