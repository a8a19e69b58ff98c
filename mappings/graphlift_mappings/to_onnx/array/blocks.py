"""Moving blocks of pixels into the channels, and back."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import Op, move_axis


def _with_depth(op: Op[Value], name: str, has_mode: bool) -> None:
    @to_onnx.op(op, to=name)
    def row(x: Value, *, block: int, channels_last: bool, channel_major: bool) -> Any:
        if not to_onnx.runs(name, x.dtype) or (channel_major and not has_mode):
            return NotImplemented
        if channels_last:
            return move_axis(op(move_axis(x, 3, 1), block=block, channel_major=channel_major), 1, 3)
        return to_onnx.node(name, x, blocksize=block, mode="CRD" if channel_major else None)


_with_depth(ops.space_to_depth, "SpaceToDepth", has_mode=False)
_with_depth(ops.depth_to_space, "DepthToSpace", has_mode=True)
