"""Tensors made from a few numbers."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import full_like, provided, zero_of

tensorflow.op("Fill", to=ops.fill)(lambda dims, value: ops.fill(dims, value, dtype=value.dtype))
tensorflow.op("ZerosLike")(lambda x: zero_of(x))
tensorflow.op("OnesLike")(lambda x: full_like(x, 1))
tensorflow.op("LinSpace", to=ops.lin_space)(lambda start, stop, num: ops.lin_space(start, stop, num, dtype=start.dtype))
# Without `init` the content is undefined, so zeros will do.
tensorflow.op("Empty", hints=["init"])(lambda dims, *, dtype: ops.fill(dims, dtypes.zeros((), dtype), dtype=dtype))


@tensorflow.op("Range", to=ops.arange)
def arange(start: Value, stop: Value, step: Value) -> Value:
    leads_there = ((start <= stop) | (step < 0)) & ((start >= stop) | (step > 0))
    return provided(
        ops.arange(start, stop, step),
        leads_there,
        "delta must be positive if start < limit, and negative if start > limit",
    )


@tensorflow.op("OneHot", to=ops.one_hot)
def one_hot(indices: Value, depth: Value, on: Value, off: Value, *, axis: int) -> Value:
    return ops.one_hot(indices, depth, on, off, axis=axis)
