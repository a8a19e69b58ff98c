"""Lookup tables."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Type, Value, dtypes
from graphlift.ir.dtypes import INT64, STRING
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import last_positions

_HANDLE = Type(INT64, (), ("resource",))


@to_tensorflow.op(ops.find_keys, to="LookupTableFindV2")
def find_keys(keys: Value, table: Value, order: Value | None) -> Any:
    """Every run asks for the table to be filled, which TensorFlow does only once."""
    if table.static is None or not table.static.size or dtypes.kind(table.dtype) == "f":
        return NotImplemented
    dtype = STRING if table.dtype == STRING else INT64
    distinct, positions = last_positions(table.static.astype(dtype))
    # Tables of one name are one table, even across models in a process, so the name stands for the content.
    name = hashlib.sha256(repr((distinct.tolist(), positions.tolist())).encode()).hexdigest()
    handle = to_tensorflow.node("HashTableV2", key_dtype=dtype, value_dtype=INT64, shared_name=name, like=_HANDLE)
    to_tensorflow.nodes("LookupTableImportV2", handle, distinct, positions, like=[], effect=True)
    return to_tensorflow.node("LookupTableFindV2", handle, keys.astype(dtype), np.int64(-1), like=Type(INT64))
