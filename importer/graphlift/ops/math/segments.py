"""Reducing the rows that share an id."""

from __future__ import annotations

from graphlift.ir import Type, Value, dtypes
from graphlift.ir.dtypes import NUMBER
from graphlift.ir.types import merge_shapes
from graphlift.ops.array.creation import check_scalar, fill
from graphlift.ops.array.indexing import scatter_nd
from graphlift.ops.array.shapes import rank_of, shape, vector
from graphlift.ops.control.guards import provided
from graphlift.ops.core.definition import check, composite
from graphlift.ops.math.elementwise import maximum


@composite(same="data", kinds=NUMBER, indices="ids count", raw=True)
def segment_reduce(data: Value, ids: Value, count: Value, *, reduction: str = "add") -> Value:
    """Row i of `count` reduces the slices of `data` whose id is i, by add, multiply, max or min.

    Slices with a negative id are dropped. An empty segment holds 0, 1, or the dtype's least or greatest finite value.
    """
    start = {"add": 0, "multiply": 1}.get(reduction)
    start = dtypes.bounds(data.dtype)[reduction == "min"] if start is None else start
    count = provided(count, count >= 0, "count must not be negative")
    # An extra first row takes what is dropped.
    empty = fill(vector(vector(count) + 1, shape(data)[rank_of(ids) :]), start, dtype=data.dtype)
    rows = maximum(ids.astype(dtypes.INT64), -1) + 1
    return scatter_nd(empty, rows[..., None], data, reduction=reduction, wrap=False)[1:]


@segment_reduce.rule
def _(data: Value, ids: Value, count: Value, *, reduction: str) -> Type:
    check(
        reduction in ("add", "multiply", "max", "min"),
        f"reduction must be add, multiply, max or min, not {reduction!r}",
    )
    check_scalar(count, "count")
    (rows,) = count.entries() or (None,)
    check(not isinstance(rows, int) or rows >= 0, f"count must not be negative, but is {rows}")
    if isinstance(rows, int) and ids.static is not None and ids.static.size:
        check(int(ids.static.max()) < rows, f"segment id {ids.static.max()} is out of range for {rows} segments")
    if data.shape is None or ids.shape is None:
        return Type(data.dtype)
    merge_shapes(ids.shape, data.shape[: ids.rank], "the shape of the ids and the first dimensions of the data")
    return Type(data.dtype, (rows, *data.shape[ids.rank :]))
