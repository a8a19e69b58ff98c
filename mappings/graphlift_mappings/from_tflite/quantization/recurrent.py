"""The integer LSTM, with 8-bit weights and outputs and 16-bit gates and cells, and the integer SVDF."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.formats.tflite.operands import Coded, Quantization, dequantized
from graphlift.ir import Array, Value
from graphlift.ir.dtypes import INT64
from graphlift.mapping import SourceNode, tflite
from graphlift.ops.helpers import Values, bit_exact, check, scan, transposed, vector
from graphlift_mappings.from_tflite.borrowing import plain
from graphlift_mappings.from_tflite.linalg.products import as_rows
from graphlift_mappings.from_tflite.nn.recurrent import Cell, Gate, by_unit, cell_of, in_time_order, like, remembered
from graphlift_mappings.from_tflite.quantization.fixed_point import (
    Multiplier,
    as_codes,
    every_code,
    halved,
    look_up,
    saturated,
    shift_right,
    truncated,
)
from graphlift_mappings.from_tflite.quantization.functions import inverse_root, short_sigmoid, short_tanh
from graphlift_mappings.from_tflite.quantization.products import exact_sums, plus

_GATE_SCALE = np.float32(2**-12)


@cache
def _table(whole: int | None) -> Array:
    """Of tanh for 16-bit numbers with so many whole bits or, for None, of the sigmoid."""
    codes = every_code(np.int16)
    return (short_sigmoid(codes) if whole is None else short_tanh(codes, whole)).astype(np.int16)


def _activated(x: Value, whole: int | None = None) -> Value:
    return look_up(_table(whole), x, -(2**15)).astype(INT64)


def _dense(x: Coded, w: Coded, bias: Coded | None, scale: np.float32) -> Any:
    """`x @ w.T + bias` as multiples of `scale`."""
    sums = plus(exact_sums(lambda a, b: a @ transposed(b), x, w), bias)
    return Multiplier.of(w.scale * x.scale / scale)(sums)


def _glimpsed(cells: Value, peephole: Coded, factor: float) -> Any:
    """LiteRT takes sixteen cells at a time with vector instructions, which round ties up, and the rest as usual."""
    multiplier, products = Multiplier.of(np.float32(factor * float(peephole.scale))), cells * peephole.centred()
    count, shift = peephole.codes.length(0), max(-int(multiplier.exponent), 0)
    ties_up = shift_right(multiplier.shifted(shift)(products) + 2**shift // 2, shift)
    return ops.where(np.arange(count) < count // 16 * 16, ties_up, multiplier(products))


def _normalized(x: Value, gate: Gate[Coded]) -> Any:
    """Layer normalisation, in which a deviation of one is 1024."""
    assert gate.norm
    count = x.length(-1)
    mean = truncated(ops.reduce_sum(x, [-1], keepdims=True) * 1024, count)
    variance = (ops.reduce_sum(x * x, [-1], keepdims=True) * (2**20 // count) - mean * mean) // 2**20
    variance = ops.where(variance < 1, max(1, int(10000 * gate.norm.scale)), variance)
    weighted = plus(inverse_root(variance)(x * 1024 - mean) * gate.norm.centred(), gate.bias)
    return saturated(Multiplier.of(gate.norm.scale).shifted(12)(halved(weighted, 10)), 16)


def _limit(clip: float, scale: np.float32, bits: int) -> int:
    return int(min(np.float32(clip) / scale, 2 ** (bits - 1) - 1)) if clip > 0 else 0


def _clipped(x: Value, limit: int) -> Value:
    return ops.clip(x, -limit, limit) if limit else x


def _lstm(
    cell: Cell[Coded], x: Coded, h: Coded, c: Coded, inner: Sequence[Quantization | None], clips: Sequence[float]
) -> Sequence[Value]:
    """The history of `h`, and the last `h` and `c`. `inner` has the scales of the four gates' sums and of `h`."""
    if len(inner) != 5 or (hidden := inner[4]) is None or x.dtype != np.int8 or c.dtype != np.int16:
        raise UnsupportedError("an integer LSTM must have int8 inputs, int16 cells and five intermediate tensors")
    if cell.projection:  # LiteRT then takes the zero point with the other sign, which shows where codes saturate
        hidden = replace(hidden, zeros=-hidden.zeros)
    gates, point = cell.gates, -round(math.log2(c.scale))
    check(9 <= point <= 15, f"the cells' scale must be 2 ** -15 to 2 ** -9, not {c.scale}")
    if gates["f"].peephole and gates["f"].recurrent_kernel.codes.length(0) != gates["f"].recurrent_kernel.codes.length(
        1
    ):
        raise UnsupportedError("LiteRT's integer LSTM misreads its peepholes where a projection changes the size")
    scales = {name: given.scale if given and gates["f"].norm else _GATE_SCALE for name, given in zip("ifco", inner)}
    to_hidden = Multiplier.of(np.float32(2.0**-30 / float(hidden.scale)))

    def step(*values: Value) -> Values:
        given, (codes, cells) = dict(zip(gates, values)), values[-2:]

        def summed(name: str, cells: Value) -> Any:
            gate, scale = gates[name], scales[name]
            total = saturated(given[name] + _dense(h._replace(codes=codes), gate.recurrent_kernel, None, scale), 16)
            if gate.peephole:
                total = saturated(total + _glimpsed(cells, gate.peephole, 2.0**-point / float(scale)), 16)
            return _normalized(total, gate) if gate.norm else total

        kept = _activated(summed("f", cells))
        admitted = _activated(summed("i", cells)) if "i" in gates else 32767 - kept
        cells = halved(kept * cells, 15) + halved(admitted * _activated(summed("c", cells), 3), 30 - point)
        cells = _clipped(saturated(cells, 16), _limit(clips[0], c.scale, 16))
        shown = saturated(to_hidden(_activated(summed("o", cells)) * _activated(cells, 15 - point)) + hidden.zero, 8)
        if cell.projection is None:
            return shown.astype(h.dtype), cells
        projected = _dense(Coded(shown.astype(h.dtype), hidden), cell.projection, cell.projection_bias, h.scale)
        return _clipped(as_codes(projected, h.quantization), _limit(clips[1], h.scale, 8)), cells

    given = [saturated(_dense(x, g.kernel, None if g.norm else g.bias, scales[name]), 16) for name, g in gates.items()]
    start = [ops.reshape(state, vector(ops.shape(x.codes)[1], -1)) for state in (h.codes, c.codes.astype(INT64))]
    (history,), (codes, cells) = scan(step, given, start)
    return history, *like([codes, cells.astype(c.dtype)], [h.codes, c.codes])


@tflite.integer("UNIDIRECTIONAL_SEQUENCE_LSTM", "LSTM")
def lstm(x: Coded, *others: Any, node: SourceNode, intermediates: list[Any], options: dict[str, Any]) -> Values:
    if options["fused_activation_function"] != "TANH" or options.get("kernel_type") == "BASIC":
        raise UnsupportedError("an integer LSTM must have the full kernel, and TANH for its activation")
    check(len(others) >= 19, f"it takes at least 20 inputs, not {len(others) + 1}")
    cell, (h, c), is_step = cell_of(others[:17], others[19:]), others[17:19], node.op == "LSTM"
    steps = x._replace(codes=x.codes[None] if is_step else in_time_order(x.codes, options["time_major"]))
    history, *state = _lstm(cell, steps, h, c, intermediates, (options["cell_clip"], options["proj_clip"]))
    return history[0] if is_step else in_time_order(history, options["time_major"]), *state


@tflite.integer("SVDF")
def svdf(
    x: Coded,
    w: Coded,
    over_time: Coded,
    bias: Coded | None,
    state: Coded,
    *,
    result: Quantization,
    options: dict[str, Any],
) -> Values:
    """LiteRT asks for RELU as the activation, and then does not apply it."""
    features = _dense(x._replace(codes=as_rows(x.codes, w.codes.length(1))), w, None, state.scale)
    history = state._replace(
        codes=remembered(state.codes, as_codes(features, state.quantization), over_time.codes.length(1))
    )
    sums = plus(by_unit(history.centred() * over_time.centred(), options["rank"]), bias)
    y = as_codes(Multiplier.of(state.scale * over_time.scale / result.scale)(sums), result)
    meant, memory = plain("SVDF", options, fused_activation_function="NONE")(*dequantized(x, w, over_time, bias, state))
    (kept,) = like([history.codes], [state.codes])
    return bit_exact(y, result.quantize(meant)), bit_exact(kept, state.quantization.quantize(memory))
