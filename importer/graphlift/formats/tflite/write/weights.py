"""Quantised weights, and other codes that a DEQUANTIZE turns into float32."""

from __future__ import annotations

import math
from typing import Any

from graphlift.formats.tflite.tables import to_tflite
from graphlift.formats.tflite.write.table import Grid, grids_of, op_of
from graphlift.ir import Array, Graph, Node, Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.passes import rewrite

# For each op with weights: their position among its inputs, and their axis that has the result's channels.
WEIGHTS = {"CONV_2D": (1, 0), "DEPTHWISE_CONV_2D": (1, 3), "FULLY_CONNECTED": (1, 0), "TRANSPOSE_CONV": (1, 0)}


def dequantized(codes: Value, grid: Grid) -> Value:
    return to_tflite.node("DEQUANTIZE", codes, like=codes.type.with_dtype(FLOAT32), grids=(grid, None))


def codes_of(x: Value | None) -> tuple[Value, Grid] | None:
    """The quantised tensor that `x` was made from, if any."""
    if x is not None and x.node and op_of(x.node) == "DEQUANTIZE" and (grid := grids_of(x.node)[0]):
        return x.node.operands[0], grid
    return None


def stored_codes(x: Value | None) -> tuple[Array, Grid] | None:
    found = codes_of(x)
    return (found[0].require(), found[1]) if found and found[0].is_constant else None


def with_codes_laid_out(graph: Graph) -> Graph:
    """Quantised weights stored in the shape that their readers take, as folding does for float ones."""

    def visit(node: Node, inputs: list[Any]) -> Value | None:
        if op_of(node) not in ("TRANSPOSE", "RESHAPE") or not (found := stored_codes(inputs[0])):
            return None
        if not inputs[1].is_constant:
            return None
        (codes, grid), argument = found, inputs[1].require().tolist()
        moved = codes.transpose(argument) if op_of(node) == "TRANSPOSE" else codes.reshape(argument)
        if grid.is_per_tensor:
            return dequantized(Value.of(moved), grid)
        axis = argument.index(grid.axis) if op_of(node) == "TRANSPOSE" else _same_axis(codes, moved, grid.axis)
        return None if axis is None else dequantized(Value.of(moved), grid._replace(axis=axis))

    return rewrite(graph, visit) if any(op_of(node) == "DEQUANTIZE" for node in graph.walk()) else graph


def _same_axis(old: Array, reshaped: Array, axis: int) -> int | None:
    for candidate, length in enumerate(reshaped.shape):
        if length == old.shape[axis] and math.prod(reshaped.shape[:candidate]) == math.prod(old.shape[:axis]):
            return candidate
    return None
