"""The inputs that the idioms' patterns share."""

from __future__ import annotations

from graphlift.ir.dtypes import FLOAT32, FLOAT64
from graphlift.passes.matching import Pattern, known, named

# Narrow dtypes round at every step, too coarsely for one op in their place to pass as rounding.
X = named("x").where(lambda x: x is not None and x.dtype in (FLOAT32, FLOAT64))


def one_number(name: str) -> Pattern:
    """A known input of one element."""
    return known(name).where(lambda value: value.type.size == 1)
