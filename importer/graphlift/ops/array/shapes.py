"""Ops that read or change a tensor's shape, and leave its elements as they are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift._limits import limits
from graphlift.errors import OpError
from graphlift.ir import Array, Dim, Dims, DType, Shape, Type, Value, dtypes
from graphlift.ir.graph import OPERATORS
from graphlift.ir.types import broadcast_shapes, compatible, merge_dims, merge_shapes, normal_axis, product, show, total
from graphlift.ops.core.definition import Gradients, Values, check, composite, primitive, zero_gradient


def as_shape(vector: Value) -> Shape:
    """For rules: the shape that an integer vector spells, as far as it is known."""
    check(vector.shape is None or len(vector.shape) <= 1, f"a shape must be a vector, not {vector.type}")
    dims = vector.entries()
    check(not any(isinstance(dim, int) and dim < 0 for dim in dims or ()), f"{show(dims)} has a negative dimension")
    return dims


def static_axes(axes: Value, rank: int) -> list[int] | None:
    """For rules: the non-negative axes that a vector names, if it is known."""
    return None if axes.static is None else [normal_axis(axis, rank) for axis in axes.static.ravel().tolist()]


@primitive(raw=True, whole=True, steady=True)
def shape(x: Array, *, dtype: DType = dtypes.INT64) -> Array:
    """The dimensions of `x`, as a vector."""
    return np.array(x.shape, dtype)


shape.rule(lambda x, dtype: Type(dtype, (None if x.shape is None else len(x.shape),)))
shape.knows(lambda x, dtype: x.shape)
shape.costs(lambda y, x, dtype: 0)
shape.gradient(zero_gradient)


@primitive(same="x", moves=True, apart="x", per_axis="dims")
def ensure_shape(x: Array, *, dims: Dims) -> Array:
    """`x`, which must have these `dims`; None stands for any length."""
    merge_shapes(x.shape, dims, "the actual and expected shapes")
    return x


ensure_shape.rule(lambda x, dims: x.type.with_shape(merge_shapes(x.shape, dims, "the actual and expected shapes")))
ensure_shape.gradient(lambda g, y, x, dims: g)


def with_rank(x: Value, rank: int | None) -> Value:
    """`x` with this `rank`, if its own is unknown, as it often is after a branch."""
    return x if x.shape is not None or rank is None else ensure_shape(x, dims=(None,) * rank)


@primitive(same="x", indices="target", moves=True, apart="x", sizes="target")
def reshape(x: Array, target: Array, *, copy_zeros: bool = False) -> Array:
    """`x` in the shape `target`, where one -1 is inferred. With `copy_zeros`, a 0 keeps that dimension of `x`."""
    dims = target.ravel().tolist()
    return x.reshape(_reshaped(x.shape, dims, copy_zeros) if 0 in dims else dims)


@reshape.rule
def _(x: Value, target: Value, *, copy_zeros: bool) -> Type:
    check(target.shape is None or target.rank <= 1, f"a shape must be a vector, not {target.type}")
    entries = target.entries()
    return x.type.with_shape(None if entries is None else _reshaped(x.shape, entries, copy_zeros))


def _reshaped(old: Shape, entries: Sequence[Dim], copy_zeros: bool) -> Dims:
    copied = [i for i, dim in enumerate(entries) if copy_zeros and dim == 0]
    fits = entries.count(-1) <= 1 and not any(isinstance(dim, int) and dim < -1 for dim in entries)
    dims = [None if dim == -1 or i in copied else dim for i, dim in enumerate(entries)]
    if old is not None and (fits := fits and max(copied, default=-1) < len(old)):
        dims = [old[i] if i in copied else dim for i, dim in enumerate(dims)]
        if -1 in entries:
            have = [dim for i, dim in enumerate(old) if i not in copied]
            given = [dim for i, dim in enumerate(entries) if dim != -1 and i not in copied]
            dims[entries.index(-1)] = _quotient(have, given)
        before, after = product(old), product(dims)
        fits = before == after or not (isinstance(before, int) and isinstance(after, int))
    if not fits:
        raise OpError(f"cannot reshape {show(old)} to {show(entries)}")
    return tuple(dims)


def _quotient(have: Sequence[Dim], given: Sequence[Dim]) -> Dim:
    """The dimension that -1 stands for. Zeros on both sides cancel, as in TensorFlow."""
    if 0 in given:
        have, given = [dim for dim in have if dim != 0], [dim for dim in given if dim != 0]
    if not isinstance(divisor := product(given), int):
        return None
    if isinstance(size := product(have), int):
        return size // divisor
    unknown = [dim for dim in have if not isinstance(dim, int)]
    return unknown[0] if len(unknown) == 1 and product([d for d in have if isinstance(d, int)]) == divisor else None


def plain_target(x: Value, target: Value, copy_zeros: bool) -> tuple[Value, bool]:
    """For exports: a reshape's `target` and `copy_zeros`, as a plain constant if enough of the result is known."""
    dims = reshape(x, target, copy_zeros=copy_zeros).shape
    entries = [dim if isinstance(dim, int) else -1 for dim in dims or ()]
    is_enough = dims is not None and entries.count(-1) <= (0 not in entries)
    return (vector(entries), False) if is_enough else (target, copy_zeros)


def _shaped_back(g: Value, y: Value, x: Value, *_: Any, **__: Any) -> Gradients:
    return reshape(g, shape(x)), None


@primitive(same="x", indices="axes", moves=True, apart="x")
def expand_dims(x: Array, axes: Array) -> Array:
    """`x` with a new dimension of 1 at each of the result's `axes`."""
    return np.expand_dims(x, tuple(axes.ravel().tolist()))


@expand_dims.rule
def _(x: Value, axes: Value) -> Type:
    if x.shape is None or (entries := axes.entries()) is None:
        return Type(x.dtype)
    rank = len(x.shape) + len(entries)
    if (new := static_axes(axes, rank)) is None:
        return Type(x.dtype, (None,) * rank)
    check(len(set(new)) == len(new), f"axes {new} repeat")
    old = iter(x.shape)
    return Type(x.dtype, tuple(1 if axis in new else next(old) for axis in range(rank)))


@primitive(same="x", indices="axes", moves=True, apart="x", along="axes")
def squeeze(x: Array, axes: Array | None = None) -> Array:
    """`x` without the `axes`, which must have length 1; by default, without all such."""
    return x.squeeze(None if axes is None else tuple({axis % x.ndim for axis in axes.ravel().tolist()}))


@squeeze.rule
def _(x: Value, axes: Value | None) -> Type:
    if axes is None or x.shape is None:
        return x.type.with_shape([dim for dim in x.dims if dim != 1] if x.type.is_static else None)
    if (gone := static_axes(axes, x.rank)) is None:
        # Two axes that are not known may be the same one.
        return x.type.with_shape([None] * (x.rank - 1) if axes.type.size == 1 else None)
    check(
        compatible(tuple(x.shape[axis] for axis in gone), (1,) * len(gone)), f"cannot squeeze axes {gone} of {x.type}"
    )
    return x.type.with_shape(dim for axis, dim in enumerate(x.shape) if axis not in gone)


reshape.gradient(_shaped_back)
expand_dims.gradient(lambda g, y, x, axes: (squeeze(g, axes), None))
squeeze.gradient(_shaped_back)


@primitive(same="x", moves=True, apart="x")
def transpose(x: Array, *, perm: tuple[int, ...]) -> Array:
    """Axis i of the result is axis `perm[i]` of `x`."""
    return x.transpose(perm)


@transpose.rule
def _(x: Value, *, perm: tuple[int, ...]) -> Type:
    dims = (None,) * len(perm) if x.shape is None else x.shape
    check(sorted(perm) == list(range(len(dims))), f"perm must list each axis of {x.type} once, not {list(perm)}")
    return x.type.with_shape(dims[axis] for axis in perm)


transpose.gradient(lambda g, y, x, perm: transpose(g, perm=np.argsort(perm).tolist()))


def move_axis(x: Value, source: int, destination: int) -> Value:
    """A transpose, as `np.moveaxis` spells it."""
    perm = list(range(x.rank))
    perm.insert(normal_axis(destination, x.rank), perm.pop(normal_axis(source, x.rank)))
    return x if perm == sorted(perm) else transpose(x, perm=perm)


@primitive(same="x", indices="target", moves=True, broadcasts=True, apart="x", sizes="target", repeats=True)
def broadcast(x: Array, target: Array, *, both_ways: bool = False) -> Array:
    """`x` repeated to the shape `target`. With `both_ways`, the two shapes broadcast against each other."""
    dims = target.ravel().tolist()
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, dims) if both_ways else dims)


@broadcast.rule
def _(x: Value, target: Value, *, both_ways: bool) -> Type:
    dims = as_shape(target)
    if both_ways or dims is None or x.shape is None:
        return Type(x.dtype, broadcast_shapes(x.shape, dims) if both_ways else dims)
    fixed = (None,) * (len(dims) - x.rank) + tuple(
        dim if isinstance(dim, int) and dim != 1 else None for dim in x.shape
    )
    check(compatible(dims, fixed), f"cannot broadcast {show(x.shape)} to {show(dims)}")
    return Type(x.dtype, merge_shapes(dims, fixed))


broadcast.gradient(lambda g, y, x, target, both_ways: (g, None))


@primitive(same="parts", moves=True, apart="parts", along="axis")
def concat(*parts: Array, axis: int = 0) -> Array:
    """The `parts` end to end along `axis`."""
    return np.concatenate(parts, axis)


@concat.rule
def _(*parts: Value, axis: int) -> Type:
    check(parts, "needs at least one input")
    known = [part.shape for part in parts if part.shape is not None]
    if not known:
        return Type(parts[0].dtype)
    check(len(set(map(len, known))) == 1, f"ranks differ: {', '.join(map(show, known))}")
    axis, dims = normal_axis(axis, len(known[0])), list(known[0])
    for other in known[1:]:
        dims = [
            a if i == axis else merge_dims(a, b, f"the lengths of axis {i}")
            for i, (a, b) in enumerate(zip(dims, other))
        ]
    dims[axis] = dims[axis] if len(parts) == 1 else total([None if p.shape is None else p.shape[axis] for p in parts])
    return Type(parts[0].dtype, tuple(dims))


@primitive(same="x", indices="sizes", moves=True, apart="x", along="axis")
def split(x: Array, sizes: Array, *, axis: int = 0) -> Sequence[Array]:
    """`x` cut along `axis` into parts of these `sizes`."""
    return np.split(x, np.cumsum(sizes)[:-1].tolist(), axis)


@split.rule
def _(x: Value, sizes: Value, *, axis: int) -> list[Type]:
    limits.check("nodes", count := sizes.length(0))
    known = sizes.partial if sizes.static is None else sizes.static
    lengths: Dims = (None,) * count if known is None else tuple(known.tolist())
    check(count and not any(isinstance(n, int) and n < 0 for n in lengths), f"cannot split into {show(lengths)}")
    if x.shape is None:
        return [x.type] * count
    axis = normal_axis(axis, x.rank)
    merge_dims(x.shape[axis], total(lengths), "the length and the sum of the sizes")
    return [x.type.with_shape((*x.shape[:axis], length, *x.shape[axis + 1 :])) for length in lengths]


concat.gradient(lambda g, y, *parts, axis: split(g, vector(*(shape(part)[axis] for part in parts)), axis=axis))
split.gradient(lambda g, y, x, sizes, axis: (concat(*g, axis=axis), None))


@composite(same="parts", moves=True)
def stack(*parts: Value, axis: int = 0) -> Value:
    """The `parts` side by side along a new `axis`."""
    return concat(*(expand_dims(part, [axis]) for part in parts), axis=axis)


stack.kernel(lambda *parts, axis: np.stack(parts, axis))
OPERATORS.update(stack=stack)


@composite(same="x", moves=True)
def unstack(x: Value, *, count: int, axis: int = 0) -> Values:
    """The `count` slices of `x` along `axis`."""
    return tuple(squeeze(part, [axis]) for part in split(x, np.broadcast_to(np.int64(1), count), axis=axis))


def vector(*entries: Any) -> Value:
    """An int64 vector of numbers, scalar values and whole vectors, end to end: the way to spell a computed shape."""
    parts = [
        flat(entry).astype(dtypes.INT64) if isinstance(entry, Value) else Value.of(np.array(entry, np.int64).ravel())
        for entry in entries or [()]
    ]
    parts = [part for part in parts if part.shape != (0,)] or parts[:1]
    return concat(*parts) if len(parts) > 1 else parts[0]


def flat(x: Value) -> Value:
    """`x` as a vector."""
    return x if x.shape is not None and x.rank == 1 else reshape(x, [-1])


def scalar(x: Value) -> Value:
    """The one element of `x`."""
    return x if x.shape == () else reshape(x, [])


def rank_of(x: Value) -> Value:
    """The rank as an int64 scalar, for code that can do without knowing it."""
    return scalar(shape(shape(x)))
