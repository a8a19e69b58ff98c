"""Hash tables. Each is two variables: its keys and its values."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.errors import ModelError
from graphlift.formats.tflite.operands import Handle, Run
from graphlift.ir import Value, dtypes
from graphlift.mapping import tflite
from graphlift.ops.helpers import Values, flat, lookup, position_in, reverse
from graphlift_mappings.from_tflite.control.variables import name_of

tflite.op("HASHTABLE", hints=["key_dtype", "value_dtype"])(lambda *, table_id: Handle(f"hash table {table_id}"))


def _columns(table: Handle) -> tuple[str, str]:
    return f"{name_of(table)}/keys", f"{name_of(table)}/values"


def _contents(table: Handle, run: Run) -> list[Value]:
    if _columns(table)[0] not in run.variables:
        raise ModelError(f"nothing fills {table.name}")
    return [run.variables[column] for column in _columns(table)]


@tflite.op("HASHTABLE_IMPORT")
def fill(table: Handle, keys: Value, values: Value, *, run: Run) -> None:
    """A table is filled once. Of equal keys the first counts, where in `lookup` the last does."""
    for column, entries in zip(_columns(table), (keys, values)):
        run.variables.setdefault(column, reverse(flat(entries), [0]))


@tflite.op("HASHTABLE_FIND")
def find(table: Handle, keys: Value, default: Value, *, run: Run) -> Value:
    known, values = _contents(table, run)
    return lookup(keys, known, values, flat(default)[0])


@tflite.op("HASHTABLE_SIZE")
def count(table: Handle, *, run: Run) -> Value:
    return ops.shape(ops.unique(_contents(table, run)[0])[0])


@tflite.op("HASHTABLE_LOOKUP")
def look_up(wanted: Value, keys: Value, values: Value) -> Values:
    """The row for each key, or a blank one, and whether there was one."""
    blank = ops.constant(dtypes.zeros((), values.dtype))
    return lookup(wanted, keys, values, blank), (position_in(wanted, keys) >= 0).astype(np.uint8)
