"""Ops that give sparse tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift import ops
from graphlift.ir import Type, Value, dtypes
from graphlift.ir.dtypes import INT32, INT64, STRING
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import Values, sparse_types


@to_tensorflow.op(ops.set_operation, to="DenseToDenseSetOperation")
def set_operation(a: Value, b: Value, *, operation: str) -> Values:
    if a.rank == 1:
        coordinates, values, dense_shape = ops.set_operation(a[None], b[None], operation=operation)
        return coordinates[:, 1:], values, dense_shape[1:]
    like = sparse_types(a.dtype, a.rank)
    return to_tensorflow.nodes("DenseToDenseSetOperation", a, b, set_operation=operation, like=like)


@to_tensorflow.op(ops.parse_examples, to="ParseExampleV2")
def parse_examples(
    examples: Value, *defaults: Value, dense: Sequence[tuple[str, tuple[int, ...]]], sparse: Sequence[tuple[str, str]]
) -> list[Value]:
    def by_role(parts: Sequence[Value]) -> list[Value]:
        return [*parts[len(dense) :: 3], *parts[len(dense) + 1 :: 3], *parts[len(dense) + 2 :: 3], *parts[: len(dense)]]

    wanted = ops.parse_examples(examples, *defaults, dense=dense, sparse=sparse)
    keys = [ops.constant([key for key, _ in features], STRING) for features in ((), sparse, dense, ())]
    results = to_tensorflow.nodes(
        "ParseExampleV2",
        examples,
        *keys,
        *defaults,
        Tdense=[default.dtype for default in defaults],
        num_sparse=len(sparse),
        sparse_types=[dtypes.as_dtype(kind) for _, kind in sparse],
        ragged_value_types=[],
        ragged_split_types=[],
        dense_shapes=[dims for _, dims in dense],
        like=by_role(wanted),
    )
    found = dict(zip(by_role(wanted), results))
    return [found[value] for value in wanted]


@to_tensorflow.op(ops.ctc_beam_search, to="CTCBeamSearchDecoder")
def ctc_beam_search(logits: Value, lengths: Value, *, width: int, paths: int, merge_repeated: bool) -> list[Value]:
    like = [*(part for part in sparse_types(INT64, 2) for _ in range(paths)), Type(logits.dtype)]
    options: dict[str, Any] = {"beam_width": width, "top_paths": paths, "merge_repeated": merge_repeated}
    *parts, odds = to_tensorflow.nodes("CTCBeamSearchDecoder", logits, lengths.astype(INT32), like=like, **options)
    return [odds, *(part for path in range(paths) for part in parts[path::paths])]


@to_tensorflow.op(ops.hash_features, to="SparseCross")
def hash_features(*columns: Value, buckets: int, key: int) -> Value:
    matrices = [column[:, None] for column in columns]
    types: dict[str, Any] = {"N": 0, "sparse_types": [], "dense_types": [x.dtype for x in columns]}
    options: dict[str, Any] = {"hashed_output": True, "num_buckets": buckets, "hash_key": key, "internal_type": INT64}
    return to_tensorflow.nodes("SparseCross", *matrices, like=sparse_types(INT64, 2), **types, **options)[1]
