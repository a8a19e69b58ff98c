"""A lookup in a table, around which JAX spells out what a negative index means, and what one past the end does."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.passes.idioms.operands import one_number
from graphlift.passes.matching import Rules, made_by, named

LOOKUPS = Rules()

_INDEX = named("index").where(lambda index: dtypes.kind(index.dtype) == "i")
_UNWRAPPED = made_by(ops.where, made_by(ops.less, _INDEX, 0), _INDEX + one_number("length"), _INDEX)


def _within(index: Value, length: Value, last: Value) -> Value | None:
    """The nearest index that there is, counted from either end."""
    count = length.require().item()
    return ops.clip(index, -count, count - 1) if 0 <= last.require().item() == count - 1 else None


_CLIPPED = made_by(ops.clip, _UNWRAPPED, 0, one_number("last"))


@LOOKUPS.rule(made_by(ops.gather, named("table"), _CLIPPED, axis=named("axis"), batch_dims=0))
def _lookup(table: Value, index: Value, length: Value, last: Value, axis: int) -> Value | None:
    is_whole = table.shape is not None and table.dims[axis] == length.require().item()
    inside = _within(index, length, last) if is_whole else None
    return None if inside is None else ops.gather(table, inside, axis=axis)


_FROM_FIRST, _UP_TO_LAST = (
    made_by(ops.less_equal, 0, _UNWRAPPED),
    made_by(ops.less_equal, _UNWRAPPED, one_number("last")),
)


@LOOKUPS.rule(made_by(ops.bitwise_and, _FROM_FIRST, _UP_TO_LAST))
def _is_in_range(index: Value, length: Value, last: Value) -> Value | None:
    """`jnp.take` gives NaN for any other."""
    inside = _within(index, length, last)
    return None if inside is None else ops.equal(inside, index)
