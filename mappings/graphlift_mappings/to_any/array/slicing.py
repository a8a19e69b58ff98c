"""Padding."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping.export import to_any
from graphlift.ops.helpers import flat, flat_positions, pad_by_gathering


@to_any.op(ops.pad)
def pad(x: Value, widths: Value, value: Value | None, *, mode: str) -> Any:
    if mode != "constant":
        return pad_by_gathering(x, widths, mode)
    if x.dtype != dtypes.STRING:
        return NotImplemented
    positions = ops.pad(flat_positions(x) + 1, widths)
    return ops.gather(ops.concat(ops.constant([b""]) if value is None else flat(value), flat(x)), positions)
