"""The least and greatest values that an integer may have, so that a writer can leave out what they rule out."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ops.core.definition import Op

Range: TypeAlias = tuple[int, int]

# A longer axis changes no result: the upper bounds only show that sums and products of sizes do not overflow.
_LONGEST_AXIS = 1 << 30
_MOST_STEPS = 16  # that are followed back from a value


def _product(a: Range, b: Range) -> Range:
    corners = [x * y for x in a for y in b]
    return min(corners), max(corners)


def _quotient(a: Range, b: Range) -> Range | None:
    return (min(a[0], 0), max(a[1], 0)) if b[0] >= 0 else None


_RULES: dict[Op[Any], Callable[..., Range | None]] = {
    ops.add: lambda a, b: (a[0] + b[0], a[1] + b[1]),
    ops.subtract: lambda a, b: (a[0] - b[1], a[1] - b[0]),
    ops.negative: lambda a: (-a[1], -a[0]),
    ops.multiply: _product,
    ops.divide: _quotient,
    ops.floor_divide: _quotient,
    ops.floor_mod: lambda a, b: (0, b[1]) if b[0] >= 0 else None,
    ops.maximum: lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
    ops.minimum: lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    ops.arange: lambda start, stop, step: (start[0], max(stop[1], start[0])) if step[0] > 0 else None,
    ops.cast: lambda x: x,
    ops.guard: lambda x, condition: x,
}
_REARRANGING = (ops.gather, ops.strided_slice, ops.reshape, ops.squeeze, ops.expand_dims, ops.broadcast, ops.concat)


def range_of(x: Value) -> Range:
    """Bounds for all elements of the integer or bool `x`."""
    found: dict[Value, Range] = {}

    def bounds(value: Value, steps: int) -> Range:
        if value not in found:
            low, high = (0, 1) if value.dtype == dtypes.BOOL else map(int, dtypes.bounds(value.dtype))
            derived = derive(value, steps)
            found[value] = derived if derived and low <= derived[0] and derived[1] <= high else (low, high)
        return found[value]

    def derive(value: Value, steps: int) -> Range | None:
        if value.static is not None and value.static.size:
            return int(value.static.min()), int(value.static.max())
        node = value.node
        if (node and node.op is ops.shape) or _are_dimensions(value):
            return 0, _LONGEST_AXIS
        if not (node and steps) or any(dtypes.kind(y.dtype) not in "biu" for y in node.operands):
            return None
        if node.op in (*_REARRANGING, ops.stack):
            parts = [bounds(y, steps - 1) for i, y in enumerate(node.inputs) if y is not None and node.op.is_data(i)]
            return min(low for low, _ in parts), max(high for _, high in parts)
        return _RULES[node.op](*(bounds(y, steps - 1) for y in node.operands)) if node.op in _RULES else None

    return bounds(x, _MOST_STEPS)


def _are_dimensions(x: Value) -> bool:
    """Whether all that `x` holds are the names of dimensions."""
    return x.partial is not None and all(isinstance(entry, str) for entry in x.partial.flat)


def is_never_negative(x: Value) -> bool:
    return range_of(x)[0] >= 0
