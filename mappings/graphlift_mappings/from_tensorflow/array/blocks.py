"""Moving blocks of pixels into the channels or the batch, and back."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import Op, move_axis, vector

tensorflow.same(SpaceToBatchND=ops.space_to_batch, BatchToSpaceND=ops.batch_to_space)


def _square(name: str, op: Op[Value]) -> None:
    tensorflow.op(name, to=op)(lambda x, margins, *, block_size: op(x, [block_size] * 2, margins))


_square("SpaceToBatch", ops.space_to_batch)
_square("BatchToSpace", ops.batch_to_space)


def _with_depth(name: str, op: Op[Value]) -> None:
    @tensorflow.op(name, to=op)
    def row(x: Value, *, block_size: int, data_format: str) -> Value:
        if data_format != "NCHW_VECT_C":
            return op(x, block=block_size, channels_last=data_format == "NHWC")
        # The channels come in fours, along a fifth axis.
        dims = ops.shape(x)
        plain = op(ops.reshape(move_axis(x, 4, 2), vector(dims[0], dims[1] * 4, dims[2:4])), block=block_size)
        dims = ops.shape(plain)
        return move_axis(ops.reshape(plain, vector(dims[0], dims[1] // 4, 4, dims[2:])), 2, 4)


_with_depth("SpaceToDepth", ops.space_to_depth)
_with_depth("DepthToSpace", ops.depth_to_space)
