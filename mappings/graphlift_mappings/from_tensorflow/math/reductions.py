"""Reductions."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import Op, widened


def _reduction(name: str, op: Op[Value]) -> None:
    tensorflow.op(name, to=op)(lambda x, axes, *, keep_dims=False: op(x, axes, keepdims=keep_dims))


_reduction("Sum", ops.reduce_sum)
_reduction("Mean", ops.reduce_mean)
_reduction("Prod", ops.reduce_prod)
_reduction("Max", ops.reduce_max)
_reduction("Min", ops.reduce_min)
_reduction("Any", ops.reduce_max)
_reduction("All", ops.reduce_min)


@tensorflow.op("EuclideanNorm")
def euclidean_norm(x: Value, axes: Value, *, keep_dims: bool = False) -> Value:
    sizes = abs(x) if x.dtype.kind == "c" else widened(x)
    total = ops.reduce_sum(sizes * sizes, axes, keepdims=keep_dims)
    return ops.sqrt(total.astype(dtypes.FLOAT64) if x.dtype.kind in "iu" else total).astype(x.dtype)
