"""Checks that stop a run."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import tensorflow


@tensorflow.op("Assert", to=ops.assertion, hints=["summarize"])
def assert_(condition: Value, data: list[Value]) -> None:
    ops.assertion(condition, *data)


@tensorflow.op("CheckNumerics", "CheckNumericsV2")
def check_numerics(x: Value, *, message: str) -> Value:
    ops.assertion(abs(x) < np.inf, message=f"{message}: the tensor has NaN or infinite values")
    return x
