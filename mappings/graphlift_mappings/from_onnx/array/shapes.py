"""Reading and changing shapes, joining and splitting."""

from __future__ import annotations

from collections.abc import Sequence

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import INT64
from graphlift.mapping import SourceNode, onnx
from graphlift.ops.helpers import Values, check, size, vector

onnx.op("Shape", to=ops.shape)(lambda x, *, start=0, end=None: ops.shape(x)[start:end])
onnx.op("Size")(lambda x: size(x))
onnx.op("Expand", to=ops.broadcast)(lambda x, dims: ops.broadcast(x, dims, both_ways=True))
onnx.op("Concat", until=3, to=ops.concat)(lambda *parts, axis=1: ops.concat(*parts, axis=axis))
onnx.op("Concat", since=4, to=ops.concat)(lambda *parts, axis: ops.concat(*parts, axis=axis))

onnx.op("Reshape", until=4, to=ops.reshape)(lambda x, *, shape: ops.reshape(x, shape, copy_zeros=True))
onnx.op("Unsqueeze", until=12, to=ops.expand_dims)(lambda x, *, axes: ops.expand_dims(x, axes))
onnx.op("Squeeze", until=12, to=ops.squeeze)(lambda x, *, axes=(): ops.squeeze(x, axes or None))
onnx.same(Unsqueeze=ops.expand_dims, since=13)


@onnx.op("Reshape", since=5, to=ops.reshape)
def reshape(x: Value, target: Value, *, allowzero: int = 0) -> Value:
    return ops.reshape(x, target, copy_zeros=not allowzero and (target.static is None or 0 in target.static))


@onnx.op("Squeeze", since=13, to=ops.squeeze)
def squeeze(x: Value, axes: Value | None = None) -> Value:
    """ONNX Runtime takes an empty list of axes as none given."""
    return ops.squeeze(x, None if axes is None or (axes.rank and not axes.length(0)) else axes)


@onnx.op("Flatten")
def flatten(x: Value, *, axis: int = 1) -> Value:
    check(x.shape is None or abs(axis) <= x.rank, f"axis {axis} is out of range for {x.type}")
    dims = ops.shape(x)
    return ops.reshape(x, vector(dims[0] if axis == 1 else ops.reduce_prod(dims[:axis]), ops.reduce_prod(dims[axis:])))


@onnx.op("Transpose", to=ops.transpose)
def transpose(x: Value, *, perm: Sequence[int] = ()) -> Value:
    return ops.transpose(x, perm=perm or range(x.rank)[::-1])


@onnx.op("Split", to=ops.split)
def split(
    x: Value,
    sizes: Value | None = None,
    *,
    axis: int = 0,
    split: Sequence[int] = (),
    num_outputs: int | None = None,
    node: SourceNode,
) -> Values:
    """Only `num_outputs` lets the last part be shorter."""
    count = node.outputs
    check(num_outputs in (None, count), f"num_outputs is {num_outputs}, but the node has {count} outputs")
    if sizes is not None and sizes.type.size != 0:
        check(num_outputs is None, "it takes the sizes or num_outputs, not both")
        return ops.split(
            x, sizes.astype(INT64) if sizes.shape == (count,) else ops.reshape(vector(sizes), [count]), axis=axis
        )
    if split:
        check(len(split) == count, f"it has {len(split)} sizes for {count} outputs")
        return ops.split(x, split, axis=axis)
    length = ops.shape(x)[axis]
    if num_outputs is None:
        return ops.split(x, ops.broadcast(length // count, [count]), axis=axis)
    part = (length + count - 1) // count
    return ops.split(x, vector(ops.broadcast(part, [count - 1]), length - part * (count - 1)), axis=axis)
