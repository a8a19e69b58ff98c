"""Reading and changing shapes, joining and splitting."""

from __future__ import annotations

from collections.abc import Sequence

from graphlift import ops
from graphlift.ir import DType, Shape, Value, dtypes
from graphlift.ir.types import normal_axis
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import (
    Values,
    along_any_axis,
    count_to,
    flat,
    provided,
    rank_of,
    size,
    strides_of,
    vector,
)

tensorflow.same(Reshape=ops.reshape, BroadcastTo=ops.broadcast)
tensorflow.op("Shape", to=ops.shape)(lambda x, *, out_type: ops.shape(x, dtype=out_type))
tensorflow.op("Size")(lambda x, *, out_type: size(x).astype(out_type))
tensorflow.op("Rank")(lambda x: rank_of(x).astype(dtypes.INT32))
tensorflow.op("Pack", to=ops.stack)(lambda *parts, axis: ops.stack(*parts, axis=axis))


@tensorflow.op("ShapeN")
def shapes(*tensors: Value, out_type: DType) -> list[Value]:
    return [ops.shape(x, dtype=out_type) for x in tensors]


@tensorflow.op("EnsureShape", to=ops.ensure_shape)
def ensure_shape(x: Value, *, shape: Shape) -> Value:
    return x if shape is None else ops.ensure_shape(x, dims=shape)


@tensorflow.op("ExpandDims", to=ops.expand_dims)
def expand_dims(x: Value, axis: Value) -> Value:
    return ops.expand_dims(x, ops.reshape(axis, [1]))


@tensorflow.op("Squeeze", to=ops.squeeze)
def squeeze(x: Value, *, squeeze_dims: Sequence[int]) -> Value:
    return ops.squeeze(x, squeeze_dims or None)


@tensorflow.op("Transpose", to=ops.transpose)
def transpose(x: Value, perm: Value) -> Value:
    if perm.static is None:
        return _permuted(x, perm)
    axes = perm.static.tolist()
    return ops.transpose(x, perm=[normal_axis(axis, len(axes)) for axis in axes])


def _permuted(x: Value, perm: Value) -> Value:
    """A transpose whose permutation is not known yet, as a gather."""
    axes, order = count_to(x.rank), ops.ensure_shape(perm, dims=(x.rank,)).astype(dtypes.INT64)
    order = ops.where(order < 0, order + x.rank, order)
    order = provided(order, ops.reduce_max(ops.equal(order, axes[:, None]), [1]), "the permutation misses an axis")
    dims, strides = (ops.gather(numbers, order) for numbers in (ops.shape(x), strides_of(ops.shape(x))))
    places = ops.constant(0)
    for axis in range(x.rank):
        places = places[..., None] + count_to(dims[axis]) * strides[axis]
    return ops.gather(flat(x), places)


@tensorflow.op("ConjugateTranspose")
def conjugate_transpose(x: Value, perm: Value) -> Value:
    return transpose(ops.conj(x) if x.dtype.kind == "c" else x, perm)


@tensorflow.op("ConcatV2", to=ops.concat)
def concat(*inputs: Value) -> Value:
    *parts, axis = inputs
    return along_any_axis(axis, parts[0], lambda along: ops.concat(*parts, axis=along))[0]


tensorflow.op("Concat", to=ops.concat)(lambda axis, *parts: concat(*parts, axis))
tensorflow.op("ParallelConcat")(lambda *rows, shape: ensure_shape(ops.concat(*rows), shape=shape))


@tensorflow.op("ConcatOffset")
def concat_offset(axis: Value, *shapes: Value) -> list[Value]:
    rank = size(shapes[0])
    along = ops.equal(count_to(rank), axis.astype(dtypes.INT64) % rank).astype(shapes[0].dtype)
    offsets = [along * 0]
    for dims in shapes[:-1]:
        offsets.append(offsets[-1] + along * dims)
    return offsets


@tensorflow.op("Unpack", to=ops.unstack)
def unpack(x: Value, *, num: int, axis: int) -> Values:
    return ops.unstack(x, count=num, axis=axis) if num else ()


@tensorflow.op("Split", to=ops.split)
def split(axis: Value, x: Value, *, num_split: int) -> Values:
    def in_equal_parts(along: int) -> Values:
        return ops.split(x, ops.broadcast(ops.shape(x)[along] // num_split, [num_split]), axis=along)

    return along_any_axis(axis, x, in_equal_parts)


@tensorflow.op("SplitV", to=ops.split)
def split_by_sizes(x: Value, sizes: Value, axis: Value, *, num_split: int) -> Values:
    sizes = vector(sizes if sizes.shape == (num_split,) else ops.reshape(sizes, [num_split]))
    return along_any_axis(axis, x, lambda along: ops.split(x, _with_rest(sizes, ops.shape(x)[along]), axis=along))


def _with_rest(sizes: Value, length: Value) -> Value:
    """The `sizes`, with a -1 replaced by what the others leave of `length`. Those that are known stay known."""
    if sizes.static is not None and -1 not in sizes.static:
        return sizes
    rest = length - ops.reduce_sum(sizes) - 1
    if sizes.static is None and sizes.partial is None:
        return ops.where(ops.equal(sizes, -1), rest, sizes)
    return vector(*(ops.where(ops.equal(part, -1), rest, part) if _may_be_rest(part) else part for part in sizes))


def _may_be_rest(length: Value) -> bool:
    return length.static is None or length.static.item() == -1


def _aligned(a: Value, b: Value) -> tuple[Value, Value]:
    """Two shapes, the shorter with leading ones."""
    rank = ops.maximum(size(a), size(b))
    a, b = (ops.concat(ops.fill(vector(rank - size(dims)), 1, dtype=dims.dtype), dims) for dims in (a, b))
    return provided(a, ops.equal(a, b) | ops.equal(a, 1) | ops.equal(b, 1), "the shapes do not broadcast"), b


@tensorflow.op("BroadcastArgs")
def broadcast_shape(a: Value, b: Value) -> Value:
    a, b = _aligned(a, b)
    return ops.where(ops.equal(a, 1), b, a)


@tensorflow.op("BroadcastGradientArgs")
def broadcast_axes(a: Value, b: Value) -> list[Value]:
    """The axes of length 1 in each shape, unless the shapes are the same."""
    aligned = _aligned(a, b)
    differ = ~(ops.reduce_min(ops.equal(*aligned)) & ops.equal(size(a), size(b)))
    return [flat(ops.nonzero(ops.equal(dims, 1) & differ)).astype(a.dtype) for dims in aligned]
