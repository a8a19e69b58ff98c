"""Reading and changing shapes, joining and splitting."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Dims, DType, Type, Value
from graphlift.ir.dtypes import INT64
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import END, Op, Values, plain_target, static_axes, vector

node = to_onnx.node


@to_onnx.op(ops.shape, to="Shape")
def shape(x: Value, *, dtype: DType) -> Value:
    return node("Shape", x, like=ops.shape(x)).astype(dtype)


def maker_inputs(x: Value, op: Op[Any]) -> tuple[Any, ...] | None:
    """The inputs of the node that made `x`, if that is an `op`."""
    return x.node.inputs if x.node and x.node.op is op else None


def part_of_shape(dims: Value, start: int, end: int) -> Value | None:
    """`dims[start:end]` as one node, if `dims` is a tensor's shape."""
    if (inputs := maker_inputs(dims, ops.shape)) is None or dims.type.size is None or not to_onnx.allows(15):
        return None
    axes = range(dims.type.size)[start:end]
    like = Type(INT64, (len(axes),))
    return node("Shape", *inputs, start=axes.start or None, end=axes.stop, like=like, since=15).astype(dims.dtype)


def _as_part_of_shape(x: Value) -> Value | None:
    """`x` as a vector, if it is one dimension of a tensor's shape."""
    if (inputs := maker_inputs(x, ops.gather)) and x.shape == () and inputs[1].static is not None:
        return part_of_shape(inputs[0], axis := inputs[1].static.item(), axis + 1 or END)
    return None


@to_onnx.op(ops.ensure_shape)
def ensure_shape(x: Value, *, dims: Dims) -> Value:
    return x if ops.ensure_shape(x, dims=dims).type == x.type else node("Identity", x)


@to_onnx.op(ops.reshape, to="Reshape")
def reshape(x: Value, target: Value, *, copy_zeros: bool) -> Value:
    if target.shape == (1,) and (flat := _as_part_of_shape(x)) is not None:
        return flat
    plain, copy_zeros = plain_target(x, target, copy_zeros)
    plain = vector(plain)
    if copy_zeros or (plain.static is not None and 0 not in plain.static):
        return node("Reshape", x, plain)
    if to_onnx.allows(14):
        return node("Reshape", x, plain, allowzero=1, since=14)
    # A zero can only be copied, so an empty `x` first gets one wherever the target has.
    column = node("Reshape", x, vector(-1, [1] * (plain.length(0) - 1)))
    return node("Reshape", node("Expand", column, (~ops.equal(plain, 0)).astype(INT64)), plain)


@to_onnx.op(ops.expand_dims, to="Unsqueeze")
def expand_dims(x: Value, axes: Value) -> Value:
    return x if axes.type.size == 0 else node("Unsqueeze", x, vector(axes))


@to_onnx.op(ops.squeeze, to="Squeeze")
def squeeze(x: Value, axes: Value | None) -> Value:
    if axes is None:
        return node("Squeeze", x)
    known = None if x.shape is None else static_axes(axes, x.rank)
    return x if axes.type.size == 0 else node("Squeeze", x, vector(axes if known is None else sorted(set(known))))


@to_onnx.op(ops.transpose, to="Transpose")
def transpose(x: Value, *, perm: tuple[int, ...]) -> Value:
    return x if list(perm) == sorted(perm) and x.shape is not None else node("Transpose", x, perm=perm)


@to_onnx.op(ops.broadcast, to="Expand")
def broadcast(x: Value, target: Value, *, both_ways: bool) -> Value:
    return node("Expand", x, vector(target))


@to_onnx.op(ops.concat, to="Concat")
def concat(*parts: Value, axis: int) -> Value:
    return parts[0] if len(parts) == 1 else node("Concat", *parts, axis=axis)


@to_onnx.op(ops.split, to="Split")
def split(x: Value, sizes: Value, *, axis: int) -> Values:
    return to_onnx.nodes("Split", x, vector(sizes), axis=axis, like=[Type(x.dtype)] * sizes.length(0))
