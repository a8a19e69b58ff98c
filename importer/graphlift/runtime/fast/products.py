"""Convolutions and matrix products.

BLAS repacks the weights on every call and needs the windows copied out, and its idle threads spin on the cores that the
other kernels need. Here the weights are packed once, and windows are read where they lie.
"""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from graphlift.ir import Array, Value
from graphlift.runtime.buffers import aligned
from graphlift.runtime.fast.threads import claim, kernel, readable, writable
from graphlift.runtime.fast.vectors import FLOATS, LANES, address_of, emit_multiply_add, emit_store, repeated

# A tile of the result is as large as the processor's registers hold. numba caches code by these same features.
_FEATURES = get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
_ROWS, _VECTORS = (7, 2) if "+avx512f" in _FEATURES else (6, 1)
_COLUMNS = _VECTORS * LANES
_TILES = 16  # that are computed from one panel of the weights while it is in the cache


def _panels(matrices: Array) -> Array:
    """[matrix, depth, columns] as [matrix, panel, depth, column]: what a tile reads, in the order that it does."""
    count, depth, columns = matrices.shape
    dims = count, math.ceil(columns / _COLUMNS), depth, _COLUMNS
    panels = aligned(4 * math.prod(dims)).view(np.float32).reshape(dims)
    panels[:, -1] = 0
    for panel, start in enumerate(range(0, columns, _COLUMNS)):
        panels[:, panel, :, : columns - start] = matrices[..., start : start + _COLUMNS]
    return panels


class _Packed:
    def __init__(self, weights: Array) -> None:
        self._weights = weights  # so that their address is not used again
        self.panels = _panels(weights.reshape(1, -1, weights.shape[-1]))


_packed = WeakValueDictionary[Any, _Packed]()  # shared by the plans that hold them


def multiplier(
    w: Value, batch: int, pixels: int, taps: Array, is_shared: bool = True
) -> Callable[[Array, Array, Array], Array]:
    """`function(x, w, out)`, where `taps` is as for `depthwise`.

    Shared weights are a constant [*taps, channels, columns]. Otherwise each image has a matrix, packed in each run.
    """
    packed, channels, columns = None, w.length(-2), w.length(-1)
    if is_shared:
        key = (weights := w.require()).ctypes.data, weights.shape, weights.strides
        packed = _packed[key] = _packed.get(key) or _Packed(weights)
    tiles = math.ceil(len(taps) / _ROWS)
    blocks = math.ceil(tiles / _TILES)
    table = np.full((tiles * _ROWS, taps.shape[1]), -1, np.int32)
    table[: len(taps)] = taps
    zeros = np.zeros(channels, np.float32)
    count = batch * blocks * math.ceil(columns / _COLUMNS)
    cost = tiles // blocks * _ROWS * taps.shape[1] * channels * _COLUMNS // 32 + 1

    def run(x: Array, w: Array, out: Array) -> Array:
        images, results = x.ravel().reshape(batch, pixels, channels), out.reshape(batch, -1, columns)
        panels = packed.panels if packed else _panels(w.reshape(batch, channels, columns))
        _multiply(count, cost, images, table, panels, zeros, blocks, results)
        return out

    return run


@kernel(readable(3), readable(2, types.int32), readable(4), readable(1), types.int64, writable(3))
def _multiply(ticket, x, taps, panels, zeros, blocks, out):
    tiles, (_, rows, columns) = len(taps) // _ROWS, out.shape
    start, stop = claim(ticket, 0)
    while start < stop:
        for item in range(start, stop):
            part, panel = divmod(item, panels.shape[1])
            image, block = divmod(part, blocks)
            source = address_of(x) + 4 * image * x.shape[1] * x.shape[2], x.shape[2], address_of(zeros)
            weights = address_of(panels) + image % len(panels) * panels.strides[0] + panel * panels.strides[1]
            column = panel * _COLUMNS
            for row in range(block * tiles // blocks * _ROWS, (block + 1) * tiles // blocks * _ROWS, _ROWS):
                table = address_of(taps) + 4 * row * taps.shape[1], taps.shape[1]
                target = address_of(out) + 4 * ((image * rows + row) * columns + column)
                _tile(source, table, weights, (target, columns, rows - row, columns - column))
        start, stop = claim(ticket, stop - start)


@intrinsic
def _tile(_, source, table, weights, target):
    """One tile. The Python loops here unroll, which keeps every sum in a register."""

    def generate(context, builder, signature, arguments):
        source, table, weights, target = arguments
        (image, channels, zeros), (table, taps) = (cgutils.unpack_tuple(builder, x) for x in (source, table))
        out, stride, rows, columns = cgutils.unpack_tuple(builder, target)
        integer = ir.IntType(64)

        def element(address, row, width, column):
            row, width, column = (integer(x) if isinstance(x, int) else x for x in (row, width, column))
            return builder.add(address, builder.mul(builder.add(builder.mul(row, width), column), integer(4)))

        def read(type, address, index=None):
            pointer = builder.inttoptr(address, type.as_pointer())
            return builder.load(pointer if index is None else builder.gep(pointer, [index]), align=1)

        sums = [[cgutils.alloca_once_value(builder, FLOATS(None)) for _ in range(_VECTORS)] for _ in range(_ROWS)]
        with cgutils.for_range(builder, taps) as tap:
            pixels = [
                builder.sext(read(ir.IntType(32), element(table, i, taps, tap.index)), integer) for i in range(_ROWS)
            ]
            starts = [
                builder.select(cgutils.is_neg_int(builder, p), zeros, element(image, p, channels, 0)) for p in pixels
            ]
            with cgutils.for_range(builder, channels) as channel:
                depth = builder.add(builder.mul(tap.index, channels), channel.index)
                factors = [read(FLOATS, element(weights, depth, _COLUMNS, j * LANES)) for j in range(_VECTORS)]
                for start, row in zip(starts, sums):
                    number = repeated(builder, read(ir.FloatType(), start, channel.index))
                    for factor, total in zip(factors, row):
                        builder.store(emit_multiply_add(builder, number, factor, builder.load(total)), total)
        for i, row in enumerate(sums):
            with builder.if_then(builder.icmp_signed("<", integer(i), rows), likely=True):
                for j, total in enumerate(row):
                    left = builder.sub(columns, integer(j * LANES))
                    emit_store(builder, element(out, i, stride, j * LANES), left, builder.load(total))

    return types.void(source, table, weights, target), generate
