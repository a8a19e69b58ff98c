"""Sparse tensors, and the set operations and the CTC decoders that give them."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import INT64
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import (
    Values,
    ascending,
    check,
    coordinates_of,
    count_each,
    count_to,
    flat,
    offsets_of,
    provided,
    ranked_shape,
    rows_and_columns,
    splits_of,
    strides_of,
    tally,
    to_dense,
    vector,
)


@tensorflow.op("SparseToDense")
def sparse_to_dense(
    indices: Value, dense_shape: Value, values: Value, default: Value, *, validate_indices: bool
) -> Value:
    coordinates = indices if indices.rank == 2 else flat(indices)[:, None]
    if validate_indices:
        offsets = offsets_of(coordinates, ranked_shape(dense_shape, coordinates))
        coordinates = provided(coordinates, offsets[:-1] < offsets[1:], "the indices are out of order, or repeat")
    values = values if values.rank else ops.broadcast(values, ops.shape(coordinates)[:1])
    return to_dense(coordinates, values, ranked_shape(dense_shape, coordinates), default)


@tensorflow.op("SparseReshape")
def sparse_reshape(coordinates: Value, old: Value, new: Value) -> Values:
    size, is_free = _product(old), ops.equal(new, -1)
    new = ops.where(is_free, size // ops.maximum(_product(ops.where(is_free, 1, new)), 1), new)
    new = provided(new, ops.equal(_product(new), size) & (new >= 0), "the new shape does not fit the old one")
    return coordinates_of(offsets_of(coordinates, ranked_shape(old, coordinates)), new), new


def _product(dims: Value) -> Value:
    return strides_of(vector(1, dims))[0]


@tensorflow.op("SparseReorder")
def sparse_reorder(coordinates: Value, values: Value, dense_shape: Value) -> Values:
    order = ascending(offsets_of(coordinates, ranked_shape(dense_shape, coordinates)))
    return ops.gather(coordinates, order), ops.gather(values, order)


@tensorflow.op("SparseSlice")
def sparse_slice(coordinates: Value, values: Value, dense_shape: Value, start: Value, size: Value) -> Values:
    moved = coordinates - start
    is_inside = ops.reduce_min((moved >= 0) & (moved < size), [1])
    size = ops.maximum(ops.minimum(size, dense_shape - start), 0)
    return ops.compress(moved, is_inside), ops.compress(values, is_inside), size


@tensorflow.op("SparseFillEmptyRows")
def sparse_fill_empty_rows(coordinates: Value, values: Value, dense_shape: Value, default: Value) -> Values:
    is_empty = ops.equal(count_each(coordinates[:, 0], dense_shape[0]), 0)
    added = ops.nonzero(is_empty)
    zeros = ops.broadcast(0, vector(ops.shape(added)[0], ops.shape(coordinates)[1] - 1))
    filled = ops.concat(coordinates, ops.concat(added, zeros, axis=1))
    order = ascending(filled[:, 0])
    places = ops.scatter_nd(order, order[:, None], count_to(ops.shape(order)[0]))[: ops.shape(values)[0]]
    values = ops.concat(values, ops.broadcast(default, ops.shape(added)[:1]))
    return ops.gather(filled, order), ops.gather(values, order), is_empty, places


@tensorflow.op("RaggedFillEmptyRows")
def ragged_fill_empty_rows(rows: Value, values: Value, count: Value, default: Value) -> Values:
    coordinates, *others = sparse_fill_empty_rows(rows[:, None], values, vector(count), default)
    return coordinates[:, 0], *others


@tensorflow.op("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad")
def sparse_fill_empty_rows_grad(places: Value, gradient: Value) -> Values:
    was_added = ops.equal(count_each(places, ops.shape(gradient)[0]), 0)
    return ops.gather(gradient, places, wrap=False), ops.reduce_sum(ops.where(was_added, gradient, 0))


@tensorflow.op("SparseTensorDenseAdd")
def sparse_tensor_dense_add(coordinates: Value, values: Value, dense_shape: Value, dense: Value) -> Value:
    dense = provided(dense, ops.equal(dense_shape.astype(INT64), ops.shape(dense)), "the shapes differ")
    coordinates = ops.ensure_shape(coordinates, dims=[None, dense.rank])
    return ops.scatter_nd(dense, coordinates, values, reduction="add", wrap=False)


@tensorflow.op("SparseTensorDenseMatMul")
def sparse_tensor_dense_matmul(
    coordinates: Value, values: Value, dense_shape: Value, b: Value, *, adjoint_a: bool, adjoint_b: bool
) -> Value:
    def conjugate(x: Value) -> Value:
        return ops.conj(x) if dtypes.kind(x.dtype) == "c" else x

    outer, inner = (1, 0) if adjoint_a else (0, 1)
    b = conjugate(ops.transpose(b, perm=[1, 0])) if adjoint_b else b
    b = provided(b, ops.equal(dense_shape[inner], ops.shape(b)[0]), "the inner dimensions differ")
    terms = ops.gather(b, coordinates[:, inner], wrap=False) * (conjugate(values) if adjoint_a else values)[:, None]
    zeros = ops.fill(vector(dense_shape[outer], ops.shape(b)[1]), 0, dtype=b.dtype)
    return ops.scatter_nd(zeros, coordinates[:, outer, None], terms, reduction="add", wrap=False)


@tensorflow.op("SparseBincount")
def sparse_bincount(
    coordinates: Value, values: Value, dense_shape: Value, size: Value, weights: Value, *, binary_output: bool
) -> Value:
    if dense_shape.length(0) == 1:
        return tally(coordinates[:, 0] * 0, values, 1, size, weights, binary_output)[0]
    return tally(coordinates[:, 0], values, dense_shape[0], size, weights, binary_output)


@tensorflow.op("DenseToDenseSetOperation", to=ops.set_operation, hints=["validate_indices"])
def dense_to_dense_set_operation(a: Value, b: Value, *, set_operation: str) -> Values:
    check(a.shape is None or a.rank > 1, f"sets need a rank of at least 2, not {a.type}")
    return ops.set_operation(a, b, operation=set_operation.lower())


@tensorflow.op("CTCGreedyDecoder")
def ctc_greedy_decoder(logits: Value, lengths: Value, *, merge_repeated: bool, blank_index: int) -> Values:
    logits, lengths = ops.transpose(logits, perm=[1, 0, 2]), lengths.astype(INT64)
    batch, steps, classes = ops.shape(logits)
    blank = classes + blank_index if blank_index < 0 else ops.constant(blank_index)
    lengths = provided(lengths, lengths <= steps, "a sequence is longer than the input")
    blank = provided(
        blank, (blank >= 0) & (blank < classes), f"the blank index {blank_index} is out of range for the classes"
    )
    best, is_live = ops.argmax(logits, 2), count_to(steps) < lengths[:, None]
    is_kept = is_live & ~ops.equal(best, blank)
    if merge_repeated:
        is_kept &= ~ops.equal(best, ops.pad(best, [[0, 0], [1, 0]], -1)[:, :-1])
    counts = ops.reduce_sum(is_kept.astype(INT64), [1])
    coordinates = ops.stack(*rows_and_columns(splits_of(counts)), axis=1)
    cost = -ops.reduce_sum(ops.where(is_live, ops.reduce_max(logits, [2]), 0), [1], keepdims=True)
    return coordinates, ops.compress(flat(best), flat(is_kept)), vector(batch, ops.reduce_max(vector(0, counts))), cost


@tensorflow.op("CTCBeamSearchDecoder", to=ops.ctc_beam_search)
def ctc_beam_search_decoder(
    logits: Value, lengths: Value, *, beam_width: int, top_paths: int, merge_repeated: bool
) -> tuple[Value | list[Value], ...]:
    odds, *parts = ops.ctc_beam_search(
        logits, lengths, width=beam_width, paths=top_paths, merge_repeated=merge_repeated
    )
    return parts[::3], parts[1::3], parts[2::3], odds
