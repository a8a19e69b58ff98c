"""Finding the elements that are set or distinct."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import onnx
from graphlift.ops.helpers import Values, flat

onnx.op("NonZero", to=ops.nonzero)(lambda x: ops.transpose(ops.nonzero(x), perm=[1, 0]))


@onnx.op("Compress", to=ops.compress)
def compress(x: Value, mask: Value, *, axis: int | None = None) -> Value:
    return ops.compress(flat(x) if axis is None else x, mask, axis=axis or 0)


@onnx.op("Unique", to=ops.unique)
def unique(x: Value, *, axis: int | None = None, sorted: int = 1) -> Values:
    return ops.unique(flat(x) if axis is None else x, axis=axis or 0, sort=bool(sorted))
