"""Convolutions and matrix products with constant weights.

BLAS repacks the weights on every call and needs the windows copied out, and its idle threads spin on the cores that the
other kernels need. Here the weights are packed once, and windows are read where they lie.
"""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from __future__ import annotations

import itertools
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

from graphlift.ir import Array
from graphlift.runtime.buffers import aligned
from graphlift.runtime.fast.threads import claim, kernel, readable, writable
from graphlift.runtime.fast.vectors import FLOATS, LANES, address_of, emit_multiply_add, emit_store, repeated

# A tile of the result is as large as the processor's registers hold. numba caches code by these same features.
_FEATURES = get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
_ROWS, _VECTORS = (7, 2) if "+avx512f" in _FEATURES else (6, 1)
_COLUMNS = _VECTORS * LANES
_TILES = 16  # that are computed from one panel of the weights while it is in the cache


class _Packed:
    """Weights as [panel, depth, column]: what a tile reads, in the order that it does."""

    def __init__(self, weights: Array) -> None:
        self._weights = weights  # so that their address is not used again
        matrix = weights.reshape(-1, weights.shape[-1])
        count = math.ceil(matrix.shape[1] / _COLUMNS)
        self.panels = aligned(4 * count * len(matrix) * _COLUMNS).view(np.float32).reshape(count, len(matrix), _COLUMNS)
        self.panels[-1] = 0
        for panel, start in zip(self.panels, itertools.count(0, _COLUMNS)):
            part = matrix[:, start : start + _COLUMNS]
            panel[:, : part.shape[1]] = part


_packed = WeakValueDictionary[Any, _Packed]()  # shared by the plans that hold them


def multiplier(weights: Array, batch: int, pixels: int, taps: Array) -> Callable[[Array, Array, Array], Array]:
    """`function(x, weights, out)` for weights [*taps, channels, columns], where `taps` is as for `depthwise`."""
    key = weights.ctypes.data, weights.shape, weights.strides
    packed = _packed[key] = _packed.get(key) or _Packed(weights)
    channels, columns = weights.shape[-2:]
    tiles = math.ceil(len(taps) / _ROWS)
    blocks = math.ceil(tiles / _TILES)
    table = np.full((tiles * _ROWS, taps.shape[1]), -1, np.int32)
    table[: len(taps)] = taps
    zeros = np.zeros(channels, np.float32)
    count, cost = batch * blocks * len(packed.panels), tiles // blocks * _ROWS * packed.panels[0].size // 32 + 1

    def run(x: Array, _: Array, out: Array) -> Array:
        images, results = x.ravel().reshape(batch, pixels, channels), out.reshape(batch, -1, columns)
        _multiply(count, cost, images, table, packed.panels, zeros, blocks, results)
        return out

    return run


@kernel(readable(3), readable(2, types.int32), readable(3), readable(1), types.int64, writable(3))
def _multiply(ticket, x, taps, panels, zeros, blocks, out):
    tiles, (_, rows, columns) = len(taps) // _ROWS, out.shape
    start, stop = claim(ticket, 0)
    while start < stop:
        for item in range(start, stop):
            part, panel = divmod(item, len(panels))
            image, block = divmod(part, blocks)
            source = address_of(x) + 4 * image * x.shape[1] * x.shape[2], x.shape[2], address_of(zeros)
            weights, column = address_of(panels) + 4 * panel * panels.shape[1] * _COLUMNS, panel * _COLUMNS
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
