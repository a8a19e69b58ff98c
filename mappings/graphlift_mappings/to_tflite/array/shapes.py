"""Reading and changing shapes, joining and splitting."""

from __future__ import annotations

from itertools import groupby
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import DType, Shape, Type, Value
from graphlift.ir.dtypes import BOOL, FLOAT32, INT32, INT64, STRING
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import (
    Values,
    count_to,
    flat_positions,
    plain_target,
    rank_of,
    size,
    vector,
)
from graphlift_mappings.to_tflite.array.integers import int32_vector, one_int32
from graphlift_mappings.to_tflite.array.ranks import merged

node, nodes = to_tflite.node, to_tflite.nodes

_TRANSPOSED_AXES = 5

to_tflite.op(ops.ensure_shape)(lambda x, dims: x)


@to_tflite.op(ops.shape, to="SHAPE")
def shape(x: Value, *, dtype: DType) -> Value:
    like = ops.shape(x, dtype=INT64 if dtype == INT64 else INT32)
    return node("SHAPE", x, like=like, out_type=like.dtype.name.upper()).astype(dtype)


@to_tflite.op(ops.reshape, to="RESHAPE")
def reshape(x: Value, target: Value, *, copy_zeros: bool) -> Value:
    plain, copy_zeros = plain_target(x, target, copy_zeros)
    if copy_zeros and (entries := plain.entries()) and None not in entries:  # a named dimension is taken not to be 0
        if 0 in entries:
            plain = vector(*(ops.shape(x)[axis] if entry == 0 else plain[axis] for axis, entry in enumerate(entries)))
    elif copy_zeros:
        old = ops.gather(vector(ops.shape(x), 0), ops.minimum(count_to(size(plain)), rank_of(x)), wrap=False)
        plain = ops.where(ops.equal(plain, 0), old, plain.astype(INT64))
    return node("RESHAPE", x, int32_vector(plain))


def _as_reshape(x: Value, y: Value) -> Value | None:
    """`x` in the shape of `y`, if a constant can spell that. Every delegate has RESHAPE."""
    target = [dim if isinstance(dim, int) else -1 for dim in y.shape or ()]
    return ops.reshape(x, target) if y.shape is not None and target.count(-1) <= (0 not in target) else None


@to_tflite.op(ops.expand_dims, to="EXPAND_DIMS")
def expand_dims(x: Value, axes: Value) -> Value:
    if (y := _as_reshape(x, like := ops.expand_dims(x, axes))) is not None:
        return y
    if axes.type.size == 1:
        return node("EXPAND_DIMS", x, one_int32(axes))
    *first, last = sorted(axes.require("the axes").ravel() % like.rank) or [None]
    return x if last is None else ops.expand_dims(ops.expand_dims(x, first), [last])


@to_tflite.op(ops.squeeze, to="SQUEEZE")
def squeeze(x: Value, axes: Value | None) -> Value:
    if (y := _as_reshape(x, ops.squeeze(x, axes))) is not None:
        return y
    if axes is None:
        return node("SQUEEZE", x)
    if axes.static is None:
        gone = ops.reduce_max(ops.equal(count_to(rank_of(x))[:, None], vector(axes) % rank_of(x)), [1])
        return ops.reshape(x, ops.compress(ops.shape(x), ~gone))
    return node("SQUEEZE", x, squeeze_dims=tuple(set(axes.static.ravel().tolist()))) if axes.static.size else x


@to_tflite.op(ops.transpose, to="TRANSPOSE")
def transpose(x: Value, *, perm: tuple[int, ...]) -> Value:
    if list(perm) == sorted(perm):
        return x
    moved = [axis for axis in perm if x.shape is None or x.dims[axis] != 1]
    if moved == sorted(moved) and (y := _as_reshape(x, ops.transpose(x, perm=perm))) is not None:
        return y
    if len(perm) <= _TRANSPOSED_AXES:
        return node("TRANSPOSE", x, np.array(perm, INT32))
    # Axes that stay neighbours move as one.
    places = {axis: place for place, axis in enumerate(sorted(moved))}
    runs = [[axis for _, axis in run] for _, run in groupby(enumerate(moved), lambda pair: places[pair[1]] - pair[0])]
    if len(runs) <= _TRANSPOSED_AXES:
        y = ops.transpose(merged(x, sorted(runs)), perm=[sorted(runs).index(run) for run in runs])
        return ops.reshape(y, ops.gather(ops.shape(x), perm))
    # Bring one axis to its place, which takes four runs at most, and go on from there.
    order = list(range(len(perm)))
    for place, axis in enumerate(perm):
        step = list(range(len(perm)))
        step.insert(place, step.pop(order.index(axis)))
        x, order = ops.transpose(x, perm=step), [order[i] for i in step]
    return x


def _adds_nothing(target: Shape, dims: Shape) -> bool:
    if target is None or dims is None or len(target) > len(dims):
        return False
    return all(isinstance(wanted, int) and wanted in (1, dim) for wanted, dim in zip(target[::-1], dims[::-1]))


@to_tflite.op(ops.broadcast, to="BROADCAST_TO")
def broadcast(x: Value, target: Value, *, both_ways: bool) -> Value:
    like = ops.broadcast(x, target, both_ways=both_ways)
    if both_ways and _adds_nothing(target.entries(), x.shape):
        return x
    if like.type.is_static and like.type.size == x.type.size:
        return ops.reshape(x, like.dims)
    if x.dtype == STRING:
        return ops.gather(ops.reshape(x, [-1]), ops.broadcast(flat_positions(x), target, both_ways=both_ways))
    if like.type.is_static:
        return node("BROADCAST_TO", x, np.array(like.dims, INT32))
    sizes = int32_vector(target)
    if both_ways:
        sizes = node("BROADCAST_ARGS", ops.shape(x, dtype=INT32), sizes, like=ops.shape(like, dtype=INT32).type)
    return node("BROADCAST_TO", x, sizes)


@to_tflite.op(ops.concat, to="CONCATENATION")
def concat(*parts: Value, axis: int) -> Value:
    kept = [part for part in parts if part.shape is None or part.dims[axis] != 0] or parts[:1]
    return kept[0] if len(kept) == 1 else node("CONCATENATION", *kept, axis=axis)


@to_tflite.op(ops.stack, to="PACK")
def stack(*parts: Value, axis: int) -> Any:
    if len(parts) == 1 or parts[0].dtype == BOOL:
        return NotImplemented
    return node("PACK", *parts, axis=axis, values_count=len(parts))


@to_tflite.op(ops.split, to="SPLIT")
def split(x: Value, sizes: Value, *, axis: int) -> Values:
    like = ops.split(x, sizes, axis=axis)
    if len(like) == 1:
        return (x,)
    if sizes.static is not None and len(set(sizes.static.tolist())) == 1 and x.dtype != INT64:
        return nodes("SPLIT", np.int32(axis), x, num_splits=len(like), like=like)
    return nodes("SPLIT_V", x, int32_vector(sizes), np.int32(axis), num_splits=len(like), like=like)


@to_tflite.op(ops.unstack, to="UNPACK")
def unstack(x: Value, *, count: int, axis: int) -> Any:
    if x.dtype not in (FLOAT32, INT32):
        return [ops.gather(x, place, axis=axis) for place in range(count)]
    return nodes("UNPACK", x, num=count, axis=axis, like=[Type(x.dtype)] * count)
