"""Sizes and indices, which the kernels take as int32."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import INT32, INT64
from graphlift.ops.helpers import flat, scalar

LARGEST = 2**30  # stands for any greater index or count, and leaves room to add a length

_WRAPPING = (ops.add, ops.subtract, ops.multiply, ops.negative)
_MOST_STEPS, _SHORT, _SMALL = 12, 16, 1 << 24


def int32(x: Value) -> Value:
    """`x` as int32. Arithmetic on shapes is redone in int32, so that the file needs no casts for it."""
    done: dict[Value, Value] = {}

    def narrowed(value: Value, steps: int) -> Any:
        node = value.node
        if value.dtype == INT32 or value.static is not None or not node or not steps or not _is_short(value):
            return value.astype(INT32)
        if node.op is ops.shape:
            return ops.shape(node.operands[0], dtype=INT32)
        if node.op is ops.cast and node.operands[0].dtype.kind == "i":
            return narrowed(node.operands[0], steps - 1)
        if not (node.op.traits.moves or node.op in _WRAPPING) or node.is_tuple or value.dtype != INT64:
            return value.astype(INT32)
        if value not in done:
            inputs = [
                narrowed(y, steps - 1) if y is not None and node.op.is_data(i) else y for i, y in enumerate(node.inputs)
            ]
            done[value] = node.op(*inputs, **node.attrs)
        return done[value]

    result: Value = narrowed(x, _MOST_STEPS)
    return result


def _is_short(x: Value) -> bool:
    return x.type.is_static and (x.type.size or 0) <= _SHORT


def is_size(x: Value) -> bool:
    """Whether a few steps make `x` of dimensions and small numbers. LiteRT counts those in int32 itself."""
    pending = [x]
    for _ in range(4 * _MOST_STEPS):
        value = pending.pop()
        node = value.node
        if value.static is not None:
            if value.dtype.kind != "i" or ((value.static < -_SMALL) | (value.static > _SMALL)).any():
                return False
        elif node and (node.op.traits.moves or node.op in _KEEPING_SMALL):
            pending += [y for i, y in enumerate(node.inputs) if y is not None and node.op.is_data(i)]
        elif not (node and node.op is ops.shape):
            return False
        if not pending:
            return True
    return False


_KEEPING_SMALL = (ops.add, ops.subtract, ops.negative, ops.maximum, ops.minimum, ops.divide, ops.floor_divide)


def one_int32(x: Value) -> Value:
    return scalar(int32(x))


def int32_vector(x: Value) -> Value:
    return flat(int32(x))


def clamped(x: Value) -> Value:
    """As int32, for where a number past its range means the same as any other large one."""
    if x.dtype.itemsize < 4 or x.dtype == INT32 or is_size(x):
        return int32(x)
    return ops.clip(x.astype(INT64), -LARGEST, LARGEST).astype(INT32)
