"""Matrix products."""

from __future__ import annotations

from graphlift.ir import Array, Type, Value, dtypes
from graphlift.ir.dtypes import INEXACT, NUMBER
from graphlift.ir.graph import OPERATORS
from graphlift.ir.types import broadcast_shapes, compatible, merge_dims, product
from graphlift.ops.array.shapes import expand_dims, move_axis, reshape, shape, squeeze, transpose, vector
from graphlift.ops.core.definition import Gradients, check, composite, primitive
from graphlift.ops.math.elementwise import conj
from graphlift.ops.math.reductions import reduce_prod
from graphlift.ops.math.summation import accurate_product


@primitive(same="a b", kinds=NUMBER, broadcasts=True, products=True)
def matmul(a: Array, b: Array) -> Array:
    """The matrix product, as `np.matmul`: leading axes broadcast, and a vector counts as a row or a column."""
    if a.ndim > 2 and b.ndim == 2 and a.size:  # one large product rather than a batch of small ones
        return accurate_product(a.reshape(-1, a.shape[-1]), b).reshape(*a.shape[:-1], b.shape[1])
    return accurate_product(a, b)


@matmul.rule
def _(a: Value, b: Value) -> Type:
    check(() not in (a.shape, b.shape), "scalars have no matrix product")
    if a.shape is None or b.shape is None:
        return Type(a.dtype)
    merge_dims(a.shape[-1], b.shape[-2:][0], f"the inner dimensions of {a.type} and {b.type}")
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2]) or ()
    return Type(a.dtype, (*batch, *a.shape[-2:-1], *b.shape[1:][-1:]))


matmul.separates(lambda position, at, a, b: at != (max(b.rank - 2, 0) if position else a.rank - 1))
matmul.costs(lambda y, a, b: product([2, y.type.size, a.shape and a.shape[-1]]))


@matmul.gradient
def _(g: Value, y: Value, a: Value, b: Value) -> Gradients:
    if b.rank == 1:
        return expand_dims(g, [-1]) * b, expand_dims(g, [-1]) * a
    if a.rank == 1:
        return squeeze(b @ expand_dims(g, [-1]), [-1]), expand_dims(a, [-1]) * expand_dims(g, [-2])
    if b.rank == 2 and a.rank > 2:  # sum over the batch inside one product, rather than keep a matrix for each item
        return g @ transposed(b), transposed(_as_rows(a)) @ _as_rows(g)
    return g @ transposed(b), transposed(a) @ g


OPERATORS.update(matmul=matmul)


def transposed(x: Value) -> Value:
    """`x` with its last two axes swapped."""
    return move_axis(x, -1, -2)


def adjoint(x: Value) -> Value:
    """The conjugate transpose of the last two axes."""
    return transposed(conj(x) if x.dtype.kind == "c" else x)


def _as_rows(x: Value) -> Value:
    return reshape(x, vector(reduce_prod(shape(x)[:-1]), shape(x)[-1]))


@composite(same="a b c", kinds=NUMBER, products=True)
def gemm(
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Value:
    """`alpha * a @ b + beta * c`, for a matrix `b`. `c` broadcasts to the product's shape."""
    check(b.shape is None or b.rank == 2, f"b must be a matrix, not {b.type}")
    left = transposed(a) if transpose_a and a.rank > 1 else a
    plain = left @ (transpose(b, perm=(1, 0)) if transpose_b else b)
    # Integers are scaled as floats, and rounded once.
    is_exact = dtypes.kind(a.dtype) in INEXACT or (alpha % 1, beta % 1) == (0, 0)
    result = _scaled(plain if is_exact else plain.astype(dtypes.FLOAT64), alpha)
    if c is not None and beta != 0:
        result = result + _scaled(c.astype(result.dtype), beta)
        check(compatible(result.shape, plain.shape), f"c is {c.type}, which does not broadcast to {plain.type}")
    return result.astype(a.dtype)


def _scaled(x: Value, factor: float) -> Value:
    return x if factor == 1 else x * factor
