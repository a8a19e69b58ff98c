"""Ragged tensors: values, and for each ragged axis the `splits` at which its rows start and the last one ends."""

from __future__ import annotations

import itertools
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.errors import RunError
from graphlift.ir import Array, DType, Type, Value, dtypes
from graphlift.ir.dtypes import INT64, STRING
from graphlift.ir.types import total
from graphlift.ops.array.creation import count_to
from graphlift.ops.array.indexing import gather
from graphlift.ops.array.shapes import shape, vector
from graphlift.ops.array.sparse import count_each
from graphlift.ops.control.guards import provided
from graphlift.ops.core.definition import check, opaque
from graphlift.ops.math.elementwise import equal
from graphlift.ops.math.scans import cumsum


def rows_between(values: Array, splits: Array) -> list[Any]:
    """For kernels: the rows of a ragged matrix, as lists."""
    _check_splits(splits, len(values))
    items = values.tolist()
    return [items[start:end] for start, end in itertools.pairwise(splits.tolist())]


def with_splits(rows: Sequence[Sequence[Any]], dtype: DType) -> Sequence[Array]:
    """For kernels: the values and the splits of the ragged matrix that has these rows."""
    return np.array(list(itertools.chain(*rows)), dtype), np.cumsum([0, *map(len, rows)])


def _check_splits(splits: Array, count: int) -> None:
    if splits.ndim != 1 or not splits.size or splits[0] or splits[-1] != count or (np.diff(splits) < 0).any():
        raise RunError(f"the splits must rise from 0 to {count}, the number of values")


def splits_of(lengths: Value) -> Value:
    return cumsum(vector(0, lengths), 0)


def lengths_of(splits: Value) -> Value:
    return (splits[1:] - splits[:-1]).astype(INT64)


def rows_and_columns(splits: Value) -> tuple[Value, Value]:
    """Which row each value is in, and where in that row."""
    splits = provided(
        splits.astype(INT64), equal(splits[0], 0) & (splits[:-1] <= splits[1:]), "the splits must rise from 0"
    )
    rows = cumsum(count_each(splits[1:], splits[-1] + 1), 0)[:-1]
    return rows, count_to(shape(rows)[0]) - gather(splits, rows)


@opaque(indices="splits", raw=True, whole=True)
def pack_ragged(values: Array, *splits: Array) -> Array:
    """Each row of a ragged tensor as one string, so that rows of any length can travel in a plain tensor."""
    for level, following in zip(splits, [*(len(inner) - 1 for inner in splits[1:]), len(values)]):
        _check_splits(level, following)
    packed = []
    for start, end in itertools.pairwise(splits[0].tolist()):
        lengths = []
        for level in splits[1:]:
            lengths.append(np.diff(level[start : end + 1]).tolist())
            start, end = level[start], level[end]
        part = values[start:end]
        items = [item.hex() for item in part.flat] if part.dtype == STRING else part.tobytes().hex()
        packed.append(json.dumps([dtypes.name(part.dtype), part.shape, items, lengths]).encode())
    return np.array(packed, STRING)


@pack_ragged.rule
def _(values: Value, *splits: Value) -> Type:
    check(splits and values.shape != (), "needs splits, and values with an axis for them to split")
    return Type(STRING, (total([splits[0].type.size, -1]),))


@opaque(same="packed", kinds="s", whole=True)
def unpack_ragged(packed: Array, *, dtype: DType, depth: int) -> Sequence[Array]:
    """The values and `depth` splits of the ragged tensor whose rows `pack_ragged` packed."""
    parts, lengths = [], [[0] for _ in range(depth)]
    for name, dims, items, inner in map(json.loads, packed.flat):
        check((name, len(inner) + 1) == (dtypes.name(dtype), depth), "a packed row is not of the declared type")
        is_text = dtype == STRING
        part = np.array([*map(bytes.fromhex, items)], dtype) if is_text else np.frombuffer(bytes.fromhex(items), dtype)
        parts.append(part.reshape(dims))
        for level, more in zip(lengths, [[len(inner[0]) if inner else dims[0]], *inner]):
            level += more
    return np.concatenate(parts or [np.empty(0, dtype)]), *map(np.cumsum, lengths)


@unpack_ragged.rule
def _(packed: Value, *, dtype: DType, depth: int) -> list[Type]:
    check(0 < depth <= 64, f"a ragged tensor cannot have {depth} splits")
    return [Type(dtype), Type(INT64, (total([packed.type.size, 1]),)), *[Type(INT64, (None,))] * (depth - 1)]
