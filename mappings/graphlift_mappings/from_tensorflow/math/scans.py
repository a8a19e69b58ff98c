"""Running totals."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import Op


def _scan(name: str, op: Op[Value]) -> None:
    @tensorflow.op(name, to=op)
    def scan(x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
        return op(x, axis, exclusive=exclusive, reverse=reverse)


_scan("Cumsum", ops.cumsum)
_scan("Cumprod", ops.cumprod)
_scan("CumulativeLogsumexp", ops.cum_log_sum_exp)
