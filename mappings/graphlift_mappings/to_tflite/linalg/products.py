"""Matrix products."""

from __future__ import annotations

from functools import reduce
from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import FLOAT32
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import transposed, vector
from graphlift_mappings.to_tflite.array.ranks import merged

node = to_tflite.node

_MOST_AXES = 5
_EXACT_TERMS = 256  # products of two differences of bytes that float32 adds up exactly


def is_stored(x: Value) -> bool:
    """Whether it is weights, which may be quantised."""
    while x.static is None and x.node and (x.node.op is ops.dequantize or x.node.op in (ops.transpose, ops.reshape)):
        x = x.node.operands[0]
    return x.static is not None


def _fully_connected(x: Value, weights: Value, bias: Value | None = None) -> Value:
    """`weights` has a row for each result."""
    like = x.type.with_shape((*x.dims[:-1], weights.dims[0]))
    return node("FULLY_CONNECTED", x, weights, bias, keep_num_dims=x.rank != 2, like=like)


def _untransposed(x: Value) -> tuple[Value, bool]:
    """What `x` is made from by swapping the last two axes, and whether it is."""
    if x.node and x.node.op is ops.transpose and x.node.attrs["perm"] == (*range(x.rank - 2), x.rank - 1, x.rank - 2):
        return x.node.operands[0], True
    return x, False


@to_tflite.op(ops.matmul, to="BATCH_MATMUL")
def matmul(a: Value, b: Value) -> Value:
    if b.rank == 1:
        return ops.squeeze(a @ ops.expand_dims(b, [-1]), [-1])
    if a.rank == 1:
        return ops.squeeze(ops.expand_dims(a, [0]) @ b, [-2])
    if dtypes.kind(a.dtype) != "f" or 0 in (a.dims[-1], b.dims[-2]):
        return ops.reduce_sum(a[..., None] * b[..., None, :, :], [-2])
    right, is_swapped = _untransposed(b)
    if b.rank == 2 and is_stored(b):
        return _fully_connected(a, right if is_swapped else transposed(b))
    if max(a.rank, b.rank) > _MOST_AXES:
        a = ops.broadcast(a, vector(ops.shape(b)[:-2], 1, 1), both_ways=True)
        b = ops.broadcast(b, vector(ops.shape(a)[:-2], 1, 1), both_ways=True)
        stacks = (merged(x, [range(x.rank - 2), [x.rank - 2], [x.rank - 1]]) for x in (a, b))
        return ops.reshape(ops.matmul(*stacks), vector(ops.shape(a)[:-1], ops.shape(b)[-1]))
    return node("BATCH_MATMUL", a, right, adj_y=is_swapped)


@to_tflite.op(ops.gemm, to="FULLY_CONNECTED")
def gemm(
    a: Value, b: Value, c: Value | None, *, alpha: float, beta: float, transpose_a: bool, transpose_b: bool
) -> Any:
    if a.dtype != FLOAT32 or a.rank < 2 or not is_stored(b) or not b.type.size:
        return NotImplemented
    weights = b if transpose_b else transposed(b)
    y = _fully_connected(transposed(a) if transpose_a else a, weights if alpha == 1 else weights * alpha)
    if c is None or beta == 0:
        return y
    return y + (c if beta == 1 else c * beta)


@to_tflite.op(ops.integer_matmul)
def integer_matmul(a: Value, b: Value, a_zero: Value | None, b_zero: Value | None) -> Any:
    """In float32, and in pieces that are short enough for that to be exact."""
    if b.rank < 2 or not isinstance(terms := b.dims[-2], int) or terms <= _EXACT_TERMS:
        return NotImplemented
    cuts = [slice(start, start + _EXACT_TERMS) for start in range(0, terms, _EXACT_TERMS)]
    return reduce(ops.add, (ops.integer_matmul(a[..., cut], b[..., cut, :], a_zero, b_zero) for cut in cuts))
