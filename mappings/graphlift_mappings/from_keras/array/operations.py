"""Keras 3's operations that move, pick or make elements."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.types import normal_axis
from graphlift.ops.helpers import END, check, count_to, flat, length_of, reverse, vector
from graphlift_mappings.from_keras.common import (
    as_tensor,
    axes_of,
    is_channels_last,
    listed,
    operation,
    promoted,
    tf_function,
)


def as_shape(dims: Any) -> Value:
    """Sizes that are numbers, scalars or whole vectors. None is the size that is left over."""
    return vector(*(-1 if dim is None else dim for dim in listed(dims)))


def subscript(x: Value, key: Any) -> Value:
    """Python's indexing. One of the items may be an array of indices, if the others are slices."""
    items = key if isinstance(key, list) else [key]
    is_array = [isinstance(item, list | np.ndarray) or (isinstance(item, Value) and item.rank > 0) for item in items]
    if not any(is_array):
        return x[tuple(items)]
    at = is_array.index(True)
    others = items[:at] + items[at + 1 :]
    check(all(item is ... or isinstance(item, slice) for item in others), "an array index must stand among slices only")
    indices, axis = as_tensor(items[at]), at - len(items) if any(item is ... for item in items[:at]) else at
    x = x[(*items[:at], slice(None), *items[at + 1 :])]
    if indices.dtype == dtypes.BOOL:
        check(indices.rank == 1, f"a mask must be a vector, not {indices.type}")
        return ops.compress(x, indices, axis=axis)
    return ops.gather(x, indices, axis=axis)


def split_evenly(x: Value, count: int, axis: int) -> Any:
    check(0 < count <= 1 << 16, f"{x.type} cannot be split into {count} parts")
    return ops.split(x, vector(*[length_of(x, axis) // count] * count), axis=axis)


def filled_like(x: Value, value: Any, dtype: Any = None) -> Value:
    return ops.broadcast(as_tensor(value, dtype or x.dtype), ops.shape(x))


operation("GetItem")(subscript)
operation("Reshape", to=ops.reshape)(lambda x, *, newshape: ops.reshape(x, as_shape(newshape)))
operation("Ravel")(lambda x: flat(x))
operation("ExpandDims", to=ops.expand_dims)(lambda x, *, axis: ops.expand_dims(x, listed(axis)))
operation("BroadcastTo", to=ops.broadcast)(lambda x, *, shape: ops.broadcast(as_tensor(x), as_shape(shape)))
operation("Concatenate", to=ops.concat)(lambda xs, *, axis=0: ops.concat(*promoted(*xs), axis=axis))
operation("Stack", to=ops.stack)(lambda x, *, axis=0: ops.stack(*promoted(*x), axis=axis))
operation("Hstack")(lambda xs: ops.concat(*promoted(*xs), axis=int(as_tensor(xs[0]).rank > 1)))
operation("Vstack")(lambda xs: ops.concat(*(x if x.rank > 1 else ops.reshape(x, [1, -1]) for x in promoted(*xs))))
operation("Flip")(lambda x, *, axis=None: reverse(x, axes_of(x, axis)))
operation("ZerosLike")(lambda x, *, dtype=None: filled_like(x, 0, dtype))
operation("OnesLike")(lambda x, *, dtype=None: filled_like(x, 1, dtype))
operation("FullLike")(lambda x, fill_value, *, dtype=None: filled_like(x, fill_value, dtype))
operation("Tril")(lambda x, *, k=0: ops.band(x, None, k))
operation("Triu")(lambda x, *, k=0: ops.band(x, k, None))
operation("Slice")(lambda x, start_indices, *, shape: ops.slice_at(x, as_shape(start_indices), as_shape(shape)))


@operation("Squeeze", to=ops.squeeze)
@tf_function("squeeze", "compat.v1.squeeze", to=ops.squeeze)
def squeeze(x: Value, axis: Any = None) -> Value:
    return ops.squeeze(x, None if axis in (None, []) else listed(axis))


@operation("Transpose", to=ops.transpose)
def transpose(x: Value, *, axes: Any = None) -> Value:
    return ops.transpose(x, perm=range(x.rank)[::-1] if axes is None else axes_of(x, axes))


@operation("Swapaxes")
def swap_axes(x: Value, *, axis1: int, axis2: int) -> Value:
    a, b = axes_of(x, [axis1, axis2])
    return ops.transpose(x, perm=[{a: b, b: a}.get(axis, axis) for axis in range(x.rank)])


@operation("Moveaxis")
def move_axes(x: Value, *, source: Any, destination: Any) -> Value:
    order = [axis for axis in range(x.rank) if axis not in axes_of(x, source)]
    for place, axis in sorted(zip(axes_of(x, destination), axes_of(x, source), strict=True)):
        order.insert(place, axis)
    return ops.transpose(x, perm=order)


@operation("Append")
def append(x1: Any, x2: Any, *, axis: int | None = None) -> Value:
    parts = promoted(x1, x2)
    return ops.concat(*map(flat, parts)) if axis is None else ops.concat(*parts, axis=axis)


@operation("Split", to=ops.split)
def split(x: Value, *, indices_or_sections: Any, axis: int = 0) -> Any:
    if isinstance(indices_or_sections, int):
        return split_evenly(x, indices_or_sections, axis)
    cuts = listed(indices_or_sections)
    return [ops.strided_slice(x, [start], [end], [axis]) for start, end in zip([0, *cuts], [*cuts, END])]


@operation("Unstack", to=ops.unstack)
@tf_function("unstack", to=ops.unstack)
def unstack(x: Value, num: int | None = None, axis: int = 0) -> Any:
    return ops.unstack(x, count=x.length(axis) if num is None else num, axis=axis)


@operation("Tile", to=ops.tile)
def tile(x: Value, *, repeats: Any) -> Value:
    counts = listed(repeats)
    x = ops.expand_dims(x, list(range(len(counts) - x.rank))) if len(counts) > x.rank else x
    return ops.tile(x, vector(*[1] * (x.rank - len(counts)), *counts))


@operation("Repeat")
@tf_function("repeat")
def repeat(x: Any, repeats: Any, axis: int | None = None) -> Value:
    x, axis = (flat(as_tensor(x)), 0) if axis is None else (as_tensor(x), normal_axis(axis, as_tensor(x).rank))
    counts = as_tensor(repeats, dtypes.INT64)
    if counts.type.size != 1:
        ends = ops.cumsum(counts, 0)
        return ops.gather(x, ops.searchsorted(ends, count_to(ends[-1]), side="right"), axis=axis)
    dims = [length_of(x, other) for other in range(x.rank)]
    dims[axis] = dims[axis] * ops.reshape(counts, [])
    repeated = ops.tile(ops.expand_dims(x, [axis + 1]), vector(*[1] * (axis + 1), counts, *[1] * (x.rank - axis - 1)))
    return ops.reshape(repeated, vector(*dims))


@operation("Roll")
@tf_function("roll")
def roll(x: Value, shift: Any, axis: Any = None) -> Value:
    if axis is None:
        return ops.reshape(roll(flat(x), shift, 0), ops.shape(x))
    axes = axes_of(x, axis)
    for along, distance in zip(axes, listed(shift) if isinstance(shift, list) else [shift] * len(axes), strict=True):
        cut = vector(-distance % length_of(x, along))
        x = ops.concat(ops.strided_slice(x, cut, [END], [along]), ops.strided_slice(x, [0], cut, [along]), axis=along)
    return x


@operation("Pad", to=ops.pad)
def pad(x: Value, constant_values: Any = None, *, pad_width: Any, mode: str = "constant") -> Value:
    widths = np.broadcast_to(np.array(pad_width, np.int64), (x.rank, 2))
    return ops.pad(x, widths, None if constant_values is None else as_tensor(constant_values, x.dtype), mode=mode)


@operation("Take", to=ops.gather)
def take(x: Any, indices: Any, *, axis: int | None = None) -> Value:
    return ops.gather(flat(as_tensor(x)) if axis is None else as_tensor(x), as_tensor(indices), axis=axis or 0)


@operation("TakeAlongAxis", to=ops.gather_elements)
def take_along_axis(x: Value, indices: Any, *, axis: int | None = None) -> Value:
    """The other axes of the two broadcast."""
    if axis is None:
        return ops.gather(flat(x), as_tensor(indices))
    axis, indices = normal_axis(axis, x.rank), as_tensor(indices)

    def widened(a: Value, b: Value) -> Value:
        dims = vector(*(1 if other == axis else length_of(b, other) for other in range(b.rank)))
        return ops.broadcast(a, dims, both_ways=True)

    return ops.gather_elements(widened(x, indices), widened(indices, x), axis=axis)


@operation("Diff")
def differences(a: Value, *, n: int = 1, axis: int = -1) -> Value:
    for _ in range(min(n, 1 << 16)):
        a = ops.strided_slice(a, [1], [END], [axis]) - ops.strided_slice(a, [0], [-1], [axis])
    return a


@operation("OneHot", to=ops.one_hot)
def one_hot(x: Value, *, num_classes: int, axis: int = -1, dtype: str | None = None, sparse: bool = False) -> Value:
    check(not sparse, "a sparse result is not supported")
    on, off = (ops.constant(number, dtype or "float32") for number in (1, 0))
    return ops.one_hot(x.astype(dtypes.INT64), num_classes, on, off, axis=axis)


@operation("DepthToSpace", to=ops.depth_to_space)
@tf_function("nn.depth_to_space", "compat.v1.depth_to_space", to=ops.depth_to_space)
def depth_to_space(x: Value, block_size: int, data_format: str = "NHWC") -> Value:
    return ops.depth_to_space(x, block=block_size, channels_last=_is_last(data_format))


@operation("SpaceToDepth", to=ops.space_to_depth)
@tf_function("nn.space_to_depth", "compat.v1.space_to_depth", to=ops.space_to_depth)
def space_to_depth(x: Value, block_size: int, data_format: str = "NHWC") -> Value:
    return ops.space_to_depth(x, block=block_size, channels_last=_is_last(data_format))


def _is_last(data_format: str) -> bool:
    """As either Keras or TensorFlow spells it."""
    return data_format == "NHWC" or (data_format != "NCHW" and is_channels_last(data_format))
