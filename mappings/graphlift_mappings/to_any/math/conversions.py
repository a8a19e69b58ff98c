"""Changes of dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import DType, Value, dtypes
from graphlift.mapping.export import to_any


@to_any.op(ops.bitcast)
def bitcast(x: Value, *, dtype: DType) -> Any:
    """Words are cut or joined by arithmetic. Between a float and an integer of its width is left to the target."""
    old, new = x.dtype.itemsize, dtype.itemsize
    kinds = dtypes.kind(x.dtype) + dtypes.kind(dtype)
    if "c" in kinds:
        return NotImplemented
    if old == new:
        return x.astype(dtype) if x.dtype == dtype or "f" not in kinds else NotImplemented  # integers wrap around
    words = ops.bitcast(x, dtype=f"u{old}").astype(np.uint64)
    places = [256**offset for offset in range(0, max(old, new), min(old, new))]
    if new < old:
        words = ops.divide(words[..., None], places)
    else:
        words = sum((words[..., i] * place for i, place in enumerate(places) if i), words[..., 0])
    return ops.bitcast(words.astype(f"u{new}"), dtype=dtype)
