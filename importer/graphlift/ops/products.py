"""Matrix products."""

from __future__ import annotations

from graphlift.ir import Array, Type, Value
from graphlift.ir.dtypes import NUMBER
from graphlift.ir.graph import OPERATORS
from graphlift.ir.types import broadcast_shapes, merge_dims
from graphlift.ops.definition import Gradients, check, primitive
from graphlift.ops.shapes import expand_dims, move_axis, squeeze


@primitive(same="a b", kinds=NUMBER, broadcasts=True)
def matmul(a: Array, b: Array) -> Array:
    """The matrix product, as `np.matmul`: leading axes broadcast, and a vector counts as a row or a column."""
    if a.ndim > 2 and b.ndim == 2 and a.size:  # one large product rather than a batch of small ones
        return (a.reshape(-1, a.shape[-1]) @ b).reshape(*a.shape[:-1], b.shape[1])  # type: ignore[no-any-return]
    return a @ b  # type: ignore[no-any-return]


@matmul.rule
def _(a: Value, b: Value) -> Type:
    check(() not in (a.shape, b.shape), "scalars have no matrix product")
    if a.shape is None or b.shape is None:
        return Type(a.dtype)
    merge_dims(a.shape[-1], b.shape[-2:][0], f"the inner dimensions of {a.type} and {b.type}")
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2]) or ()
    return Type(a.dtype, (*batch, *a.shape[-2:-1], *b.shape[1:][-1:]))


@matmul.gradient
def _(g: Value, y: Value, a: Value, b: Value) -> Gradients:
    if b.rank == 1:
        return expand_dims(g, [-1]) * b, expand_dims(g, [-1]) * a
    if a.rank == 1:
        return squeeze(b @ expand_dims(g, [-1]), [-1]), expand_dims(a, [-1]) * expand_dims(g, [-2])
    return g @ move_axis(b, -1, -2), move_axis(a, -1, -2) @ g


OPERATORS.update(matmul=matmul)
