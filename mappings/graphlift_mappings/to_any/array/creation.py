"""Tensors made from a few numbers."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping.export import to_any
from graphlift.ops.helpers import arange_by_counting


@to_any.op(ops.arange)
def arange(start: Value, stop: Value, step: Value) -> Any:
    return arange_by_counting(start, stop, step) if dtypes.kind(start.dtype) == "f" else NotImplemented
