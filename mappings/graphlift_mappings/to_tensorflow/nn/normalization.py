"""Normalisation of float32 images. All else is left to the ops' bodies."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Type, Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import Window


def _is_image(x: Value) -> bool:
    return x.dtype == FLOAT32 and x.shape is not None and x.rank == 4


@to_tensorflow.op(ops.batch_norm, to="FusedBatchNormV3")
def batch_norm(x: Value, *parameters: Value, epsilon: float, channels_last: bool) -> Any:
    if not (_is_image(x) and channels_last):
        return NotImplemented
    inputs, types = [given.astype(FLOAT32) for given in parameters], [x.type, *[Type(FLOAT32)] * 5]
    return to_tensorflow.nodes("FusedBatchNormV3", x, *inputs, epsilon=epsilon, is_training=False, like=types)[0]


@to_tensorflow.op(ops.local_response_norm, to="LRN")
def local_response_norm(x: Value, *, size: int, channels_last: bool, **attrs: Any) -> Any:
    if not _is_image(x) or size % 2 == 0:
        return NotImplemented
    layout = Window((1, 1), channels_last=channels_last)
    x = layout.last(x)
    return layout.back(to_tensorflow.node("LRN", x, depth_radius=size // 2, like=x, **attrs))
