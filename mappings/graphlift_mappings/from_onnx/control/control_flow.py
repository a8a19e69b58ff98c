"""Constants, branches and loops."""

from __future__ import annotations

from graphlift import ops
from graphlift.formats.onnx.types import Subgraph
from graphlift.ir import Array, Value, dtypes
from graphlift.mapping import onnx
from graphlift.ops.helpers import Values, check


@onnx.op("Identity")
def identity(x: Value) -> Value:
    return x


@onnx.op("Constant")
def constant(
    *,
    value: Array | None = None,
    sparse_value: Array | None = None,
    value_float: float | None = None,
    value_floats: tuple[float, ...] | None = None,
    value_int: int | None = None,
    value_ints: tuple[int, ...] | None = None,
    value_string: str | None = None,
    value_strings: tuple[str, ...] | None = None,
) -> Value:
    choices = [
        (None, (value, sparse_value)),
        (dtypes.FLOAT32, (value_float, value_floats)),
        (dtypes.INT64, (value_int, value_ints)),
        (dtypes.STRING, (value_string, value_strings)),
    ]
    given = [ops.constant(data, dtype) for dtype, pair in choices for data in pair if data is not None]
    check(len(given) == 1, f"needs exactly one value attribute, not {len(given)}")
    return given[0]


@onnx.op("If")
def branch(condition: Value, *, then_branch: Subgraph, else_branch: Subgraph) -> Values:
    return ops.cond(condition, then_branch, else_branch)
