"""Reading serialised `tf.train.Example` messages, which are what a served TensorFlow model is often fed."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from graphlift.errors import RunError
from graphlift.ir import Array, DType, Type, Value, dtypes
from graphlift.ops.array.sparse import from_rows, rows_of
from graphlift.ops.core.definition import check, opaque

_LIST_FIELDS = {"string": 1, "float32": 2, "int64": 3}  # of a Feature
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_DAMAGED = "an input is not a serialised Example"


def _varint(data: bytes, position: int) -> tuple[int, int]:
    """A number, and the position after it."""
    number = 0
    for count, byte in enumerate(data[position : position + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, position + count + 1
    raise RunError(_DAMAGED)


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Each field's number and bytes. A repeated number reads the same way, whether or not it is packed."""
    end = 0
    while end < len(message):
        tag, start = _varint(message, end)
        if (encoding := tag & 7) == _VARINT:
            end = _varint(message, start)[1]
        elif encoding == _DELIMITED:
            size, start = _varint(message, start)
            end = start + size
        else:
            end = start + (8 if encoding == _FIXED64 else 4)
        if end > len(message) or encoding not in (_VARINT, _FIXED64, _DELIMITED, _FIXED32):
            raise RunError(_DAMAGED)
        yield tag >> 3, message[start:end]


def _repeated(message: bytes) -> list[bytes]:
    return [data for number, data in _fields(message) if number == 1]


def _features(example: bytes) -> dict[bytes, bytes]:
    entries = (dict(_fields(entry)) for features in _repeated(example) for entry in _repeated(features))
    return {entry.get(1, b""): entry.get(2, b"") for entry in entries}


def _values(features: dict[bytes, bytes], key: str, dtype: DType) -> Sequence[Any] | None:
    """None if the feature is missing."""
    lists, kind = dict(_fields(features.get(key.encode(errors="surrogateescape"), b""))), dtypes.name(dtype)
    if not lists:
        return None
    if lists.keys() != {_LIST_FIELDS[kind]}:
        raise RunError(f"the feature {key!r:.60} does not hold {kind} values")
    parts = _repeated(lists[_LIST_FIELDS[kind]])
    if kind == "string":
        return parts
    data, position, numbers = b"".join(parts), 0, []
    if kind == "float32":
        check(len(data) % 4 == 0, _DAMAGED)
        return list(np.frombuffer(data, "<f4"))
    while position < len(data):
        number, position = _varint(data, position)
        numbers.append((number + 2**63) % 2**64 - 2**63)
    return numbers


def _dense(rows: list[Sequence[Any] | None], key: str, dims: tuple[int, ...], default: Array) -> Array:
    """A matrix of the rows' values. Those of varying length are padded."""
    is_padded = dims[:1] == (-1,)
    size = math.prod(dims[is_padded:])
    width = max((len(row or ()) for row in rows), default=0) if is_padded else size
    table = dtypes.zeros((len(rows), width), default.dtype)
    if default.size:
        table[...] = default.ravel()
    for target, row in zip(table, rows):
        if row is None:
            if not default.size:
                raise RunError(f"the feature {key!r:.60} is required, but an example lacks it")
        elif len(row) % max(size, 1) if is_padded else len(row) != size:
            raise RunError(f"the feature {key!r:.60} has {len(row)} values, which do not fit the shape {list(dims)}")
        else:
            target[: len(row)] = row
    return table.reshape(len(rows), *((width // max(size, 1), *dims[1:]) if is_padded else dims))


@opaque(whole=True)
def parse_examples(
    examples: Array,
    *defaults: Array,
    dense: tuple[tuple[str, tuple[int, ...]], ...] = (),
    sparse: tuple[tuple[str, str], ...] = (),
) -> Sequence[Array]:
    """A tensor for each (key, shape) of `dense`, then a sparse tensor's three for each (key, dtype name) of `sparse`.

    An empty default makes its feature required. A shape that starts with -1 is padded with the default.
    """
    parsed, results = [_features(example) for example in examples.flat], []
    for (key, dims), default in zip(dense, defaults):
        stacked = _dense([_values(features, key, default.dtype) for features in parsed], key, dims, default)
        results.append(stacked.reshape(examples.shape + stacked.shape[1:]))
    for key, kind in sparse:
        dtype = dtypes.as_dtype(kind)
        results += from_rows([_values(features, key, dtype) or () for features in parsed], examples.shape, dtype)
    return results


@parse_examples.rule
def _(
    examples: Value,
    *defaults: Value,
    dense: tuple[tuple[str, tuple[int, ...]], ...],
    sparse: tuple[tuple[str, str], ...],
) -> list[Type]:
    is_batch = examples.dtype == dtypes.STRING and len(examples.shape or ()) <= 1
    check(is_batch, f"the examples must be a string or a vector of them, not {examples.type}")
    kinds = {kind for _, kind in sparse} | {dtypes.name(default.dtype) for default in defaults}
    check(kinds <= _LIST_FIELDS.keys(), "a feature holds string, float32 or int64 values")
    check(len(dense) == len(defaults), f"there are {len(dense)} dense features, but {len(defaults)} defaults")
    types = []
    for (key, dims), default in zip(dense, defaults):
        check(min(dims[1:], default=0) >= 0, f"only the first dimension of the feature {key!r:.60} may be unknown")
        sizes = (1,) if dims[:1] == (-1,) else (0, math.prod(dims))
        check(default.type.size in (None, *sizes), f"{default.type} cannot be the default of the feature {key!r:.60}")
        each = [None if dim < 0 else dim for dim in dims]
        types.append(Type(default.dtype, None if examples.shape is None else (*examples.shape, *each)))
    return types + [part for _, kind in sparse for part in rows_of(examples, dtypes.as_dtype(kind))]
