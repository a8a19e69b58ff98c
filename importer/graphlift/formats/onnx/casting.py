"""Casting around the dtypes that ONNX Runtime has no kernel for, where that changes no result."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from graphlift.ir import DType, Graph, Node, Type, Value, dtypes
from graphlift.mapping import to_onnx
from graphlift.mapping.export import FOREIGN, Refusals
from graphlift.mapping.onnx_kernels import has_kernel, type_variables
from graphlift.passes import rewrite

# Their result depends on the dtype itself, not only on the values.
_TYPE_BOUND = """Cast CastLike BitCast QuantizeLinear DequantizeLinear DynamicQuantizeLinear QLinearConv QLinearMatMul
    ConstantOfShape EyeLike RandomNormal RandomUniform RandomNormalLike RandomUniformLike SequenceEmpty"""
# They pick among their inputs, so floats that hold every value will do for integers.
_PICKING = "Relu Clip Max Min ArgMax ArgMin ReduceMax ReduceMin MaxPool TopK Sign Abs Less Greater Unique OneHot"
# They work the same on the bits of a signed number, so int64 will do for uint64.
_SIGN_BLIND = """Add Sub Mul Neg MatMul Gemm CumSum Equal Where Pad Trilu Tile Expand NonZero OneHot
    BitwiseAnd BitwiseOr BitwiseXor BitwiseNot ScatterND ScatterElements"""


def _stand_ins(op: str, dtype: DType) -> Iterator[DType]:
    yield dtype
    if op in _TYPE_BOUND.split():
        return
    if dtypes.kind(dtype) == "f" and dtypes.widened(dtype) != dtype:
        yield dtypes.FLOAT32
    if dtypes.kind(dtype) in "biu":
        choices = [
            "u1",
            "i4",
            "u4",
            "i8",
            "u8",
            *(["f4", "f8"] if op in _PICKING.split() and dtype.itemsize < 8 else []),
        ]
        yield from (np.dtype(choice) for choice in choices if np.can_cast(dtype, choice) and dtype != choice)
    if dtype == np.uint64 and op in _SIGN_BLIND.split():
        yield dtypes.INT64


def _cast(value: Value, dtype: DType) -> Value:
    if value.dtype == dtype:
        return value
    if value.is_constant:
        return Value.of(value.require().astype(dtype))
    return to_onnx.node("Cast", value, to=dtype, like=value.type.with_dtype(dtype))


def with_runnable_dtypes(graph: Graph, opset: int) -> Graph:
    """`graph`, which is lowered already, with only nodes that ONNX Runtime has kernels for."""
    refusals = Refusals("ONNX")

    def visit(node: Node, inputs: list[Any]) -> list[Value] | None:
        if node.op is not FOREIGN or _runs(node, opset):
            return None
        op, variables, types = _signature(node, opset)
        tensors = {(name, type.dtype): None for name, type in zip(variables, types) if type and not type.nest}
        for choice in itertools.product(*(_stand_ins(op, dtype) for _, dtype in tensors)):
            chosen = dict(zip(tensors, choice))
            wide = [t and t.with_dtype(chosen.get((name, t.dtype), t.dtype)) for name, t in zip(variables, types)]
            if has_kernel(op, opset, variables, wide):
                cast = [None if type is None else _cast(value, type.dtype) for value, type in zip(inputs, wide)]
                results = FOREIGN(*cast, **{**node.attrs, "types": wide[len(inputs) :]})
                return [_cast(result, old.dtype) for result, old in zip(results, node.outputs)]
        shown = ", ".join(dict.fromkeys(str(type.with_shape(None)).replace("[...]", "") for type in types if type))
        refusals.add(node, f"ONNX Runtime has no {op} for {shown} at opset {opset}")
        return None

    if all(node.op is not FOREIGN or _runs(node, opset) for node in graph.walk()):
        return graph
    graph = rewrite(graph, visit)
    refusals.check()
    return graph


def _signature(node: Node, opset: int) -> tuple[str, list[str], list[Type | None]]:
    op = node.attrs["op"]
    types = [None if value is None else value.type for value in (*node.inputs, *node.outputs)]
    return op, type_variables(op, opset, len(node.inputs), len(node.outputs)), types


def _runs(node: Node, opset: int) -> bool:
    op, variables, types = _signature(node, opset)
    return has_kernel(op, opset, variables, types)
