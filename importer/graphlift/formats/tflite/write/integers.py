"""Integer kernels, for the float nodes that stand between a DEQUANTIZE and a QUANTIZE.

Each such node is written on the codes, with a DEQUANTIZE behind it. That sinks through the nodes that only move data,
until it meets the QUANTIZE, and the two cancel.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphlift.formats.tflite.tables import to_tflite
from graphlift.formats.tflite.write.fusing import ACTIVATIONS, bias_position
from graphlift.formats.tflite.write.table import Grid, grids_of, op_of, options_of
from graphlift.formats.tflite.write.weights import WEIGHTS, codes_of, dequantized, stored_codes
from graphlift.ir import DType, Graph, Node, Value, dtypes
from graphlift.passes import rewrite
from graphlift.passes.rewriting import graphs_in

INT8, UINT8, INT16 = map(np.dtype, ("int8", "uint8", "int16"))

# Each result is one of the inputs' elements, or 0. So rounding before them is the same as rounding after.
_PICKING = (
    *("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "SLICE", "STRIDED_SLICE", "GATHER", "BROADCAST_TO"),
    *("SPLIT", "SPLIT_V", "UNPACK", "CONCATENATION", "PACK", "PAD", "PADV2", "MIRROR_PAD", "REVERSE_V2"),
    *("MAX_POOL_2D", "MAXIMUM", "MINIMUM", "REDUCE_MAX", "REDUCE_MIN", "RESIZE_NEAREST_NEIGHBOR"),
)
_PICKING_BYTES = ("SPACE_TO_DEPTH", "DEPTH_TO_SPACE", "SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")
# They round, and their result has the grid of their input.
_AVERAGING = ("AVERAGE_POOL_2D", "RESIZE_BILINEAR")
# They round to any grid. For each, the dtypes of codes that it takes.
_RESCALING: dict[str, tuple[DType, ...]] = {
    **dict.fromkeys(["ADD", "SUB", "MUL", "MEAN", "LEAKY_RELU", "RELU", "RELU6"], (INT8, UINT8, INT16)),
    **dict.fromkeys(["RELU_N1_TO_1", "HARD_SWISH", "PRELU"], (INT8, UINT8)),
    **dict.fromkeys(["BATCH_MATMUL", "SUM", "GELU", "ABS"], (INT8,)),
}
_FRACTIONS = Grid(INT8, (1 / 256,), (-128,))
# Their result has a grid of its own.
FIXED_GRIDS = {"SOFTMAX": _FRACTIONS, "LOGISTIC": _FRACTIONS, "TANH": Grid(INT8, (1 / 128,), (0,))}
_COMPUTING = (*WEIGHTS, *_AVERAGING, *_RESCALING, *FIXED_GRIDS)


def with_integer_kernels(graph: Graph) -> Graph:
    """`graph`, which is lowered and fused already."""
    if not any(op_of(node) == "QUANTIZE" for node in graph.walk()):
        return graph
    integer = rewrite(graph, _Integers(graph).visit)
    if any(op_of(node) in _COMPUTING and any(grids_of(node)) for node in integer.walk()):
        return integer
    return rewrite(integer, _with_ties_to_even)


def _with_ties_to_even(node: Node, inputs: list[Any]) -> Value | None:
    """QUANTIZE rounds ties in either direction, by runtime. Where no integer kernel rounds anyway, it gets none."""
    if op_of(node) != "QUANTIZE":
        return None
    source, wanted = grids_of(node)[0], _result_grid(node)
    if source and in_bytes(source, wanted.dtype) == wanted:
        return None
    x, scale = dequantized(inputs[0], source) if source else inputs[0], np.float32(wanted.scales[0])
    steps = to_tflite.node("DIV", x, scale, like=x)
    for op, *operands in ("MAXIMUM", np.float32(-(2**17))), ("MINIMUM", np.float32(2**17)), ("ROUND",), ("MUL", scale):
        steps = to_tflite.node(op, steps, *operands, like=x)
    return quantized(steps, None, wanted)


def _result_grid(node: Node) -> Grid:
    grid = grids_of(node)[-1]
    assert grid
    return grid


def in_bytes(grid: Grid, dtype: DType) -> Grid:
    """The same numbers with codes of `dtype`, if both that and the grid's are bytes."""
    if {grid.dtype, dtype} != {INT8, UINT8}:
        return grid
    shift = 128 if dtype == UINT8 else -128
    return grid._replace(dtype=dtype, zeros=tuple(zero + shift for zero in grid.zeros))


def recoded(codes: Value, grid: Grid, wanted: Grid) -> Value:
    """`codes` on another grid."""
    if grid == wanted:
        return codes
    if in_bytes(grid, wanted.dtype) == wanted:
        if codes.is_constant:
            return Value.of((codes.require().view(UINT8) ^ 0x80).view(wanted.dtype))
        if codes.node and op_of(codes.node) == "QUANTIZE" and _result_grid(codes.node) == grid:
            source, source_grid = codes.node.operands[0], grids_of(codes.node)[0]
            return recoded(source, source_grid, wanted) if source_grid else quantized(source, None, wanted)
    if codes.is_constant:
        return _rounded(grid.real(codes.require()), wanted)
    return quantized(codes, grid, wanted)


def quantized(x: Value, grid: Grid | None, wanted: Grid) -> Value:
    return to_tflite.node("QUANTIZE", x, like=x.type.with_dtype(wanted.dtype), grids=(grid, wanted))


def _rounded(numbers: Any, grid: Grid) -> Value:
    codes = np.clip(np.rint(numbers / grid.scales[0]) + grid.zeros[0], *dtypes.bounds(grid.dtype))
    return Value.of(np.asarray(codes, grid.dtype))


def _is_picking(node: Node) -> bool:
    return op_of(node) in _PICKING or op_of(node) in _PICKING_BYTES


def target_grids(graph: Graph) -> dict[Value, Grid]:
    """For each float value that is only ever seen rounded to one grid, that grid."""
    targets: dict[Value, Grid] = {}

    def wish(reader: Node | None) -> Grid | None:
        if reader and op_of(reader) == "QUANTIZE":
            return _result_grid(reader)
        if reader is None or not (_is_picking(reader) or op_of(reader) in ACTIVATIONS):
            return None
        grids = {targets.get(value) for value in reader.outputs}
        return grids.pop() if len(grids) == 1 else None

    for part in graphs_in(graph):
        readers = part.readers()
        for value in (*(y for node in reversed(part.nodes) for y in node.outputs), *part.inputs.values()):
            wishes = {wish(reader) for reader in readers.get(value, ()) if op_of(reader) != "SHAPE"}
            if len(wishes) == 1 and (grid := wishes.pop()):
                targets[value] = grid
    return targets


class _Integers:
    def __init__(self, graph: Graph) -> None:
        self._targets = target_grids(graph)
        # Kernels take int8 weights whose zero point is 0, and other weights only where all is uint8.
        weights = [stored_codes(node.inputs[1]) for node in graph.walk() if op_of(node) in WEIGHTS]
        is_lopsided = any(grid.is_per_tensor and any(in_bytes(grid, INT8).zeros) for _, grid in filter(None, weights))
        self._bytes = UINT8 if is_lopsided else INT8

    def visit(self, node: Node, inputs: list[Any]) -> Any:
        op, found = op_of(node), codes_of(inputs[0]) if inputs else None
        if op == "QUANTIZE":
            return recoded(*found, _result_grid(node)) if found and found[1].is_per_tensor else None
        if op == "SHAPE" and found:
            return to_tflite.node(op, found[0], like=node.outputs[0], grids=(found[1], None), **options_of(node))
        if not op or any(value.dtype != dtypes.FLOAT32 for value in node.outputs):
            return None
        target = self._targets.get(node.outputs[0])
        target = target and in_bytes(target, self._bytes)
        if _is_picking(node):
            return self._picking(node, inputs, target)
        if op in _COMPUTING and target:
            return self._product(node, inputs, target) if op in WEIGHTS else self._computing(node, inputs, target)
        return None

    def _grid(self, x: Value) -> Grid | None:
        """The grid that a kernel would read `x` on."""
        found = codes_of(x)
        return in_bytes(found[1], self._bytes) if found and found[1].is_per_tensor else None

    def _picking(self, node: Node, inputs: list[Any], target: Grid | None) -> Any:
        data = {i: x for i, x in enumerate(inputs) if x.dtype == dtypes.FLOAT32}
        grids = [self._grid(x) for x in data.values() if not x.is_constant]
        if not grids or not all(grids):
            return None
        is_exact = len(set(grids)) == 1 and all(_lies_on(x, grids[0]) for x in data.values() if x.is_constant)
        grid = grids[0] if is_exact else target
        if grid is None or any(other and other.dtype != grid.dtype for other in grids):
            return None
        if op_of(node) in _PICKING_BYTES and grid.dtype == INT16:
            return None
        return _on_codes(node, inputs, dict.fromkeys(data, grid), grid)

    def _computing(self, node: Node, inputs: list[Any], target: Grid) -> Any:
        op, grids = op_of(node), {i: self._grid(x) for i, x in enumerate(inputs) if x.dtype == dtypes.FLOAT32}
        if any(grid is None or grid.dtype != target.dtype for grid in grids.values()):
            return None
        if op in FIXED_GRIDS and target.dtype != INT16:
            fixed = in_bytes(FIXED_GRIDS[op], target.dtype)
            is_fine_enough = fixed.scales[0] <= 2 * target.scales[0]  # so that it is off by one step at most
            return _on_codes(node, inputs, grids, fixed) if is_fine_enough else None
        is_supported = grids[0] == target if op in _AVERAGING else target.dtype in _RESCALING.get(op, ())
        return _on_codes(node, inputs, grids, target) if is_supported else None

    def _product(self, node: Node, inputs: list[Any], target: Grid) -> Any:
        op, at_bias = op_of(node), bias_position(node)
        at_data = 2 if op == "TRANSPOSE_CONV" else 0
        grid, found, bias = self._grid(inputs[at_data]), stored_codes(inputs[1]), inputs[at_bias]
        if not (grid and found and grid.dtype == target.dtype) or (bias is not None and not bias.is_constant):
            return None
        axis, weights = WEIGHTS[op][1], in_bytes(found[1], UINT8 if grid.dtype == UINT8 else INT8)
        is_symmetric = (
            weights.dtype == INT8 and not any(weights.zeros) and (weights.is_per_tensor or weights.axis == axis)
        )
        if not (is_symmetric or (weights.dtype == UINT8 and weights.is_per_tensor)):
            return None
        scales = np.float32(grid.scales[0]) * np.array(weights.scales, np.float32)
        numbers = np.zeros(found[0].shape[axis]) if bias is None else bias.require().astype(np.float64)
        codes, wide = np.rint(numbers / scales), dtypes.INT64 if grid.dtype == INT16 else dtypes.INT32
        if not np.abs(codes).max() < dtypes.bounds(wide)[1] // 2:  # the products need the other half
            return None
        bias_grid = Grid(wide, tuple(scales.tolist()), (0,) * len(scales))
        inputs = [*inputs[:at_bias], dequantized(Value.of(codes.astype(wide)), bias_grid)]
        return _on_codes(node, inputs, {at_data: grid, 1: weights, at_bias: bias_grid}, target)


def _lies_on(constant: Value, grid: Any) -> bool:
    """Whether a constant loses nothing on `grid`."""
    numbers = constant.require()
    return bool(np.all(grid.real(_rounded(numbers, grid).require()).astype(numbers.dtype) == numbers))


def _on_codes(node: Node, inputs: Sequence[Any], grids: Mapping[int, Any], result: Grid) -> list[Value]:
    """`node` as an integer kernel that reads the inputs at some positions on `grids`."""

    def codes(x: Value, grid: Grid) -> Value:
        found = codes_of(x)
        return recoded(*found, grid) if found else _rounded(x.require(), grid)

    operands = [codes(x, grids[i]) if i in grids else x for i, x in enumerate(inputs)]
    options = options_of(node)
    if op_of(node) in ("ADD", "SUB") and result.dtype == INT16:
        options["pot_scale_int16"] = False  # or it would take only powers of two for scales
    every_grid = (*map(grids.get, range(len(inputs))), *[result] * len(node.outputs))
    like = [value.type.with_dtype(result.dtype) for value in node.outputs]
    return [
        dequantized(y, result) for y in to_tflite.nodes(op_of(node), *operands, like=like, grids=every_grid, **options)
    ]
