"""Which nodes the compiled kernels take, and the calls to them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Array, Graph, Node, Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.ops.array.shapes import static_axes
from graphlift.ops.core.definition import Op
from graphlift.ops.nn.convolution import window_of
from graphlift.ops.nn.normalization import scaled_and_shifted
from graphlift.ops.nn.windows import Window
from graphlift.passes import fold, inline, rewrite
from graphlift.runtime.fast import kernels, products
from graphlift.runtime.fast.chains import chained
from graphlift.runtime.fast.vectors import LANES
from graphlift.runtime.preparing import may_copy_weights
from graphlift.runtime.tasks import Task, is_settled

_SMALLEST = 2048  # elements in a result. Below that, calling NumPy is quicker
_FEWEST_LANES = 8  # channels, or elements in a row
_LONGEST_ROW = 1 << 18  # sums along a longer one would drift
_DEEPEST = 1 << 14  # terms that are added one by one, likewise
_LARGEST_TABLE = 1 << 24  # taps of all windows

_CHAINS = (ops.relu6, ops.clip, ops.hard_sigmoid, ops.hard_swish, ops.gelu, ops.softsign, ops.bias_add, ops.batch_norm)


def _is_wanted(node: Node) -> bool:
    data = [x for position, x in enumerate(node.operands) if node.op.is_data(position)]
    if len(node.outputs) != 1 or not is_settled(node) or any(x.dtype != FLOAT32 for x in (*data, *node.outputs)):
        return False
    size = node.outputs[0].type.size or 0
    return size >= _SMALLEST or (size > 0 and any((x.type.size or 0) > 32 * _SMALLEST for x in data))


def lowered(graph: Graph) -> Graph:
    """`graph` with as much as can be spelled in the ops that chains are made of."""

    def visit(node: Node, inputs: list[Any]) -> Value | None:
        spell = _SPELLINGS.get(node.op)
        return spell(*inputs, **node.attrs) if spell and _is_wanted(node) else None

    return fold(rewrite(inline(graph, lambda node: node.op in _CHAINS and _is_wanted(node)), visit))


def _power(x: Value, exponent: Value) -> Value | None:
    count = exponent.static.item() if exponent.static is not None and not exponent.rank else None
    return x * x if count == 2 else x * x * x if count == 3 else None


_SPELLINGS: dict[Op[Any], Callable[..., Value | None]] = {
    ops.relu: lambda x: ops.maximum(x, 0),
    ops.leaky_relu: lambda x, alpha: ops.maximum(x, x * alpha) if 0 < alpha <= 1 else None,
    ops.negative: lambda x: x * -1,
    ops.rsqrt: lambda x: 1 / ops.sqrt(x),
    ops.power: _power,
    ops.conv: lambda x, w, bias, **attrs: (
        scaled_and_shifted(ops.conv(x, w, **attrs), None, bias) if attrs["channels_last"] else None
    ),
    ops.layer_norm: lambda x, scale, bias, **attrs: scaled_and_shifted(ops.layer_norm(x, **attrs), scale, bias),
    ops.rms_norm: lambda x, scale, **attrs: scaled_and_shifted(ops.rms_norm(x, **attrs), scale),
}


def tuned(graph: Graph, tasks: list[Task]) -> list[Task]:
    """The tasks of a `lowered` graph, on compiled kernels wherever there is one."""
    makers = _MAKERS if may_copy_weights(graph) else _MAKERS | {ops.conv: _depthwise, ops.matmul: lambda *_: None}

    def compiled(node: Node) -> Task | None:
        maker = makers.get(node.op)
        function = maker(node, *node.operands) if maker and _is_wanted(node) else None
        return Task(node, function, node.operands, node.outputs, "fills") if function else None

    return chained(graph, [compiled(task.node) or task for task in tasks], _is_wanted)


def _taps(x: Value, y: Value, window: Window) -> Array | None:
    """[window, tap]: the pixel of `x` that each tap reads, or -1. The kernels need know no more of the geometry."""
    space, taps = window.lengths(x), math.prod(window.size)
    entries = max(math.prod(window.lengths(y)) * taps, math.prod(space))
    if not (window.channels_last and x.type.size and taps) or entries > _LARGEST_TABLE:
        return None
    pixels = np.arange(math.prod(space), dtype=np.int32).reshape(1, *space, 1)
    return np.ascontiguousarray(window.view(pixels, -1).reshape(-1, taps))


def _contiguous(x: Array, *dims: int) -> Array:
    """The kernels check no bounds, so every size is spelled out here."""
    return x.ravel().reshape(dims)


def _windowed(kernel: Callable[..., None], node: Node, window: Window) -> Callable[..., Array] | None:
    x = node.operands[0]
    if x.length(-1) < _FEWEST_LANES or (taps := _taps(x, node.outputs[0], window)) is None:
        return None
    batch, pixels, channels = x.length(0), math.prod(window.lengths(x)), x.length(-1)

    def run(x: Array, *others: Array) -> Array:
        *filters, out = others
        images, results = _contiguous(x, batch, pixels, channels), out.reshape(batch, -1, channels)
        weights = [_contiguous(w, taps.shape[1], channels) for w in filters]
        kernel(batch * len(taps), channels * taps.shape[1] // 4 + 1, images, taps, *weights, results)
        return out

    return run


def _depthwise(node: Node, x: Value, w: Value, bias: Value | None = None) -> Callable[..., Array] | None:
    is_depthwise = node.attrs["groups"] == x.length(-1) == node.outputs[0].length(-1) and bias is None
    return _windowed(kernels.depthwise, node, window_of(w, **node.attrs)) if is_depthwise else None


def _conv(node: Node, x: Value, w: Value, bias: Value | None = None) -> Callable[..., Array] | None:
    if node.attrs["groups"] > 1 or bias is not None:
        return _depthwise(node, x, w, bias)
    window = window_of(w, **node.attrs)
    taps = _taps(x, node.outputs[0], window) if _can_pack(w) else None
    return None if taps is None else products.multiplier(w, x.length(0), math.prod(window.lengths(x)), taps)


def _matmul(node: Node, x: Value, w: Value) -> Callable[..., Array] | None:
    if x.rank > 2 and x.dims[:-2] == w.dims[:-2]:  # as in attention. BLAS would wake its threads for these
        batch, rows = math.prod(map(x.length, range(x.rank - 2))), x.length(-2)
        fits = min(rows, w.length(-1)) >= _FEWEST_LANES and 0 < w.length(-2) <= _DEEPEST
        return products.multiplier(w, batch, rows, np.arange(rows, dtype=np.int32)[:, None], False) if fits else None
    if w.rank != 2 or not _can_pack(w) or (rows := (x.type.size or 0) // w.length(0)) > _LARGEST_TABLE:
        return None
    return products.multiplier(w, 1, rows, np.arange(rows, dtype=np.int32)[:, None])


def _can_pack(w: Value) -> bool:
    return w.is_constant and w.length(-1) >= _FEWEST_LANES and 0 < math.prod(w.require().shape[:-1]) <= _DEEPEST


def _by_row(kernel: Callable[..., None], x: Value, first_axis: int, *settings: Any) -> Callable[..., Array] | None:
    width = math.prod(map(x.length, range(first_axis % x.rank, x.rank)))
    rows = (x.type.size or 0) // width

    def run(x: Array, out: Array) -> Array:
        kernel(rows, 2 * width, _contiguous(x, rows, width), *settings, out.reshape(-1, width))
        return out

    return run if _FEWEST_LANES <= width <= _LONGEST_ROW else None


def _mean(node: Node, x: Value, axes: Value | None = None) -> Callable[..., Array] | None:
    if axes is None or x.rank < 3 or sorted(static_axes(axes, x.rank) or []) != list(range(1, x.rank - 1)):
        return None
    batch, pixels, channels = x.length(0), math.prod(map(x.length, range(1, x.rank - 1))), x.length(-1)

    def run(x: Array, _: Array, out: Array) -> Array:
        images = _contiguous(x, batch, pixels, channels)
        kernels.mean(batch * math.ceil(channels / LANES), pixels * LANES, images, out.reshape(batch, channels))
        return out

    return run if channels >= _FEWEST_LANES and 0 < pixels <= _DEEPEST else None


def _softmax(node: Node, x: Value) -> Callable[..., Array] | None:
    return _by_row(kernels.softmax, x, -1) if node.attrs["axis"] in (-1, x.rank - 1) else None


def _normalization(node: Node, x: Value, *parameters: Value) -> Callable[..., Array] | None:
    settings = node.op is ops.layer_norm, np.float32(node.attrs["epsilon"])
    return None if parameters else _by_row(kernels.normalize, x, node.attrs["axis"], *settings)


_MAKERS: dict[Op[Any], Callable[..., Callable[..., Array] | None]] = {
    ops.conv: _conv,
    ops.matmul: _matmul,
    ops.max_pool: lambda node, x: _windowed(kernels.max_pool, node, Window(**node.attrs)),
    ops.reduce_mean: _mean,
    ops.softmax: _softmax,
    ops.layer_norm: _normalization,
    ops.rms_norm: _normalization,
}
