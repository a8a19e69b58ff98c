"""Looking keys up in a table."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import INT32, INT64, STRING
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import flat, last_positions, size


@to_tflite.op(ops.find_keys)
def find_keys(keys: Value, table: Value, order: Value | None) -> Any:
    """Known integers are found by bisection. Strings have no order there, so each key is compared with all."""
    if table.type.size == 0:
        return ops.fill(ops.shape(keys), -1, dtype=INT64)
    if table.dtype == STRING:
        places = ops.arange(np.int32(0), size(table).astype(INT32), 1)
        found = ops.reduce_max(ops.where(ops.equal(flat(keys)[:, None], table), places, -1), [1])
        return ops.reshape(found.astype(INT64), ops.shape(keys))
    if table.static is None or table.dtype.kind not in "iu":
        return NotImplemented
    distinct, positions = last_positions(table.static)
    nearest = ops.minimum(ops.searchsorted(distinct, keys), len(distinct) - 1)
    is_found = ops.equal(ops.gather(distinct, nearest, wrap=False), keys)
    return ops.where(is_found, ops.gather(positions, nearest, wrap=False), -1)
