"""Putting patches, laid out as the columns of a matrix, back into an image."""

from __future__ import annotations

import math
from typing import Any

from graphlift.ir import Type, Value
from graphlift.ir.dtypes import NUMBER
from graphlift.ir.types import merge_shapes
from graphlift.ops.array.shapes import as_shape, move_axis, reshape, transpose, vector
from graphlift.ops.core.definition import check, composite
from graphlift.ops.nn.windows import Ints, Pairs, Window, length_of, sum_patches


@composite(same="x", kinds=NUMBER, indices="lengths size")
def sum_columns(
    x: Value, lengths: Value, size: Value, *, strides: Ints = (), dilations: Ints = (), padding: Pairs = ()
) -> Value:
    """`sum_patches` from [batch, channels * taps, windows] to [batch, channels, *lengths]: PyTorch's fold."""
    window = Window(size.require("the window's size").tolist(), strides, dilations, padding).checked()
    rank, channels = window.rank, length_of(x, 1) // math.prod(window.size)
    counts = [window.count(axis, lengths[axis]) for axis in range(rank)]
    blocks = reshape(x, vector(length_of(x, 0), channels, *window.size, *counts))
    patches = transpose(blocks, perm=(0, *range(rank + 2, 2 * rank + 2), *range(2, rank + 2), 1))
    return move_axis(sum_patches(patches, lengths, size=window.size, **window.motion), -1, 1)


@sum_columns.rule
def _(x: Value, lengths: Value, size: Value, **motion: Any) -> Type:
    batch, rows, _ = merge_shapes(x.shape, (None,) * 3, "the actual and expected shapes of the columns") or ()
    merge_shapes(lengths.shape, size.shape, "the shapes of the image's and the window's size")
    channels = None
    if size.static is not None:
        taps = math.prod(Window(size.static.tolist(), **motion).checked().size)
        check(not isinstance(rows, int) or not rows % taps, f"{rows} rows are not whole windows of {taps} taps")
        channels = rows // taps if isinstance(rows, int) else None
    if (space := as_shape(lengths)) is None and size.type.size is not None:
        space = (None,) * size.type.size
    return x.type.with_shape(None if space is None else (batch, channels, *space))
