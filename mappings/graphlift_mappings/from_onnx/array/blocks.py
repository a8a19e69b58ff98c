"""Moving blocks of pixels into the channels, and back."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import onnx
from graphlift.ops.helpers import Op, check


def _with_depth(name: str, op: Op[Value]) -> None:
    @onnx.op(name, to=op)
    def row(x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
        check(mode in ("DCR", "CRD"), f"mode must be DCR or CRD, not {mode!r}")
        return op(x, block=blocksize, channel_major=mode == "CRD")


_with_depth("SpaceToDepth", ops.space_to_depth)
_with_depth("DepthToSpace", ops.depth_to_space)
