"""Quantisation in the one form that writers know: `dequantize` and `quantize` around float ops."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Array, Graph, Node, Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.ops.core.evaluation import evaluate
from graphlift.ops.quantization.linear import Codes, bit_exact, grid
from graphlift.passes.folding import fold
from graphlift.passes.rewriting import rewrite, sole_readers

_MOVES = (ops.reshape, ops.expand_dims, ops.squeeze, ops.transpose, ops.strided_slice, ops.slice_at)


def as_pairs(graph: Graph, keep_ties: bool = True, unsigned: bool = False) -> Graph:
    """`graph` with its integer arithmetic and its simulated quantisation as pairs, and weights as `dequantize(codes)`.

    `fake_quantize` takes ties up, and `quantize` takes them to even. After a sum of products no engine reproduces a tie
    anyway. Before the first one, `keep_ties` leaves the simulation in front of its pair. With `unsigned`, codes
    are uint8 rather than int8: ONNX Runtime's int8 products overflow on processors without VNNI.
    """
    if not any(node.op in (bit_exact, ops.fake_quantize) for node in graph.walk()):
        return move_codes(graph)
    weights, noisy = set[Value](), set[Value]()

    def is_fixed(*values: Value | None) -> bool:
        return all(value is None or value.static is not None or value in weights for value in values)

    def visit(node: Node, inputs: list[Any]) -> Any:
        if not (node.is_random or node.op.rebuild) and is_fixed(*node.inputs):
            weights.update(node.outputs)
        elif node.op.traits.products or not noisy.isdisjoint(node.operands):
            noisy.update(node.outputs)
        if node.op is bit_exact:
            exact, paired = inputs
            return _weights_as_codes(exact, paired) if is_fixed(*node.inputs) else paired
        if node.op is not ops.fake_quantize or not is_fixed(*node.inputs[1:]):
            return None
        if (codes := _simulated_codes(*inputs, **node.attrs)) is None:
            return None
        is_rounded_first = is_fixed(*node.inputs) or (keep_ties and node.outputs[0] not in noisy)
        return codes.round_trip(node.op(*inputs, **node.attrs) if is_rounded_first else inputs[0], is_rounded_first)

    paired = _with_biases_inside(move_codes(fold(rewrite(graph, visit), for_file=True)))
    return _with_unsigned_codes(paired) if unsigned else paired


def _simulated_codes(x: Value, low: Value, high: Value, *, bits: int, narrow_range: bool, **_: Any) -> Codes | None:
    """The codes that `fake_quantize` simulates, if there are any."""
    if x.dtype != FLOAT32 or (x.shape is None and low.shape != ()):
        return None
    points = grid(low, high, bits, narrow_range)
    zero = points.below_zero + float(narrow_range - 2 ** (bits - 1))
    is_sound = ~points.is_unset & (points.step > 0) & (points.step < float("inf"))
    found = fold(Graph({}, {"scale": points.step, "zero": zero, "is_sound": is_sound})).outputs
    if found["is_sound"].static is None or not found["is_sound"].static.all():
        return None
    return Codes(bits, narrow_range, found["scale"], found["zero"], x.rank - 1 if low.rank else 0)


def _weights_as_codes(rounded: Value, paired: Value) -> Value:
    """Weights are rounded as their source rounds them, so that not even a tie moves."""
    if not (paired.node and paired.node.op is ops.dequantize):
        return rounded
    codes, *parameters = paired.node.operands
    exact = ops.quantize(rounded, *parameters, dtype=codes.dtype, axis=paired.node.attrs["axis"])
    weights: Value = ops.dequantize(exact, *parameters, **paired.node.attrs)
    return weights


def _with_biases_inside(graph: Graph) -> Graph:
    """An engine makes one integer kernel of a convolution with coded weights only if nothing follows but a clamp."""
    sole = sole_readers(graph)

    def visit(node: Node, inputs: list[Any]) -> Any:
        if node.op not in (ops.add, ops.bias_add) or node.inputs[0] not in sole:
            return None
        (y, bias), conv = inputs, inputs[0].node
        if not (conv and conv.op in (ops.conv, ops.conv_transpose) and conv.inputs[2] is None and y.shape):
            return None
        x, w, _ = conv.inputs
        channels, along = -1 if conv.attrs["channels_last"] else 1, node.attrs.get("axis", -1)
        is_bias = bias.is_constant and bias.shape == (y.dims[channels],) and (along - channels) % y.rank == 0
        return conv.op(x, w, bias, **conv.attrs) if is_bias and w.node and w.node.op is ops.dequantize else None

    return rewrite(graph, visit)


def _with_unsigned_codes(graph: Graph) -> Graph:
    """int8 codes and zero points raised by 128. Where int8 must come in or go out, a further pair converts it."""
    twins: dict[Value, Value] = {}

    def raised(known: Value) -> Value:
        return Value.of(np.asarray(known.require().view(np.uint8) ^ np.uint8(128)))

    def visit(node: Node, inputs: list[Any]) -> Any:
        if node.op not in (ops.quantize, ops.dequantize) or inputs[2] is None or inputs[2].static is None:
            return None
        (x, scale, zero), places = inputs, {name: node.attrs[name] for name in ("axis", "block_size")}
        if zero.dtype != np.int8:
            return None
        if node.op is ops.quantize:
            twin = ops.quantize(x, scale, raised(zero), **{**node.attrs, "dtype": np.uint8})
            x = ops.dequantize(twin, scale, raised(zero), dtype=FLOAT32, **places)
            twins[codes := ops.quantize(x, scale, zero, **node.attrs)] = twin
            return codes
        if x.static is not None:
            twins.setdefault(x, raised(x))
        elif x not in twins:
            twins[x] = ops.quantize(node.op(*inputs, **node.attrs), scale, raised(zero), dtype=np.uint8, **places)
        return ops.dequantize(twins[x], scale, raised(zero), **node.attrs)

    return rewrite(graph, visit)


def move_codes(graph: Graph) -> Graph:
    """Transpose, reshape and slice the codes of weights rather than their values, so that ops read them directly."""

    def visit(node: Node, inputs: list[Any]) -> Any:
        source = inputs[0].node if node.op in _MOVES else None
        if not (source and source.op is ops.dequantize and not source.attrs["block_size"]):
            return None
        if any(value is not None and value.static is None for value in (*source.inputs, *inputs[1:])):
            return None

        def moved(array: Array) -> Array:
            twin = node.op(Value.of(array), *inputs[1:], **node.attrs).node
            result: Array = evaluate(twin, [array, *(x if x is None else x.static for x in inputs[1:])])[0]
            return result

        codes, *parameters = (value.require() for value in source.operands)
        axis = 0
        if any(parameter.size > 1 for parameter in parameters):
            along = source.attrs["axis"] % codes.ndim if codes.ndim > 1 else 0
            numbers = np.arange(codes.shape[along]).reshape(-1, *[1] * (codes.ndim - 1 - along))
            if not (found := _varying_axis(moved(np.broadcast_to(numbers, codes.shape)))):
                return None
            axis, channels = found
            parameters = [parameter[channels] if parameter.size > 1 else parameter for parameter in parameters]
        return ops.dequantize(*map(Value.of, (moved(codes), *parameters)), **{**source.attrs, "axis": axis})

    is_needed = any(node.op is ops.dequantize and node.operands[0].static is not None for node in graph.walk())
    return rewrite(graph, visit) if is_needed else graph


def _varying_axis(numbers: Array) -> tuple[int, Array] | None:
    """The axis along which alone `numbers` vary, and how they do."""
    for axis in np.argsort(numbers.shape)[::-1].tolist() if numbers.size else ():
        line = numbers[tuple(slice(None if other == axis else 1) for other in range(numbers.ndim))]
        if (numbers == line).all():
            return axis, line.ravel()
    return None
