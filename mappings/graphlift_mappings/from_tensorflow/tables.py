"""Lookup tables. A table's handle holds its keys and values as SSA values."""

from __future__ import annotations

import io
import os

import numpy as np

from graphlift import ops
from graphlift.errors import ModelError, OpError, UnsupportedError
from graphlift.formats.tensorflow.resources import Handle, State, Table, resource_name
from graphlift.ir import Array, DType, Value, dtypes
from graphlift.ir.types import merge_shapes
from graphlift.mapping import SourceNode, tensorflow
from graphlift.ops.definition import check
from graphlift.ops.tables import lookup

_WHOLE_LINE, _LINE_NUMBER = -2, -1


@tensorflow.op("HashTable", "HashTableV2", "MutableHashTable", "MutableHashTableV2", hints=["use_node_name_sharing"])
def table(*, key_dtype: DType, value_dtype: DType, container: str, shared_name: str, node: SourceNode) -> Table:
    return Table(resource_name(node.name, container, shared_name), key_dtype, value_dtype)


def _table(handle: Handle) -> Table:
    if not isinstance(handle, Table):
        raise OpError("its first input is not a table")
    return handle


def _contents(handle: Handle) -> State:
    if not (state := _table(handle).state):
        raise ModelError(f"nothing in the model fills the table {_table(handle).name!r}")
    return state


@tensorflow.op("InitializeTable", "InitializeTableV2", "LookupTableImport", "LookupTableImportV2")
def fill_table(handle: Handle, keys: Value, values: Value) -> None:
    table = _table(handle)
    fits = (keys.dtype, values.dtype) == (table.key_dtype, table.value_dtype)
    check(fits, f"the table {table.name!r} does not map {keys.type} to {values.type}")
    merge_shapes(keys.shape, values.shape, "the shapes of the keys and of the values")
    table.state = tuple(x if x.shape and x.rank == 1 else ops.reshape(x, [-1]) for x in (keys, values))


@tensorflow.op("InitializeTableFromTextFile", "InitializeTableFromTextFileV2")
def fill_table_from_text(
    handle: Handle, filename: Value, *, key_index: int, value_index: int, vocab_size: int, delimiter: str, offset: int
) -> None:
    table, name = _table(handle), os.fsdecode(filename.require("a vocabulary's file name").item())
    assert table.store
    # TensorFlow drops every carriage return, but keeps a byte order mark as part of the first line.
    lines = [line.rstrip(b"\n") for line in io.BytesIO(table.store.read_asset(name).replace(b"\r", b""))]
    if len(lines) < vocab_size:
        raise ModelError(f"{name!r} should have {vocab_size} lines, but has {len(lines)}")
    lines = lines if vocab_size == -1 else lines[:vocab_size]
    if not all(lines):
        raise ModelError(f"line {lines.index(b'') + 1} of {name!r} is empty")

    def column(index: int, dtype: DType) -> Array:
        if index == _LINE_NUMBER:
            return np.arange(offset, offset + len(lines), dtype=dtype)
        if offset and dtype == dtypes.INT32:
            raise UnsupportedError("an offset for a column of int32 is not supported")
        try:
            fields = lines if index == _WHOLE_LINE else [line.split(delimiter.encode())[index] for line in lines]
            parse = {"s": bytes, "i": int, "f": float}[dtypes.kind(dtype)]
            return np.array([parse(field) for field in fields], dtype)
        except (IndexError, ValueError, OverflowError):
            raise ModelError(f"not every line of {name!r} has {dtypes.name(dtype)} in the table's column") from None

    keys, values = column(key_index, table.key_dtype), column(value_index, table.value_dtype)
    first: dict[object, object] = {}
    for key, value in zip(keys.tolist(), values.tolist()):
        if first.setdefault(key, value) is not value and first[key] != value:
            raise ModelError(f"{name!r} gives the key {key!r} two values")
    table.state = (Value.of(keys), Value.of(values))


@tensorflow.op("LookupTableFind", "LookupTableFindV2")
def find(handle: Handle, keys: Value, default: Value) -> Value:
    table_keys, table_values = _contents(handle)
    return lookup(keys, table_keys, table_values, default)


@tensorflow.op("LookupTableSize", "LookupTableSizeV2")
def size(handle: Handle) -> Value:
    keys = _contents(handle)[0]
    if keys.static is not None:
        return ops.constant(len(set(keys.static.tolist())))
    return ops.shape(ops.unique(keys)[0])[0]
