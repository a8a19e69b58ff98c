"""The adjoint of broadcasting, for gradients."""

from __future__ import annotations

from graphlift.ir import Dims, Value
from graphlift.ir.dtypes import INT64, NUMBER
from graphlift.ops.array.creation import fill
from graphlift.ops.array.searching import nonzero
from graphlift.ops.array.shapes import reshape, shape, vector
from graphlift.ops.core.definition import composite
from graphlift.ops.math.elementwise import equal
from graphlift.ops.math.reductions import reduce_sum


def summed_to(x: Value, dims: Dims) -> Value:
    """`x` summed over its axes that `dims` lacks or is known to have as 1."""
    extra = x.rank - len(dims)
    ones = [extra + axis for axis, dim in enumerate(dims) if dim == 1 != x.dims[extra + axis]]
    x = reduce_sum(x, ones, keepdims=True) if ones else x
    return reduce_sum(x, list(range(extra))) if extra else x


@composite(same="x", kinds=NUMBER, indices="dims")
def _sum_to(x: Value, dims: Value) -> Value:
    """`summed_to` for a shape that is not known yet. As an op, it costs nothing once the feeds fix the shape."""
    if x.shape is not None and dims.static is not None:
        return summed_to(x, tuple(dims.static.tolist()))
    padded = vector(fill(shape(shape(x)) - shape(dims), 1, dtype=INT64), dims)
    return reshape(reduce_sum(x, reshape(nonzero(equal(padded, 1)), [-1]), keepdims=True), dims)


_sum_to.rule(lambda x, dims: x.type.with_shape(dims.entries()))
sum_to = _sum_to
