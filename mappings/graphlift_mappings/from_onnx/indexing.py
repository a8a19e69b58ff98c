"""Reading and writing elements by index."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import INT64
from graphlift.ir.types import normal_axis
from graphlift.mapping import onnx
from graphlift.ops.creation import positions
from graphlift.ops.definition import check

_REDUCTIONS = {"none": "replace", "add": "add", "mul": "multiply", "max": "max", "min": "min"}

onnx.op("Gather", to=ops.gather)(lambda x, indices, *, axis=0: ops.gather(x, indices, axis=axis))
onnx.op("GatherND", to=ops.gather_nd)(lambda x, at, *, batch_dims=0: ops.gather_nd(x, at, batch_dims=batch_dims))
onnx.op("GatherElements", to=ops.gather_elements)(lambda x, at, *, axis=0: ops.gather_elements(x, at, axis=axis))


def _reduction(name: str) -> str:
    check(name in _REDUCTIONS, f"there is no reduction {name!r}")
    return _REDUCTIONS[name]


@onnx.op("ScatterND", to=ops.scatter_nd)
def scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: str = "none") -> Value:
    return ops.scatter_nd(x, indices, updates, reduction=_reduction(reduction))


@onnx.op("Scatter", "ScatterElements", to=ops.scatter_elements)
def scatter_elements(x: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: str = "none") -> Value:
    return ops.scatter_elements(x, indices, updates, axis=axis, reduction=_reduction(reduction))


@onnx.op("TensorScatter")
def update_cache(
    cache: Value, update: Value, starts: Value | None = None, *, axis: int = -2, mode: str = "linear"
) -> Value:
    check(mode in ("linear", "circular"), f"there is no mode {mode!r}")
    check(normal_axis(axis, cache.rank) > 0, "the axis must not be the batch's")
    places = positions(update, axis)
    if starts is not None:
        places = places + ops.expand_dims(starts.astype(INT64), list(range(1, cache.rank)))
    if mode == "circular":
        places = places % ops.shape(cache)[axis]
    return ops.scatter_elements(cache, ops.broadcast(places, ops.shape(update)), update, axis=axis, wrap=False)
