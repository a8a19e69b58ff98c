"""Reading and changing shapes, joining and splitting."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.ir import Dims, DType, Shape, Type, Value
from graphlift.ir.dtypes import INT32, INT64
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import Values, count_to, plain_target, rank_of, scalar, size, vector

node = to_tensorflow.node

to_tensorflow.op(ops.guard)(lambda x, condition, message: x)
to_tensorflow.op(ops.stack, to="Pack")(lambda *parts, axis: node("Pack", *parts, axis=axis))


def index(values: Value) -> Value:
    """Integers in one of the two dtypes that TensorFlow takes for sizes and indices."""
    return values if values.dtype == INT32 else values.astype(INT64)


def narrowed(values: Value) -> Value:
    """`index`, but int32 where that is known to hold them, since TensorFlow Lite takes no other."""
    fits = values.static is not None and (values.static.astype(INT32) == values.static).all()
    return values.astype(INT32) if fits else index(values)


def sizes_of(values: Value) -> Value:
    return index(values) if values.shape is not None and values.rank == 1 else vector(values)


def with_sizes(x: Value, dims: Shape) -> Value:
    """`x`, with sizes that TensorFlow would not infer. Its Lite must know channels, and has no EnsureShape."""
    if dims is None or not any(isinstance(dim, int) for dim in dims):
        return x
    actual = ops.shape(x, dtype=INT32)
    target = ops.stack(*(np.int32(dim) if isinstance(dim, int) else actual[i] for i, dim in enumerate(dims)))
    return node("Reshape", x, target, like=x.type.with_shape(dims))


@to_tensorflow.op(ops.shape, to="Shape")
def shape(x: Value, *, dtype: DType) -> Value:
    return node("Shape", x, like=ops.shape(x, dtype=INT32 if dtype == INT32 else INT64)).astype(dtype)


@to_tensorflow.op(ops.ensure_shape, to="EnsureShape")
def ensure_shape(x: Value, *, dims: Dims) -> Value:
    return node("EnsureShape", x, shape=tuple(dim if isinstance(dim, int) else None for dim in dims))


@to_tensorflow.op(ops.reshape, to="Reshape")
def reshape(x: Value, target: Value, *, copy_zeros: bool) -> Value:
    plain, copy_zeros = plain_target(x, target, copy_zeros)
    if copy_zeros:
        old = ops.gather(vector(ops.shape(x), 0), ops.minimum(count_to(size(plain)), rank_of(x)), wrap=False)
        plain = ops.where(ops.equal(plain, 0), old, plain.astype(INT64))
    return node("Reshape", x, sizes_of(plain))


@to_tensorflow.op(ops.expand_dims, to="ExpandDims")
def expand_dims(x: Value, axes: Value) -> Value:
    if axes.type.size == 1:
        return node("ExpandDims", x, index(scalar(axes)))
    if axes.static is not None and (x.shape is not None or (axes.static >= 0).all()):
        listed = axes.static.ravel() if x.shape is None else axes.static.ravel() % (x.rank + axes.static.size)
        for axis in sorted(listed):
            x = node("ExpandDims", x, np.int32(axis))
        return x
    rank = rank_of(x) + size(axes)
    old = ops.nonzero(_all_but(axes, rank))
    return ops.reshape(x, ops.scatter_nd(ops.fill(vector(rank), 1, dtype=INT64), old, ops.shape(x), wrap=False))


def _all_but(axes: Value, rank: Value) -> Value:
    return ~ops.reduce_max(ops.equal(count_to(rank)[:, None], vector(axes) % rank), [1])


@to_tensorflow.op(ops.squeeze, to="Squeeze")
def squeeze(x: Value, axes: Value | None) -> Value:
    if axes is None:
        return node("Squeeze", x)
    if axes.static is None:
        return ops.reshape(x, ops.compress(ops.shape(x), _all_but(axes, rank_of(x))))
    return node("Squeeze", x, squeeze_dims=axes.static.ravel().tolist()) if axes.static.size else x


@to_tensorflow.op(ops.transpose, to="Transpose")
def transpose(x: Value, *, perm: tuple[int, ...]) -> Value:
    return x if list(perm) == sorted(perm) and x.shape is not None else node("Transpose", x, np.array(perm, INT32))


@to_tensorflow.op(ops.broadcast, to="BroadcastTo")
def broadcast(x: Value, target: Value, *, both_ways: bool) -> Value:
    if both_ways:
        result = ops.broadcast(x, target, both_ways=True)
        target = vector(result.dims) if result.type.is_static else node("BroadcastArgs", ops.shape(x), vector(target))
        return node("BroadcastTo", x, target)
    return node("BroadcastTo", x, sizes_of(target))


@to_tensorflow.op(ops.concat, to="ConcatV2")
def concat(*parts: Value, axis: int) -> Value:
    return parts[0] if len(parts) == 1 else node("ConcatV2", *parts, np.int32(axis))


@to_tensorflow.op(ops.split, to="SplitV")
def split(x: Value, sizes: Value, *, axis: int) -> Values:
    count = sizes.length(0)
    return to_tensorflow.nodes(
        "SplitV", x, narrowed(sizes), np.int32(axis), num_split=count, like=[Type(x.dtype)] * count
    )


@to_tensorflow.op(ops.unstack, to="Unpack")
def unstack(x: Value, *, count: int, axis: int) -> Values:
    return to_tensorflow.nodes("Unpack", x, num=count, axis=axis, like=[Type(x.dtype)] * count)
