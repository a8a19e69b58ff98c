"""Integer codes that stand for real numbers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from graphlift import ops
from graphlift.ir import Array, DType, Node, Value, dtypes


class Grid(NamedTuple):
    scale: float
    zero_point: int
    dtype: DType

    def encode(self, numbers: Array) -> Array:
        codes = np.rint(np.nan_to_num(numbers) / np.float32(self.scale)).astype(np.float64) + self.zero_point
        return np.asarray(np.clip(codes, *dtypes.bounds(self.dtype)).astype(self.dtype))

    def decode(self, codes: Array) -> Array:
        return np.asarray((codes.astype(np.float32) - self.zero_point) * np.float32(self.scale))


def grid_of(value: Value, readers: Iterable[Node | None]) -> Grid | None:
    """An op that takes codes takes their scale and zero point next."""
    if dtypes.kind(value.dtype) not in dtypes.INTEGER:
        return None
    for node in readers:
        if node and (node.op is ops.dequantize or node.op.traits.quantizes):
            scale, zero, *_ = *node.inputs[node.inputs.index(value) + 1 :], None, None
            if scale is not None and _is_one_number(scale, "f") and (zero is None or _is_one_number(zero, "iu")):
                return Grid(
                    float(scale.require().item()), 0 if zero is None else int(zero.require().item()), value.dtype
                )
    return None


def _is_one_number(value: Value, kinds: str) -> bool:
    return value.static is not None and value.static.size == 1 and dtypes.kind(value.dtype) in kinds
