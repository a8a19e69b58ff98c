"""Reading and changing shapes, joining and splitting."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import SourceNode, tflite
from graphlift.ops.helpers import Ints, Values, check
from graphlift_mappings.from_tflite.borrowing import as_tensorflow, borrow
from graphlift_mappings.from_tflite.nn.activations import activated

tflite.same(BROADCAST_TO=ops.broadcast)
borrow(BROADCAST_ARGS="BroadcastArgs", EXPAND_DIMS="ExpandDims", RANK="Rank", TRANSPOSE="Transpose")
tflite.op("SHAPE", to=ops.shape, hints=["out_type"])(lambda x, *, result_dtype: ops.shape(x, dtype=result_dtype))
tflite.op("SQUEEZE", to=ops.squeeze)(lambda x, *, squeeze_dims: ops.squeeze(x, squeeze_dims or None))
tflite.op("PACK", to=ops.stack, hints=["values_count"])(lambda *parts, axis: ops.stack(*parts, axis=axis))


@tflite.op("RESHAPE", to=ops.reshape)
def reshape(x: Value, target: Value | None = None, *, new_shape: Ints | None) -> Value:
    """Old files have the shape among the options, where they spell that of a scalar [0]."""
    if target is not None and target.dtype == dtypes.INT32 and (target.shape is None or target.rank == 1):
        return ops.reshape(x, target)
    return ops.reshape(x, [] if new_shape in (None, (0,)) else new_shape)


@tflite.op("CONCATENATION", to=ops.concat)
def concatenation(*parts: Value, axis: int, fused_activation_function: str) -> Value:
    return activated(ops.concat(*parts, axis=axis), fused_activation_function)


@tflite.op("SPLIT", to=ops.split)
def split(axis: Value, x: Value, *, num_splits: int, node: SourceNode) -> Any:
    check(num_splits == node.outputs, f"it has {node.outputs} outputs, but splits into {num_splits}")
    return as_tensorflow("Split", axis, x, num_split=num_splits)


@tflite.op("SPLIT_V", to=ops.split)
def split_by_sizes(x: Value, sizes: Value, axis: Value, *, num_splits: int, node: SourceNode) -> Any:
    check(num_splits == node.outputs, f"it has {node.outputs} outputs, but splits into {num_splits}")
    return as_tensorflow("SplitV", x, sizes, axis, num_split=num_splits)


@tflite.op("UNPACK", to=ops.unstack)
def unpack(x: Value, *, num: int, axis: int, node: SourceNode) -> Values:
    check(num == node.outputs, f"it has {node.outputs} outputs, but unpacks {num}")
    return ops.unstack(x, count=num, axis=axis)
