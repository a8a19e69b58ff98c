"""Keeping within the ranks that the kernels take, by merging axes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from itertools import groupby
from typing import Any

from graphlift import ops
from graphlift.ir import Type, Value
from graphlift.ir.types import broadcast_shapes
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import flat, vector

_BROADCAST_AXES = 4


def merged(x: Value, groups: Sequence[Sequence[int]]) -> Value:
    """`x` with each group of neighbouring axes as one."""
    return ops.reshape(x, vector(*(ops.reduce_prod(ops.gather(ops.shape(x), vector(group))) for group in groups)))


def along(x: Value, axis: int, change: Callable[[Value], Value]) -> Value:
    """What `change` makes of the middle axis of `x` as [before, length, after]."""
    y = change(merged(x, [range(axis), [axis], range(axis + 1, x.rank)]))
    return ops.reshape(y, vector(ops.shape(x)[:axis], ops.shape(y)[1], ops.shape(x)[axis + 1 :]))


def broadcasting(name: str, *inputs: Value, like: Value, **options: Any) -> Value:
    """An elementwise node. Not every runtime broadcasts over more than four axes, and some abort."""
    is_one_shape = all(x.type.is_static and x.shape == like.shape for x in inputs)
    if like.shape is None or like.rank <= (6 if is_one_shape else _BROADCAST_AXES):
        return to_tflite.node(name, *inputs, like=like, **options)
    full = [ops.expand_dims(x, range(like.rank - x.rank)) if x.rank < like.rank else x for x in inputs]

    def kind(axis: int) -> Hashable:
        """Neighbouring axes can be one if the same inputs are broadcast along both. An open length may be 1."""
        spanning = [x.dims[axis] for x in full if x.dims[axis] != 1]
        is_sure = len(spanning) == 1 or all(isinstance(dim, int) for dim in spanning)
        return tuple(x.dims[axis] == 1 for x in full) if is_sure else axis

    groups = [list(run) for _, run in groupby((axis for axis in range(like.rank) if like.dims[axis] != 1), kind)]
    if len(groups) <= _BROADCAST_AXES:
        parts = [merged(x, groups) for x in full]
    else:
        parts = [flat(ops.broadcast(x, _broadcast_shape(full, like))) for x in full]
    result = Type(like.dtype, broadcast_shapes(*(part.shape for part in parts)))
    return ops.reshape(to_tflite.node(name, *parts, like=result, **options), _broadcast_shape(full, like))


def _broadcast_shape(inputs: Sequence[Value], like: Value) -> Value:
    if like.type.is_static:
        return vector(like.dims)
    return reduce(lambda a, b: ops.where(ops.equal(a, 1), b, a), map(ops.shape, inputs))
