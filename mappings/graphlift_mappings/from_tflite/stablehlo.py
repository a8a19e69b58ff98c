"""The StableHLO ops that LiteRT runs, which converters write for JAX and PyTorch. Their rows borrow StableHLO's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift import ops
from graphlift.formats.stablehlo.tables import stablehlo
from graphlift.formats.tflite.operands import Run
from graphlift.ir import Value
from graphlift.mapping import SourceNode, tflite
from graphlift.ops.helpers import check, scalar

tflite.same(STABLEHLO_ADD=ops.add, STABLEHLO_MULTIPLY=ops.multiply, STABLEHLO_AND=ops.bitwise_and)
tflite.same(STABLEHLO_MAXIMUM=ops.maximum, STABLEHLO_MINIMUM=ops.minimum, STABLEHLO_SHIFT_LEFT=ops.shift_left)

_HINTS = ("indices_are_sorted", "unique_indices")
_COMBINERS = {"ADD": ops.add, "MUL": ops.multiply, "MINIMUM": ops.minimum, "MAXIMUM": ops.maximum}
_COMBINERS |= {"ALL": ops.bitwise_and, "ANY": ops.bitwise_or}


def _as_stablehlo(op: str, *inputs: Value, **attrs: Any) -> Any:
    """The options are named as StableHLO's attributes are. An empty vector is left out of the file."""
    row = stablehlo.find(op)
    assert row, f"there is no row for {op}"
    given = {name: () if value is None else value for name, value in attrs.items() if name not in _HINTS}
    return row.apply(SourceNode("", op, 1), inputs, given, {})


def _region(run: Run, subgraph: int) -> list[Callable[..., Any]]:
    return [lambda *arguments: run.call(subgraph, arguments)]


tflite.op("STABLEHLO_GATHER")(lambda x, indices, *, options: _as_stablehlo("gather", x, indices, **options))
tflite.op("STABLEHLO_PAD")(lambda x, value, *, options: _as_stablehlo("pad", x, scalar(value), **options))


@tflite.op("STABLEHLO_SCATTER")
def scatter(*inputs: Value, options: dict[str, Any], run: Run) -> Any:
    regions = _region(run, options.pop("update_computation_subgraph_index"))
    return _as_stablehlo("scatter", *inputs, regions=regions, **options)


@tflite.op("STABLEHLO_REDUCE_WINDOW")
def reduce_window(x: Value, start: Value, *, options: dict[str, Any], run: Run) -> Any:
    regions, widths = _region(run, options.pop("body_subgraph_index")), options.pop("padding") or (0,) * 2 * x.rank
    sizes = {name: numbers or (1,) * x.rank for name, numbers in options.items()}
    padding = list(zip(widths[::2], widths[1::2]))
    return _as_stablehlo("reduce_window", x, scalar(start), regions=regions, padding=padding, **sizes)


@tflite.op("REDUCE_WINDOW")
def reduce_window_by(x: Value, start: Value, size: Value, strides: Value, gaps: Value, *, reduce_function: str) -> Any:
    check(reduce_function in _COMBINERS, f"there is no reduce_function {reduce_function}")
    given = {"window_dimensions": size, "window_strides": strides, "window_dilations": gaps}
    sizes = {name: numbers.require("the window").tolist() for name, numbers in given.items()}
    regions = [lambda a, b: [_COMBINERS[reduce_function](a, b)]]
    rest = {"base_dilations": [1] * x.rank, "padding": [(0, 0)] * x.rank, "regions": regions}
    return _as_stablehlo("reduce_window", x, scalar(start), **sizes, **rest)
