"""Reductions by a region."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import DType, Value, dtypes
from graphlift.ir.dtypes import BOOL
from graphlift.mapping import stablehlo
from graphlift.ops.helpers import Ints, Op, Values, check, length_of, lowest, vector
from graphlift_mappings.from_stablehlo.array.broadcasting import is_iota
from graphlift_mappings.from_stablehlo.array.sorting import first_extreme
from graphlift_mappings.from_stablehlo.array.unit_axes import added_axes, permuted, renumbered, with_axes, without_axes
from graphlift_mappings.from_stablehlo.regions import Function, Region

_REDUCTIONS: dict[Any, Op[Value]] = {
    ops.add: ops.reduce_sum,
    ops.multiply: ops.reduce_prod,
    ops.maximum: ops.reduce_max,
    ops.minimum: ops.reduce_min,
}
_ON_BOOL: dict[Any, Op[Value]] = {ops.bitwise_or: ops.reduce_max, ops.bitwise_and: ops.reduce_min}


def _highest(dtype: DType) -> Any:
    return np.inf if dtypes.kind(dtype) == "f" else dtypes.bounds(dtype)[1]


def is_neutral(initial: Value, op: Op[Value] | None) -> bool:
    """Whether `op` leaves any value as it is when it combines it with `initial`."""
    if initial.static is None:
        return False
    if op in (ops.maximum, ops.bitwise_or):
        return bool(initial.static == lowest(initial.dtype))
    if op in (ops.minimum, ops.bitwise_and):
        return bool(initial.static == _highest(initial.dtype))
    return op in (ops.add, ops.multiply) and bool(initial.static == int(op is ops.multiply))


def halves(inputs: Sequence[Value]) -> tuple[Sequence[Value], Sequence[Value]]:
    """The tensors to reduce, and the initial value of each."""
    check(inputs and len(inputs) % 2 == 0, f"expected an initial value for each tensor, not {len(inputs)} inputs")
    return inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]


@stablehlo.op("reduce")
def reduce(*inputs: Value, dimensions: Ints, regions: Sequence[Function]) -> Sequence[Value]:
    (tensors, initials), combine = halves(inputs), Region(regions[0], inputs)
    x, axes = tensors[0], sorted(dimensions)
    if reduction := (_ON_BOOL if x.dtype == BOOL else _REDUCTIONS).get(combine.op):
        added = added_axes(x)
        core, own = without_axes(x, added), renumbered(axes, added)
        y = with_axes(reduction(core, own) if own else core, renumbered(added, axes))
        return [y] if is_neutral(initials[0], combine.op) else combine(y, initials[0])
    if len(tensors) == 2 and len(axes) == 1 and (found := _extreme_and_position(combine, inputs, axes[0])):
        return found
    return _in_pairs(combine, tensors, initials, axes)


def _extreme_and_position(combine: Region, inputs: Sequence[Value], axis: int) -> Values | None:
    """The results, if the reduction is JAX's `argmax` or `argmin`."""
    x, places, worst, first = inputs
    a, i, b, j = samples = combine.samples()
    is_plain = dtypes.kind(x.dtype) != "c" and is_iota(places, axis) and first.entries() == (0,)
    if not is_plain or not (answers := combine.answers(samples)):
        return None
    for op, reduction in ((ops.maximum, ops.reduce_max), (ops.minimum, ops.reduce_min)):
        with np.errstate(invalid="ignore"):
            wins = (a > b if op is ops.maximum else a < b) | (a != a)
            expected = np.where(wins, a, b), np.where(wins | ((a == b) & (i < j)), i, j)
        if is_neutral(worst, op) and [y.tobytes() for y in answers] == [y.tobytes() for y in expected]:
            return reduction(x, [axis]), first_extreme(x, axis, op is ops.maximum).astype(places.dtype)
    return None


def _in_pairs(combine: Region, tensors: Sequence[Value], initials: Sequence[Value], axes: list[int]) -> list[Value]:
    """Neighbours are combined until one is left, which takes a logarithmic number of steps."""
    combine.check_associative()
    x = tensors[0]
    kept = [axis for axis in range(x.rank) if axis not in axes]
    count, dims = int(np.prod([x.length(axis) for axis in axes], dtype=object)), [length_of(x, axis) for axis in kept]
    rows = [
        ops.concat(
            ops.broadcast(initial, vector(1, *dims)), ops.reshape(permuted(y, axes + kept), vector(count, *dims))
        )
        for y, initial in zip(tensors, initials)
    ]
    while (count := rows[0].length(0)) > 1:
        paired = combine(*(y[0 : count - 1 : 2] for y in rows), *(y[1::2] for y in rows))
        rows = [ops.concat(new, y[-1:]) if count % 2 else new for new, y in zip(paired, rows, strict=True)]
    return [y[0] for y in rows]


@stablehlo.op("map", hints=["dimensions"])
def map_elements(*inputs: Value, regions: Sequence[Function]) -> list[Value]:
    return Region(regions[0], inputs)(*inputs)
