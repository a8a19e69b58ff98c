"""Reading and writing elements by index. In TensorFlow, a negative index does not count from the end."""

from __future__ import annotations

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import INT64
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import (
    along_any_axis,
    count_to,
    flat,
    full_like,
    merge_leading,
    provided,
    rank_of,
    size,
    strides_of,
    vector,
)

tensorflow.op("Gather", to=ops.gather, hints=["validate_indices"])(lambda x, at: ops.gather(x, at, wrap=False))


@tensorflow.op("GatherV2", to=ops.gather)
def gather(x: Value, indices: Value, axis: Value, *, batch_dims: int) -> Value:
    batch_dims = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    return along_any_axis(axis, x, lambda at: ops.gather(x, indices, axis=at, batch_dims=batch_dims, wrap=False))[0]


def _ignores_bad_indices(policy: str) -> bool:
    if policy not in ("", "DEFAULT", "ERROR", "IGNORE"):
        raise UnsupportedError(f"bad_indices_policy must be DEFAULT, ERROR or IGNORE, not {policy!r}")
    return policy == "IGNORE"


def _inside(x: Value, indices: Value) -> Value:
    """For each row of coordinates, flattened, whether it lies inside `x`."""
    lengths = ops.shape(x)[: ops.shape(indices)[-1]]
    return flat(ops.reduce_min((indices >= 0) & (indices.astype(INT64) < lengths), [-1]))


@tensorflow.op("GatherNd", to=ops.gather_nd)
def gather_nd(x: Value, indices: Value, *, bad_indices_policy: str) -> Value:
    if not _ignores_bad_indices(bad_indices_policy):
        return ops.gather_nd(x, indices, wrap=False)
    kept, inner = ops.nonzero(_inside(x, indices)), ops.shape(x)[ops.shape(indices)[-1] :]
    rows = merge_leading(indices, rank_of(indices) - 1)
    found = ops.gather_nd(x, ops.gather_nd(rows, kept, wrap=False), wrap=False)
    zeros = ops.fill(vector(ops.shape(rows)[0], inner), dtypes.zeros((), x.dtype), dtype=x.dtype)
    return ops.reshape(ops.scatter_nd(zeros, kept, found, wrap=False), vector(ops.shape(indices)[:-1], inner))


def _scatter(x: Value, indices: Value, updates: Value, reduction: str, policy: str) -> Value:
    if indices.rank == 1:  # TensorFlow reads a vector as a column, not as one row of coordinates
        indices = indices[:, None]
    if _ignores_bad_indices(policy):
        kept, outer = _inside(x, indices), indices.rank - 1
        indices, updates = (ops.compress(merge_leading(rows, outer), kept) for rows in (indices, updates))
    return ops.scatter_nd(x, indices, updates, reduction=reduction, wrap=False)


def _tensor_scatter(name: str, reduction: str) -> None:
    @tensorflow.op(name, to=ops.scatter_nd)
    def row(x: Value, indices: Value, updates: Value, *, bad_indices_policy: str) -> Value:
        return _scatter(x, indices, updates, reduction, bad_indices_policy)


_tensor_scatter("TensorScatterUpdate", "replace")
_tensor_scatter("TensorScatterAdd", "add")
_tensor_scatter("TensorScatterSub", "subtract")
_tensor_scatter("TensorScatterMax", "max")
_tensor_scatter("TensorScatterMin", "min")
_tensor_scatter("ScatterNdNonAliasingAdd", "add")


@tensorflow.op("ScatterNd", to=ops.scatter_nd)
def scatter_nd(indices: Value, updates: Value, dims: Value, *, bad_indices_policy: str) -> Value:
    zeros = ops.fill(dims, dtypes.zeros((), updates.dtype), dtype=updates.dtype)
    return _scatter(zeros, indices, updates, "add", bad_indices_policy)


def _inplace(name: str, reduction: str) -> None:
    @tensorflow.op(name)
    def row(x: Value, rows: Value, updates: Value) -> Value:
        """Unlike the other ops, these accept any index, and take it modulo the length of the first axis."""
        places = rows.astype(INT64) % ops.maximum(ops.shape(x)[0], 1)
        return ops.scatter_nd(x, places[:, None], updates, reduction=reduction, wrap=False)


_inplace("InplaceUpdate", "replace")
_inplace("InplaceAdd", "add")
_inplace("InplaceSub", "subtract")


@tensorflow.op("DynamicPartition")
def dynamic_partition(x: Value, partitions: Value, *, num_partitions: int) -> list[Value]:
    rows, numbers = merge_leading(x, rank_of(partitions)), flat(partitions)
    rows = provided(rows, ops.equal(ops.shape(x)[: rank_of(partitions)], ops.shape(partitions)), "the shapes differ")
    rows = provided(rows, (numbers >= 0) & (numbers < num_partitions), f"a partition is not in [0, {num_partitions})")
    return [ops.compress(rows, ops.equal(numbers, number)) for number in range(num_partitions)]


@tensorflow.op("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch(*inputs: Value) -> Value:
    indices, parts = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    rows = ops.concat(*(merge_leading(part, rank_of(index)) for index, part in zip(indices, parts)))
    places, count = vector(*indices), ops.shape(rows)[0]
    # The last row that names a place wins. A place that none names gets an extra row of zeros.
    unnamed = ops.broadcast(count, vector(ops.reduce_max(vector(places, -1)) + 1))
    order = ops.scatter_elements(unnamed, places, count_to(count), wrap=False)
    blank = ops.fill(vector(1, ops.shape(rows)[1:]), dtypes.zeros((), rows.dtype), dtype=rows.dtype)
    return ops.gather(ops.concat(rows, blank), order, wrap=False)


@tensorflow.op("InvertPermutation")
def invert_permutation(x: Value) -> Value:
    inverse = ops.scatter_elements(full_like(x, -1), x, count_to(size(x)).astype(x.dtype), wrap=False)
    return provided(inverse, inverse >= 0, "an index repeats, so the input is not a permutation")


@tensorflow.op("UnravelIndex")
def unravel_index(indices: Value, dims: Value) -> Value:
    places, lengths = indices.astype(INT64), vector(dims)
    lengths = provided(lengths, lengths > 0, "the dimensions must be positive")
    places = provided(places, (places >= 0) & (places < ops.reduce_prod(lengths)), "an index is out of range")
    strides = strides_of(lengths)
    if indices.rank:
        strides, lengths = strides[:, None], lengths[:, None]
    return (places // strides % lengths).astype(indices.dtype)
