"""Finding elements: those that are set, those that are distinct, and their places in a sorted row."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from graphlift.ir import Array, Type, Value, dtypes
from graphlift.ir.dtypes import INT64, REAL
from graphlift.ir.types import merge_shapes, normal_axis
from graphlift.ops.array.creation import fill
from graphlift.ops.array.indexing import gather, through_positions
from graphlift.ops.array.shapes import flat, move_axis, reshape, shape, vector
from graphlift.ops.control.control_flow import while_loop
from graphlift.ops.core.definition import Gradients, Values, check, composite, opaque, primitive
from graphlift.ops.math.elementwise import where
from graphlift.ops.math.reductions import reduce_prod, reduce_sum

# Up to this length, comparing with every element of a row takes fewer nodes than bisecting it.
_SHORT_ROW = 32


@opaque(same="x", whole=True)
def nonzero(x: Array) -> Array:
    """The coordinates of the elements that are not zero, as an int64 matrix with a row for each."""
    return np.argwhere(x)


nonzero.rule(lambda x: Type(INT64, (None, None if x.shape is None else x.rank)))


@composite(same="x", moves=True)
def compress(x: Value, mask: Value, *, axis: int = 0) -> Value:
    """The slices of `x` along `axis` where the vector `mask` holds."""
    check(mask.dtype == dtypes.BOOL and (mask.shape is None or mask.rank == 1), f"{mask.type} is not a bool vector")
    return gather(x, flat(nonzero(mask)), axis=axis, wrap=False)


@primitive(same="x", whole=True)
def unique(x: Array, *, axis: int = 0, sort: bool = False) -> Sequence[Array]:
    """The distinct slices of `x` along `axis`, where each first occurs, which one each slice is, and their counts.

    They are in order of occurrence, or with `sort`, ascending. No NaN equals another.
    """
    keys, count = x, x.shape[axis]
    if x.ndim > 1:
        # Each element is replaced by its rank in sorted order, because NumPy can compare whole rows only of numbers.
        ranks = np.unique(x, return_inverse=True, equal_nan=False)[1].reshape(x.shape)
        keys = np.moveaxis(ranks, axis, 0).reshape(count, x.size // max(count, 1))
    _, first, inverse, counts = np.unique(keys, True, True, True, 0 if x.ndim > 1 else None, equal_nan=False)
    if not sort:
        order = np.argsort(first)
        first, inverse, counts = first[order], np.argsort(order)[inverse], counts[order]
    return np.take(x, first, axis), first, inverse.ravel(), counts


@unique.rule
def _(x: Value, *, axis: int, sort: bool) -> list[Type]:
    if x.shape is None:
        return [x.type, *[Type(INT64, (None,))] * 3]
    axis, each = normal_axis(axis, x.rank), Type(INT64, (None,))
    return [x.type.with_shape((*x.shape[:axis], None, *x.shape[axis + 1 :])), each, Type(INT64, (x.shape[axis],)), each]


@unique.gradient
def _(g: Values, y: Values, x: Value, *, axis: int, sort: bool) -> Gradients:
    return through_positions(gather)(g[0], y[0], x, y[1], axis=axis)[:1]


def as_matrix(x: Value, axis: int) -> Value:
    """A row for each slice of `x` along `axis`."""
    slices = move_axis(x, axis, 0)
    return reshape(slices, vector(shape(slices)[0], reduce_prod(shape(slices)[1:])))


@composite(same="rows values")
def searchsorted(rows: Value, values: Value, *, side: str = "left") -> Value:
    """How many elements of the ascending `rows` are less than each of `values`; with side="right", not greater.

    `rows` is one vector for all the values, or has a row for each row of them. The result is int64.
    """

    def precedes(elements: Value, values: Value) -> Value:
        return elements < values if side == "left" else ~(values < elements)

    if isinstance(known := rows.dims[-1], int) and known <= _SHORT_ROW:
        each = rows if rows.rank == 1 else rows[..., None, :]
        return reduce_sum(precedes(each, values[..., None]).astype(INT64), [values.rank])

    def bisect(span: Value, count: Value) -> Values:
        step = (span + 1) // 2
        further = count + step
        last = gather(rows, further - 1, axis=rows.rank - 1, batch_dims=rows.rank - 1, wrap=False)
        return span - step, where(precedes(last, values), further, count)

    return while_loop(lambda span, _: span > 0, bisect, [shape(rows)[-1], fill(shape(values), 0, dtype=INT64)])[1]


@searchsorted.kernel
def _(rows: Array, values: Array, *, side: str) -> Array:
    count = math.prod(rows.shape[:-1])
    pairs = zip(rows.reshape(count, rows.shape[-1]), values.reshape(count, values.size // max(count, 1)))
    found = np.array([row.searchsorted(part, "left" if side == "left" else "right") for row, part in pairs], INT64)
    # NumPy sorts NaN last, but nothing is less than it.
    return np.where((values != values) & (side == "left"), 0, found.reshape(values.shape))


@searchsorted.rule
def _(rows: Value, values: Value, *, side: str) -> Type:
    check(side in ("left", "right"), f"side must be left or right, not {side!r}")
    check(
        dtypes.kind(rows.dtype) in REAL + "s" and rows.shape != (),
        f"the rows must be real numbers or strings of rank 1 or more, not {rows.type}",
    )
    if rows.shape is not None and rows.rank > 1:
        merge_shapes((*rows.shape[:-1], None), values.shape, "the shapes of the rows and of the values")
    return Type(INT64, values.shape)
