"""Moving blocks of pixels into the channels or the batch, and back."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT32, INT32
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import Op, length_of, move_axis, vector
from graphlift_mappings.to_tflite.array.integers import int32

node = to_tflite.node


def _with_depth(op: Op[Value], name: str) -> None:
    @to_tflite.op(op, to=name)
    def row(x: Value, *, block: int, channels_last: bool, channel_major: bool) -> Any:
        if block == 1 or not channels_last or x.dtype not in (FLOAT32, INT32):
            return NotImplemented
        if not channel_major:
            return node(name, x, block_size=block)
        if op is ops.space_to_depth:
            return _regrouped(op(x, block=block, channels_last=True), block * block)
        return op(_regrouped(x, length_of(x, 3) // block**2), block=block, channels_last=True)


def _regrouped(x: Value, groups: Any) -> Value:
    """The channels, which are `groups` runs, interleaved."""
    dims = ops.shape(x)
    return ops.reshape(move_axis(ops.reshape(x, vector(-1, groups, dims[3] // groups)), 1, 2), dims)


def _with_batch(op: Op[Value], name: str) -> None:
    @to_tflite.op(op, to=name)
    def row(x: Value, block: Value, margins: Value) -> Any:
        is_image = (x.rank, block.shape) == (4, (2,)) and x.dtype in (FLOAT32, INT32)
        return node(name, x, int32(block), int32(margins)) if is_image else NotImplemented


_with_depth(ops.space_to_depth, "SPACE_TO_DEPTH")
_with_depth(ops.depth_to_space, "DEPTH_TO_SPACE")
_with_batch(ops.space_to_batch, "SPACE_TO_BATCH_ND")
_with_batch(ops.batch_to_space, "BATCH_TO_SPACE_ND")
