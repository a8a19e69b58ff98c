"""Lookup tables. A table's handle holds its keys and values as SSA values."""

from __future__ import annotations

import io
import os

import numpy as np

from graphlift import ops
from graphlift.errors import ModelError, OpError, UnsupportedError
from graphlift.formats.tensorflow.resources import Handle, LookupTable, State, resource_name
from graphlift.ir import Array, DType, Shape, Value, dtypes
from graphlift.ir.types import merge_shapes
from graphlift.mapping import SourceNode, tensorflow
from graphlift.ops.helpers import check, lookup, position_in, provided

_TABLES = ("HashTable", "MutableHashTable", "MutableHashTableOfTensors")
_WHOLE_LINE, _LINE_NUMBER = -2, -1


@tensorflow.op(
    *(f"{op}{version}" for op in _TABLES for version in ("", "V2")),
    *(f"Anonymous{op}" for op in _TABLES),
    hints=["use_node_name_sharing"],
)
def table(
    *,
    key_dtype: DType,
    value_dtype: DType,
    value_shape: Shape = (),
    container: str = "",
    shared_name: str = "",
    node: SourceNode,
) -> LookupTable:
    made = LookupTable(resource_name(node.name, container, shared_name), key_dtype, value_dtype, value_shape)
    if "Mutable" in node.op:
        made.blank = (ops.constant([], key_dtype), _rows(made, ops.constant([], value_dtype)))
    if node.op.startswith("Anonymous"):  # a new table each time that the node runs
        made.known_state = made.blank
    return made


@tensorflow.op(
    "MutableDenseHashTableV2",
    "AnonymousMutableDenseHashTable",
    hints=["use_node_name_sharing", "initial_num_buckets", "max_load_factor"],
)
def dense_table(
    *markers: Value,
    key_dtype: DType,
    value_dtype: DType,
    value_shape: Shape = (),
    container: str = "",
    shared_name: str = "",
    node: SourceNode,
) -> LookupTable:
    if any(marker.shape != () for marker in markers):
        raise UnsupportedError("a table whose keys are vectors is not supported")
    naming = {"container": container, "shared_name": shared_name}
    made = table(key_dtype=key_dtype, value_dtype=value_dtype, value_shape=value_shape, node=node, **naming)
    made.markers = np.stack([marker.require("the key that marks an empty place") for marker in markers])
    return made


def _table(handle: Handle) -> LookupTable:
    if not isinstance(handle, LookupTable):
        raise OpError("its first input is not a table")
    return handle


def _contents(handle: Handle) -> State:
    if not (state := _table(handle).state):
        raise ModelError(f"nothing fills the table {_table(handle).name!r}: its initialiser or checkpoint is missing")
    return state


def _flat(x: Value) -> Value:
    return x if x.shape and x.rank == 1 else ops.reshape(x, [-1])


def _rows(table: LookupTable, values: Value) -> Value:
    if table.value_shape is None or None in table.value_shape:
        raise ModelError(f"the table {table.name!r} does not say what shape its values have")
    return ops.reshape(values, [-1, *table.value_shape]) if table.value_shape else _flat(values)


def _entries(table: LookupTable, keys: Value, values: Value) -> State:
    fits = (keys.dtype, values.dtype) == (table.key_dtype, table.value_dtype)
    check(fits, f"the table {table.name!r} does not map {keys.type} to {values.type}")
    if keys.shape is not None:
        merge_shapes((*keys.shape, *(table.value_shape or ())), values.shape, "the shapes of the keys and the values")
    return _flat(keys), _rows(table, values)


@tensorflow.op("InitializeTable", "InitializeTableV2", "LookupTableImport", "LookupTableImportV2")
def fill_table(handle: Handle, keys: Value, values: Value) -> None:
    table = _table(handle)
    if table.markers is not None:  # a dense table is saved with its empty places
        is_used = position_in(_flat(keys), table.markers) < 0
        keys, values = ops.compress(_flat(keys), is_used), ops.compress(_rows(table, values), is_used)
    table.state = _entries(table, keys, values)
    if not table.blank and keys.static is not None and values.static is not None:
        _refuse_conflicts(keys.static.ravel().tolist(), values.static.ravel().tolist(), table)


def _refuse_conflicts(keys: list[object], values: list[object], table: LookupTable) -> None:
    """A table that cannot change may be given a key twice, but only with one value."""
    first: dict[object, object] = {}
    for key, value in zip(keys, values) if len(set(keys)) < len(keys) else ():
        if first.setdefault(key, value) is not value and first[key] != value:
            raise ModelError(f"the table {table.name!r} is given two values for the key {key!r}")


def _unmarked(handle: Handle, keys: Value) -> Value:
    if (markers := _table(handle).markers) is None:
        return keys
    return provided(keys, position_in(keys, markers) < 0, "a key is the one that marks an empty or a deleted place")


def _mutable(handle: Handle) -> LookupTable:
    check(_table(handle).blank, f"the table {_table(handle).name!r} cannot be changed")
    return _table(handle)


@tensorflow.op("LookupTableInsert", "LookupTableInsertV2")
def insert(handle: Handle, keys: Value, values: Value) -> None:
    table = _mutable(handle)
    table.state = tuple(map(ops.concat, _contents(table), _entries(table, _unmarked(table, keys), values)))


@tensorflow.op("LookupTableRemoveV2")
def remove(handle: Handle, keys: Value) -> None:
    table = _mutable(handle)
    kept = _flat(ops.nonzero(position_in(_contents(table)[0], _flat(keys)) < 0))
    table.state = tuple(ops.gather(column, kept) for column in table.state)


@tensorflow.op("InitializeTableFromTextFile", "InitializeTableFromTextFileV2")
def fill_table_from_text(
    handle: Handle, filename: Value, *, key_index: int, value_index: int, vocab_size: int, delimiter: str, offset: int
) -> None:
    table, name = _table(handle), os.fsdecode(filename.require("a vocabulary's file name").item())
    if table.store is None:
        raise UnsupportedError("only a table that has a name can be filled from a file")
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

    fill_table(table, Value.of(column(key_index, table.key_dtype)), Value.of(column(value_index, table.value_dtype)))


@tensorflow.op("LookupTableFind", "LookupTableFindV2")
def find(handle: Handle, keys: Value, default: Value) -> Value:
    table_keys, table_values = _contents(handle)
    return lookup(_unmarked(handle, keys), table_keys, table_values, default)


@tensorflow.op("LookupTableSize", "LookupTableSizeV2")
def size(handle: Handle) -> Value:
    keys = _contents(handle)[0]
    if keys.static is not None:
        return ops.constant(len(set(keys.static.tolist())))
    return ops.shape(ops.unique(keys)[0])[0]
