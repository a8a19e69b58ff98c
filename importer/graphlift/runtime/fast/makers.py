"""For each op that has a kernel: which of its nodes that takes, and the steps for one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from graphlift import ops
from graphlift.ir import Node, Value, dtypes
from graphlift.ir.dtypes import FLOAT32
from graphlift.ops.array.shapes import static_axes
from graphlift.ops.nn.convolution import window_of
from graphlift.ops.nn.windows import Window, sum_patches
from graphlift.ops.quantization.integer_products import integer_matmul
from graphlift.runtime.fast import (
    nibbles,
    panels,
    pointwise,
    products,
    recurrent,
    reductions,
    windows,
    winograd,
)
from graphlift.runtime.fast.selection import Context, maker
from graphlift.runtime.fast.sizes import computed
from graphlift.runtime.fast.steps import Declined
from graphlift.runtime.fast.tensors import Tensor

_MOST_TAPS = 32  # of a window, that are unrolled
_SHORTEST_ROW = 4  # that is gathered


def _on_floats(node: Node) -> bool:
    return node.outputs[0].dtype == FLOAT32


# Views


@maker(ops.reshape, ops.expand_dims, ops.squeeze, ops.ensure_shape, is_view=True)
def _reshape(context: Context, x: Tensor, *_: Any, **__: Any) -> Tensor:
    return pointwise.reshaped(context.steps, x, context.result.out.dims)


@maker(ops.transpose, is_view=True)
def _transpose(_: Context, x: Tensor, *, perm: Sequence[int]) -> Tensor:
    return x.transposed(perm)


@maker(ops.broadcast, is_view=True)
def _broadcast(context: Context, x: Tensor, *_: Any, **__: Any) -> Tensor:
    return x.broadcast(context.result.out.dims)


@maker(ops.strided_slice, takes=lambda node: node.inputs[3] is None or node.inputs[3].is_constant, is_view=True)
def _slice(context: Context, x: Tensor, *bounds: Value | None) -> Tensor:
    starts, ends, axes, steps = (None if bound is None else context.sizes.entries(bound).tolist() for bound in bounds)
    assert starts is not None and ends is not None
    for axis, start, end, step in zip(axes or range(len(starts)), starts, ends, steps or [1] * len(starts)):
        length = context.result.out.dims[axis]
        x = x.sliced(axis, computed(_first_index, start, end, step, x.dims[axis]), length, step if length > 1 else 1)
    return x


def _first_index(start: int, end: int, step: int, length: int) -> int:
    return slice(start, end, step).indices(length)[0]


@maker(ops.split, is_view=True)
def _split(context: Context, x: Tensor, _: Value, *, axis: int) -> list[Tensor]:
    lengths = [context.sizes.dims(part)[axis] for part in context.node.outputs]
    return [x.sliced(axis, sum(lengths[:position]), length) for position, length in enumerate(lengths)]


# Copies


@maker(ops.concat)
def _concat(context: Context, *parts: Tensor, axis: int) -> None:
    start = 0
    for part in parts:
        pointwise.copy(context.steps, part, context.result.out.sliced(axis, start, part.dims[axis]))
        start += part.dims[axis]


@maker(ops.pad, takes=lambda node: node.attrs["mode"] == "constant")
def _pad(context: Context, x: Tensor, widths: Value, value: Tensor | None, **_: Any) -> Tensor:
    filler = value.viewed((), ()) if value else pointwise.number(0, x.dtype)
    return pointwise.padded(context.steps, x, context.sizes.entries(widths).tolist(), filler)


def _gathers_rows(node: Node) -> bool:
    x, indices = node.operands
    is_before_last = node.attrs["axis"] % x.rank < x.rank - 1 and not node.attrs["batch_dims"]
    is_long = isinstance(x.dims[-1], int) and x.length(-1) >= _SHORTEST_ROW
    is_in_place = not x.is_constant or x.require().flags.c_contiguous
    return is_before_last and is_long and is_in_place and dtypes.name(indices.dtype) in ("int32", "int64")


@maker(ops.gather, takes=_gathers_rows, ends=True)
def _gather(context: Context, x: Tensor, indices: Tensor, *, axis: int, wrap: bool, **_: Any) -> None:
    pointwise.gather(context.steps, context.result, x, indices, axis % len(x.dims), wrap)


# Products


def _is_weights(w: Value) -> bool:
    return w.is_constant and bool(w.type.size) and math.prod(w.require().shape[:-1]) < products.LONGEST


def _multiplies_matrices(node: Node) -> bool:
    depths = (dim for dim in (*node.operands[0].dims[-1:], *node.operands[1].dims[-2:-1]) if isinstance(dim, int))
    return _on_floats(node) and all(x.rank >= 2 for x in node.operands) and max(depths, default=0) < products.LONGEST


@maker(ops.matmul, takes=_multiplies_matrices, ends=True)
def _matmul(context: Context, x: Tensor, w: Tensor) -> None:
    if w.dims[-2] >= products.LONGEST:
        raise Declined
    if len(w.dims) == 2 and _is_weights(weights := context.node.operands[1]):
        right = panels.packed(weights.require(), panels.as_matrix)
    else:
        right = panels.packed_in_each_run(context.steps, w)
    products.product(context.steps, context.result, x, right)


def _multiplies_codes(node: Node) -> bool:
    x, w, x_zero, w_zero = node.inputs
    assert x is not None and w is not None
    return (
        x.rank >= 2
        and (w.is_constant and w.rank == 2 and bool(w.type.size) and w.length(0) % 2 == 0)
        and (x_zero is None or x_zero.shape in ((), (1,)))
        and (w_zero is None or (w_zero.is_constant and w_zero.rank <= 1))
    )


@maker(integer_matmul, takes=_multiplies_codes, ends=True)
def _integer_matmul(context: Context, x: Tensor, _: Tensor, x_zero: Tensor | None, __: Tensor | None) -> None:
    w, w_zero = context.node.operands[1], context.node.inputs[3]
    zeros = (0,) if w_zero is None else tuple(w_zero.require().ravel().tolist())
    pairs = products.centred_pairs(context.steps, x, x_zero or pointwise.number(0, x.dtype))
    weights = panels.packed(w.require(), panels.as_pairs, zeros, kind="pairs")
    products.product(context.steps, context.result, pairs, weights)


@maker(nibbles.nibble_product, ends=True)
def _nibble_product(context: Context, x: Tensor, _: Tensor, *, block: int) -> None:
    nibbles.multiply(context.steps, context.result, x, context.node.operands[1].require(), block)


# Windows


def _fits_by_channel(node: Node, size: Sequence[Any]) -> bool:
    is_small = all(isinstance(taps, int) and 0 < taps <= _MOST_TAPS for taps in size) and math.prod(size) <= 1024
    return _on_floats(node) and node.attrs["channels_last"] and is_small and isinstance(node.operands[0].dims[-1], int)


def _convolves(node: Node) -> bool:
    x, w, bias = node.inputs
    assert x is not None and w is not None
    if node.attrs["groups"] > 1:
        return bias is None and node.attrs["groups"] == x.dims[-1] == w.dims[-1] and _fits_by_channel(node, w.dims[:-2])
    return bias is None and _on_floats(node) and node.attrs["channels_last"] and _is_weights(w)


@maker(ops.conv, takes=_convolves, ends=True)
def _conv(context: Context, x: Tensor, w: Tensor, _: None, **attrs: Any) -> None:
    node, steps, result = context.node, context.steps, context.result
    window = window_of(node.operands[1], **attrs)
    if attrs["groups"] > 1:
        windows.by_channel(steps, result, x, window, "product", w)
    elif not context.is_fragile and winograd.pays(result, weights := node.operands[1].require(), window):
        winograd.convolve(steps, result, x, weights, window)
    else:
        filters = panels.packed(node.operands[1].require(), panels.as_matrix)
        products.product(steps, result, windows.windows_of(steps, x, window), filters, window.rank + 1)


@maker(ops.max_pool, ops.sum_pool, takes=lambda node: _fits_by_channel(node, node.attrs["size"]), ends=True)
def _pool(context: Context, x: Tensor, **geometry: Any) -> None:
    how = "max" if context.node.op is ops.max_pool else "sum"
    windows.by_channel(context.steps, context.result, x, Window(**geometry), how)


def _adds_patches(node: Node) -> bool:
    padding = node.attrs["padding"]
    is_unpadded = not (isinstance(padding, str) or any(map(any, padding)) or node.attrs["ceil_mode"])
    return _on_floats(node) and is_unpadded and math.prod(node.attrs["size"]) <= _MOST_TAPS


@maker(sum_patches, takes=_adds_patches)
def _sum_patches(context: Context, patches: Tensor, _: Value, **geometry: Any) -> None:
    out, window = context.result.out, Window(**geometry)
    counts = map(window.count, range(window.rank), out.dims[1:-1])
    if patches.dims != (out.dims[0], *counts, *window.size, out.dims[-1]):
        raise Declined
    windows.add_patches(context.steps, out, patches, window)


# Reductions

_REDUCTIONS = {
    ops.reduce_sum: reductions.SUM,
    ops.reduce_mean: reductions.SUM,
    ops.reduce_max: reductions.GREATEST,
    ops.reduce_min: reductions.LEAST,
}


def _reduced_axes(node: Node) -> list[int]:
    rank, axes = node.operands[0].rank, node.inputs[1]
    return sorted(set(range(rank) if axes is None else static_axes(axes, rank) or ()))


@maker(*_REDUCTIONS, takes=lambda node: _on_floats(node) and _reduced_axes(node))
def _reduce(context: Context, x: Tensor, *_: Any, **__: Any) -> None:
    node, steps, result = context.node, context.steps, context.result
    reductions.reduce(steps, x, _reduced_axes(node), result.out, _REDUCTIONS[node.op], node.op is ops.reduce_mean)


def _is_along_rows(node: Node) -> bool:
    x, *parameters = node.operands
    return _on_floats(node) and not parameters and x.rank > 0 and node.attrs["axis"] % x.rank == x.rank - 1


@maker(ops.softmax, takes=_is_along_rows)
def _softmax(context: Context, x: Tensor, **_: Any) -> None:
    reductions.softmax(context.steps, context.result, x)


@maker(ops.layer_norm, ops.rms_norm, takes=_is_along_rows, ends=True)
def _normalization(context: Context, x: Tensor, *_: None, epsilon: float, **__: Any) -> None:
    reductions.normalize(context.steps, context.result, x, epsilon, context.node.op is ops.layer_norm)


@maker(ops.rnn, ops.gru, ops.lstm, takes=lambda node: _on_floats(node) and recurrent.takes(node))
def _recurrent(context: Context, *inputs: Any, **_: Any) -> list[Tensor]:
    outputs = [Tensor.new(context.sizes.dims(value)) for value in context.node.outputs]
    recurrent.layer(context.steps, context.node, outputs, *inputs)
    return outputs
