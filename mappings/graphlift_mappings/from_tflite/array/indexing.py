"""Reading and writing elements by index, and finding them."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.formats.tflite.schema import to_dtype
from graphlift.ir import Value
from graphlift.mapping import tflite
from graphlift_mappings.from_tflite.borrowing import as_tensorflow

tflite.same(WHERE=ops.nonzero)
tflite.op("GATHER_ND", to=ops.gather_nd)(lambda x, indices: ops.gather_nd(x, indices, wrap=False))
tflite.op("EMBEDDING_LOOKUP", to=ops.gather)(lambda ids, table: ops.gather(table, ids, wrap=False))
tflite.op("BUCKETIZE")(lambda x, *, boundaries: as_tensorflow("Bucketize", x, boundaries=boundaries or ()))


@tflite.op("GATHER", to=ops.gather)
def gather(x: Value, indices: Value, *, axis: int, batch_dims: int) -> Value:
    batch_dims = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    return ops.gather(x, indices, axis=axis, batch_dims=batch_dims, wrap=False)


@tflite.op("SCATTER_ND", to=ops.scatter_nd)
def scatter_nd(indices: Value, updates: Value, dims: Value) -> Value:
    zeros = ops.fill(dims, 0, dtype=updates.dtype)
    return ops.scatter_nd(zeros, indices, updates, reduction="add", wrap=False)


@tflite.op("UNIQUE", to=ops.unique)
def unique(x: Value, *, idx_out_type: str) -> Any:
    return as_tensorflow("Unique", x, outputs=2, out_idx=to_dtype(idx_out_type))
