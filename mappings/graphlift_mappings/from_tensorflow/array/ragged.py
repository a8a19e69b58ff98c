"""Ragged tensors. The variants that `tf.map_fn` passes their rows in are strings here."""

from __future__ import annotations

from collections.abc import Sequence

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import DType, Value, dtypes
from graphlift.ir.dtypes import INT64
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import (
    Values,
    ascending,
    check,
    count_each,
    count_to,
    flat,
    lengths_of,
    provided,
    rows_and_columns,
    scalar,
    splits_of,
    tally,
    to_dense,
    vector,
)


@tensorflow.op("RaggedRange")
def ragged_range(starts: Value, limits: Value, deltas: Value, *, Tsplits: DType) -> Values:
    deltas = provided(deltas, ~ops.equal(deltas, 0), "a delta is 0")
    is_float = dtypes.kind(starts.dtype) == "f"
    counts = flat(ops.ceil((limits - starts) / deltas) if is_float else -((starts - limits) // deltas))
    splits = splits_of(ops.maximum(counts.astype(INT64), 0))
    rows, columns = rows_and_columns(splits)
    start, delta = (ops.gather(x, rows) if x.rank else x for x in (starts, deltas))
    return splits.astype(Tsplits), start + columns.astype(starts.dtype) * delta


def _even_splits(dims: Value, rank: int) -> list[Value]:
    """The splits of all but the first of `rank` dense axes."""
    return [count_to(ops.reduce_prod(dims[:axis]) + 1) * dims[axis] for axis in range(1, rank)]


@tensorflow.op("RaggedGather")
def ragged_gather(nested: Sequence[Value], values: Value, indices: Value) -> tuple[list[Value], Value]:
    results, picked = _even_splits(ops.shape(indices), indices.rank), flat(indices)
    for splits in nested:
        results.append(splits_of(ops.gather(lengths_of(splits), picked, wrap=False)))
        rows, columns = rows_and_columns(results[-1])
        picked = ops.gather(ops.gather(splits, picked), rows).astype(INT64) + columns
    results = results if indices.rank else results[1:]
    return [splits.astype(nested[0].dtype) for splits in results], ops.gather(values, picked, wrap=False)


def _coordinates(nested: Sequence[Value]) -> tuple[Value, Value]:
    """Where each row of the values lies, and the least shape that holds them all."""
    dims = [ops.shape(nested[0])[0] - 1]
    coordinates = count_to(dims[0])[:, None]
    for splits in nested:
        rows, columns = rows_and_columns(splits)
        coordinates = ops.concat(ops.gather(coordinates, rows), columns[:, None], axis=1)
        dims.append(ops.reduce_max(vector(0, lengths_of(splits))))
    return coordinates, vector(*dims)


@tensorflow.op("RaggedTensorToSparse")
def ragged_tensor_to_sparse(nested: Sequence[Value], values: Value) -> Values:
    dims = ops.shape(values)
    coordinates, outer = _coordinates([*nested, *_even_splits(dims, values.rank)])
    return coordinates, flat(values), vector(outer[: len(nested) + 1], dims[1:])


def _as_splits(partitions: Sequence[Value], kinds: Sequence[str]) -> list[Value]:
    check(len(partitions) == len(kinds), f"there are {len(partitions)} partitions, but {len(kinds)} types")
    nested: list[Value] = []
    count = None
    for partition, kind in zip(partitions, kinds):
        if kind == "FIRST_DIM_SIZE" and count is None:
            count = partition
        elif kind == "ROW_SPLITS":
            nested.append(partition)
            count = partition[-1]
        elif kind == "VALUE_ROWIDS" and count is not None:
            partition = provided(partition, partition[:-1] <= partition[1:], "the row ids are out of order")
            nested.append(splits_of(count_each(partition, count)))
            count = ops.shape(partition)[0]
        else:
            raise UnsupportedError(f"the row partitions {', '.join(kinds)} are not supported")
    return nested


@tensorflow.op("RaggedTensorToTensor")
def ragged_tensor_to_tensor(
    asked: Value, values: Value, default: Value, partitions: Sequence[Value], *, row_partition_types: Sequence[str]
) -> Value:
    nested = _as_splits(partitions, row_partition_types)
    coordinates, outer = _coordinates(nested)
    if asked.rank:  # a scalar means that no shape is asked for
        wishes, inner = asked.astype(INT64), asked[len(nested) + 1 :].astype(INT64)
        values = provided(values, (inner < 0) | ops.equal(inner, ops.shape(values)[1:]), "the shape does not fit")
        outer = vector(*(_wish_or(wishes[axis], least) for axis, least in enumerate(outer)))
        is_inside = ops.reduce_min(coordinates < outer, [1])
        coordinates, values = ops.compress(coordinates, is_inside), ops.compress(values, is_inside)
    return to_dense(coordinates, values, vector(outer, ops.shape(values)[1:]), default)


def _wish_or(wish: Value, least: Value) -> Value:
    return ops.cond(wish < 0, lambda: least, lambda: wish)[0]


@tensorflow.op("UnsortedSegmentJoin")
def unsorted_segment_join(x: Value, ids: Value, count: Value, *, separator: str) -> Value:
    """How a ragged tensor's rows of strings are joined."""
    inner, ids = ops.shape(x)[ids.rank :], flat(ids).astype(INT64)
    pieces = ops.gather(ops.reshape(x, vector(ops.shape(ids), inner)), ascending(ids))
    coordinates, outer = _coordinates([splits_of(count_each(ids, count))])
    padded = to_dense(coordinates, pieces, vector(outer, inner), "")
    separators = to_dense(coordinates, ops.broadcast(separator, ops.shape(pieces)), vector(outer, inner), "")
    # TensorFlow adds no separator until the result holds some text.
    follows_text = ops.cumsum((~ops.equal(padded, "")).astype(INT64), 1, exclusive=True) > 0
    return ops.reduce_join(ops.where(follows_text, separators + padded, padded), [1])


@tensorflow.op("RaggedBincount")
def ragged_bincount(splits: Value, values: Value, size: Value, weights: Value, *, binary_output: bool) -> Value:
    return tally(rows_and_columns(splits)[0], values, ops.shape(splits)[0] - 1, size, weights, binary_output)


@tensorflow.op("RaggedTensorToVariant", to=ops.pack_ragged)
def ragged_tensor_to_variant(nested: Sequence[Value], values: Value, *, batched_input: bool) -> Value:
    if batched_input and nested:
        return ops.pack_ragged(values, *nested)
    if batched_input:
        raise UnsupportedError("a batch of rows that is not ragged is not supported")
    rows = ops.shape(nested[0])[0] - 1 if nested else ops.shape(values)[0]
    return scalar(ops.pack_ragged(values, vector(0, rows), *nested))


@tensorflow.op("RaggedTensorFromVariant", to=ops.unpack_ragged)
def ragged_tensor_from_variant(
    packed: Value, *, input_ragged_rank: int, output_ragged_rank: int, Tvalues: DType, Tsplits: DType
) -> tuple[list[Value], Value]:
    outer = packed.rank if input_ragged_rank < 0 else output_ragged_rank - input_ragged_rank
    values, *nested = ops.unpack_ragged(packed, dtype=Tvalues, depth=output_ragged_rank - outer + 1)
    nested = [*_even_splits(ops.shape(packed), outer), *nested] if outer else nested[1:]
    return [splits.astype(Tsplits) for splits in nested], values
