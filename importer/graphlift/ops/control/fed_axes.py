"""Ops whose axis is an attribute, for sources that compute it as they run."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.ir import Value
from graphlift.ir.dtypes import INT64
from graphlift.ir.tracing import as_values
from graphlift.ops.array.shapes import scalar
from graphlift.ops.control.control_flow import cond
from graphlift.ops.control.guards import provided
from graphlift.ops.core.definition import Values, check
from graphlift.ops.math.elementwise import equal


def along_any_axis(axis: Value, x: Value, build: Callable[[int], Any]) -> Values:
    """The results of `build` for this `axis` of `x`. If it is not known yet, each axis gets a branch."""
    check(axis.type.size in (1, None), f"the axis must be one number, not {axis.type}")
    if axis.static is not None:
        return tuple(as_values(build(int(axis.static.item()))))
    check(rank := x.rank, "a scalar has no axis")
    fed = scalar(axis).astype(INT64)
    fed = provided(fed, (fed >= -rank) & (fed < rank), f"the axis must be from {-rank} to {rank - 1}") % rank

    def from_axis(first: int) -> Values:
        if first == rank - 1:
            return tuple(as_values(build(first)))
        return cond(equal(fed, first), lambda: build(first), lambda: from_axis(first + 1))

    return from_axis(0)
