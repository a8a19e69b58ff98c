"""Reading and writing elements by index."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import INT64
from graphlift.ir.types import normal_axis
from graphlift.mapping import onnx
from graphlift.ops.helpers import check, full_like, positions

_REDUCTIONS = {"none": "replace", "add": "add", "mul": "multiply", "max": "max", "min": "min"}

onnx.op("Gather", to=ops.gather)(lambda x, indices, *, axis=0: ops.gather(x, indices, axis=axis))
onnx.op("GatherND", to=ops.gather_nd)(lambda x, at, *, batch_dims=0: ops.gather_nd(x, at, batch_dims=batch_dims))
onnx.op("GatherElements", to=ops.gather_elements)(lambda x, at, *, axis=0: ops.gather_elements(x, at, axis=axis))


def _scattered(scatter: Callable[..., Value], x: Value, indices: Value, updates: Value, reduction: str) -> Value:
    if reduction != "mean":
        check(reduction in _REDUCTIONS, f"reduction must be none, add, mul, max, min or mean, not {reduction!r}")
        return scatter(x, indices, updates, reduction=_REDUCTIONS[reduction])
    kind = dtypes.kind(x.dtype)
    check(kind in dtypes.REAL, f"the reduction mean needs real numbers, not {x.type}")
    wide, more = x.astype(f"{kind}8"), updates.astype(f"{kind}8")
    sums = scatter(wide, indices, more, reduction="add")
    counts = scatter(full_like(wide, 1), indices, full_like(more, 1), reduction="add")
    return (sums / counts if kind == "f" else sums // counts).astype(x.dtype)


@onnx.op("ScatterND", to=ops.scatter_nd)
def scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: str = "none") -> Value:
    return _scattered(ops.scatter_nd, x, indices, updates, reduction)


@onnx.op("Scatter", "ScatterElements", to=ops.scatter_elements)
def scatter_elements(x: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: str = "none") -> Value:
    return _scattered(partial(ops.scatter_elements, axis=axis), x, indices, updates, reduction)


@onnx.op("TensorScatter")
def update_cache(
    cache: Value, update: Value, starts: Value | None = None, *, axis: int = -2, mode: str = "linear"
) -> Value:
    check(mode in ("linear", "circular"), f"mode must be linear or circular, not {mode!r}")
    check(normal_axis(axis, cache.rank) > 0, f"axis must not be the batch axis, but is {axis}")
    places = positions(update, axis)
    if starts is not None:
        places = places + ops.expand_dims(starts.astype(INT64), list(range(1, cache.rank)))
    if mode == "circular":
        places = places % ops.shape(cache)[axis]
    return ops.scatter_elements(cache, ops.broadcast(places, ops.shape(update)), update, axis=axis, wrap=False)
