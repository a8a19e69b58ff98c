"""Moving blocks of pixels into the channels or the batch, and back."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import Op, move_axis
from graphlift_mappings.to_tensorflow.array.shapes import index

node = to_tensorflow.node


def _with_depth(op: Op[Value], name: str) -> None:
    @to_tensorflow.op(op, to=name)
    def row(x: Value, *, block: int, channels_last: bool, channel_major: bool) -> Any:
        if channel_major or block == 1:
            return NotImplemented
        if channels_last:
            return node(name, x, block_size=block)
        return move_axis(op(move_axis(x, 1, 3), block=block, channels_last=True), 3, 1)


def _with_batch(op: Op[Value], name: str) -> None:
    @to_tensorflow.op(op, to=name)
    def row(x: Value, block: Value, margins: Value) -> Any:
        return node(name, x, index(block), index(margins)) if x.dtype.kind in "iuf" else NotImplemented


_with_depth(ops.space_to_depth, "SpaceToDepth")
_with_depth(ops.depth_to_space, "DepthToSpace")
_with_batch(ops.space_to_batch, "SpaceToBatchND")
_with_batch(ops.batch_to_space, "BatchToSpaceND")
