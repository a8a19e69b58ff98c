"""Constants, and ops that read or change a shape."""

from __future__ import annotations

from itertools import zip_longest

from graphlift import ops
from graphlift.formats.stablehlo.sizes import are_equal
from graphlift.formats.stablehlo.tables import CUSTOM_CALL
from graphlift.ir import Array, Dim, Dims, Type, Value
from graphlift.ir.dtypes import INT32
from graphlift.mapping import stablehlo
from graphlift.ops.array.labels import label_sizes
from graphlift.ops.helpers import Ints, check, reverse
from graphlift_mappings.from_stablehlo.array.broadcasting import shape_of, stretched, unstretched
from graphlift_mappings.from_stablehlo.array.unit_axes import permuted, with_axes, without_axes


@stablehlo.op("constant")
def constant(*, value: Array) -> Value:
    is_repeated = value.size > 1 and not any(value.strides)
    return ops.broadcast(value.flat[:1].reshape(()), value.shape) if is_repeated else Value.of(value)


@stablehlo.op("AllocateBuffer", domain=CUSTOM_CALL)
def allocate_buffer(*, result: Type) -> Value:
    """`lax.empty`, whose content is not specified."""
    return ops.fill(shape_of(result), False, dtype=result.dtype)


@stablehlo.op("get_dimension_size")
def get_dimension_size(x: Value, *, dimension: int) -> Value:
    return ops.shape(x, dtype=INT32)[dimension]


@stablehlo.op("dynamic_reshape")
def dynamic_reshape(x: Value, target: Value) -> Value:
    """The target is a constant wherever the open sizes stay in their places, but for one."""
    entries = target.entries() or ()
    check(target.length(0) == len(entries), f"a shape must be a vector, not {target.type}")
    if (source := unstretched(x)).shape == () and x.shape != ():
        return stretched(source, target)
    if (y := _by_unit_axes(x, entries)) is not None:
        return y
    stays = [isinstance(new, str) and are_equal(old, new) for old, new in zip_longest(x.dims, entries)]
    dims = [0 if is_copied else _or_inferred(new) for new, is_copied in zip(entries, stays)]
    if dims.count(-1) > 1 or (0 in entries and target.static is None):
        return ops.reshape(x, target)
    if any(stays) and sum(not isinstance(new, int) for new in entries) == 1:
        dims, stays = list(map(_or_inferred, entries)), []
    y = ops.reshape(x, dims, copy_zeros=any(stays))
    is_label_lost = any(old is None and new is not None for old, new in zip(y.dims, entries))
    return label_sizes(y, labels=entries) if is_label_lost else y


def _or_inferred(size: Dim) -> int:
    return size if isinstance(size, int) else -1


def _by_unit_axes(x: Value, dims: Dims) -> Value | None:
    """The reshaped `x`, if only axes of length 1 come and go."""
    old, new, gone, added = 0, 0, list[int](), list[int]()
    while old < x.rank or new < len(dims):
        if old < x.rank and new < len(dims) and are_equal(x.dims[old], dims[new]):
            old, new = old + 1, new + 1
        elif x.dims[old : old + 1] == (1,):
            gone, old = [*gone, old], old + 1
        elif dims[new : new + 1] == (1,):
            added, new = [*added, new], new + 1
        else:
            return None
    return with_axes(without_axes(x, gone), added)


@stablehlo.op("reshape", to=ops.reshape)
def reshape(x: Value, *, result: Type) -> Value:
    return dynamic_reshape(x, shape_of(result))


stablehlo.op("transpose", to=ops.transpose)(lambda x, *, permutation: permuted(x, permutation))
stablehlo.op("concatenate", to=ops.concat)(lambda *parts, dimension: ops.concat(*parts, axis=dimension))


@stablehlo.op("reverse")
def reverse_axes(x: Value, *, dimensions: Ints) -> Value:
    return reverse(x, dimensions) if dimensions else x
