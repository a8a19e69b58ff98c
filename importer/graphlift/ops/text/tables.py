"""Looking keys up in a table that is a pair of tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.ir import Array, Type, Value, dtypes
from graphlift.ir.tracing import as_value
from graphlift.ir.types import merge_shapes
from graphlift.ops.array.creation import count_to
from graphlift.ops.array.indexing import gather, scatter_nd
from graphlift.ops.array.searching import unique
from graphlift.ops.array.shapes import broadcast, concat, expand_dims, flat, reshape, shape, vector
from graphlift.ops.core.definition import composite
from graphlift.ops.math.elementwise import is_nan, where


@composite(same="keys table", kinds="biufs", indices="order", apart="keys")
def find_keys(keys: Value, table: Value, order: Value | None = None) -> Value:
    """The last position of each key in `table`, or -1. NaN finds NaN. `order` is the table's stable argsort."""
    both, count = concat(table, flat(keys)), shape(table)[0]
    if dtypes.kind(both.dtype) == "f":
        ids = where(is_nan(both), shape(both)[0], unique(where(is_nan(both), 0, both))[2])
    else:
        ids = unique(both)[2]
    last = scatter_nd(broadcast(-1, shape(both) + 1), ids[:count, None], count_to(count), reduction="max")
    return reshape(gather(last, ids[count:]), shape(keys))


@find_keys.kernel
def _(keys: Array, table: Array, order: Array | None) -> Array:
    order = np.argsort(table, kind="stable") if order is None else order
    if not table.size:
        return np.full(keys.shape, -1)
    wanted = keys.ravel()
    nearest = order[np.searchsorted(table, wanted, side="right", sorter=order) - 1]
    found = table[nearest]
    return np.where((found == wanted) | ((found != found) & (wanted != wanted)), nearest, -1).reshape(keys.shape)


@find_keys.rule
def _(keys: Value, table: Value, order: Value | None) -> Type:
    merge_shapes(table.shape, (None,), "the actual and expected shapes of the table's keys")
    merge_shapes(table.shape, None if order is None else order.shape, "the shapes of the table and of its order")
    return Type(dtypes.INT64, keys.shape)


def last_positions(table: Array) -> tuple[Array, Array]:
    """The distinct keys and the last position of each, for targets whose tables allow no duplicates."""
    distinct, from_the_end = np.unique(table[::-1], return_index=True)
    return distinct, len(table) - 1 - from_the_end


def position_in(keys: Value, table: Any) -> Value:
    """The last position of each key in the vector `table`, or -1. A constant table is sorted now, not on each run."""
    known = as_value(table).static
    return find_keys(keys, table, None if known is None else np.argsort(known, kind="stable"))


def lookup(keys: Value, table_keys: Value, table_values: Value, default: Value) -> Value:
    """The row of `table_values` for each key, or `default`: one row, or one for each key. The last duplicate wins."""
    merge_shapes(table_keys.shape, table_values.dims[:1], "the numbers of keys and of values")
    positions, row_rank = position_in(keys, table_keys), table_values.rank - 1
    one_row = vector(1, shape(table_values)[1:])
    if default.rank <= row_rank:
        return gather(concat(table_values, broadcast(default, one_row)), positions)
    blank = broadcast(dtypes.zeros((), table_values.dtype), one_row)
    missing = expand_dims(positions < 0, list(range(-row_rank, 0)))
    return where(missing, default, gather(concat(table_values, blank), positions))
