"""Moving blocks of pixels into the channels or the batch, and back."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import tflite

tflite.same(SPACE_TO_BATCH_ND=ops.space_to_batch, BATCH_TO_SPACE_ND=ops.batch_to_space)


@tflite.op("SPACE_TO_DEPTH", to=ops.space_to_depth)
def space_to_depth(x: Value, *, block_size: int) -> Value:
    return ops.space_to_depth(x, block=block_size, channels_last=True)


@tflite.op("DEPTH_TO_SPACE", to=ops.depth_to_space)
def depth_to_space(x: Value, *, block_size: int) -> Value:
    return ops.depth_to_space(x, block=block_size, channels_last=True)
