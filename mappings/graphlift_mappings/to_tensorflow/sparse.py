"""Ops that give sparse tensors."""

from __future__ import annotations

from collections.abc import Sequence

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import STRING
from graphlift.mapping import to_tensorflow
from graphlift.ops.definition import Values
from graphlift.ops.sparse import sparse_types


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
