"""Keeping within the ranks that the kernels take, by merging axes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import groupby
from typing import Any

from graphlift import ops
from graphlift.ir import Type, Value
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import flat, vector


def merged(x: Value, groups: Sequence[Sequence[int]]) -> Value:
    """`x` with each group of neighbouring axes as one."""
    return ops.reshape(x, vector(*(ops.reduce_prod(ops.gather(ops.shape(x), vector(group))) for group in groups)))


def along(x: Value, axis: int, change: Callable[[Value], Value]) -> Value:
    """What `change` makes of the middle axis of `x` as [before, length, after]."""
    y = change(merged(x, [range(axis), [axis], range(axis + 1, x.rank)]))
    return ops.reshape(y, vector(ops.shape(x)[:axis], ops.shape(y)[1], ops.shape(x)[axis + 1 :]))


def broadcasting(name: str, *inputs: Value, like: Value, most: int = 5, **options: Any) -> Value:
    """An elementwise node whose kernel broadcasts over `most` axes."""
    if like.shape is None or like.rank <= most:
        return to_tflite.node(name, *inputs, like=like, **options)
    if all(x.type.is_static for x in inputs):
        if len({x.shape for x in inputs}) == 1 and like.rank <= 6:
            return to_tflite.node(name, *inputs, like=like, **options)
        # Neighbouring axes that are broadcast in the same inputs can be one.
        shapes = [(1,) * (like.rank - x.rank) + x.dims for x in inputs]
        axes = [axis for axis in range(like.rank) if like.dims[axis] != 1]
        groups = [list(run) for _, run in groupby(axes, lambda axis: [dims[axis] == 1 for dims in shapes])]
        if len(groups) <= most:
            *parts, result = (
                merged(ops.reshape(x, dims), groups) for x, dims in zip((*inputs, like), (*shapes, like.dims))
            )
            return ops.reshape(to_tflite.node(name, *parts, like=result.type, **options), like.dims)
    target = ops.shape(reduce(lambda a, b: ops.broadcast(a, ops.shape(b), both_ways=True), inputs))
    parts = [flat(ops.broadcast(x, target)) for x in inputs]
    return ops.reshape(to_tflite.node(name, *parts, like=Type(like.dtype, (like.type.size,)), **options), target)
