"""Deformable convolution: each tap reads the data at an offset of its own."""

from __future__ import annotations

import itertools
import math

from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT, INT64
from graphlift.ir.types import merge_shapes
from graphlift.ops.array.indexing import gather
from graphlift.ops.array.shapes import expand_dims, reshape, transpose, vector
from graphlift.ops.core.definition import check, composite, constant
from graphlift.ops.math.elementwise import floor, where
from graphlift.ops.nn.convolution import conv, window_of
from graphlift.ops.nn.windows import Ints, Length, Pairs, length_of


def _interpolated(planes: Value, positions: list[Value], lengths: list[Length]) -> Value:
    """[batch, groups, channels, space] read at `positions`, each [batch, groups, ...]. Outside the data is 0."""
    sides = []
    for position in positions:
        below = floor(position)
        sides.append([(below.astype(INT64), 1 - (position - below)), (below.astype(INT64) + 1, position - below)])
    terms = []
    for corner in itertools.product(*sides):
        flat, is_inside, share = constant(0), constant(True), constant(1, planes.dtype)
        for (index, weight), length in zip(corner, lengths):
            flat, is_inside, share = flat * length + index, is_inside & (index >= 0) & (index < length), share * weight
        found = gather(planes, where(is_inside, flat, 0), axis=3, batch_dims=2)
        terms.append(where(expand_dims(is_inside, [2]), found * expand_dims(share, [2]), 0))
    return sum(terms[1:], terms[0])


@composite(same="x w offsets bias mask", kinds=FLOAT)
def deform_conv(
    x: Value,
    w: Value,
    offsets: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    *,
    strides: Ints = (),
    dilations: Ints = (),
    padding: Pairs = (),
    groups: int = 1,
    offset_groups: int = 1,
) -> Value:
    """A channels-first `conv` whose taps move by `offsets`, [batch, offset_groups * taps * axes, *windows]."""
    window = window_of(w, strides=strides, dilations=dilations, padding=padding, channels_last=False).checked()
    rank, taps, lengths = window.rank, math.prod(window.size), window.lengths(x)
    batch, channels = length_of(x, 0), w.length(1) * groups
    check(
        offset_groups > 0 and not channels % offset_groups,
        f"{channels} channels cannot be split into {offset_groups} groups",
    )
    expected = (window.dims(x)[0], offset_groups * taps * rank, *window.counts(window.dims(x)[1]))
    merge_shapes(offsets.shape, expected, "the actual and expected shapes of the offsets")
    counts = [window.count(axis, length) for axis, length in enumerate(lengths)]

    moves = reshape(offsets, vector(batch, offset_groups, *window.size, rank, *counts))
    positions = []
    for axis, length in enumerate(lengths):
        regular = transpose(window.taps(axis, length) - window.pads(axis, length)[0], perm=(1, 0))
        regular = expand_dims(regular, [other for other in range(2 * rank) if other % rank != axis])
        positions.append(gather(moves, axis, axis=rank + 2) + regular.astype(x.dtype))
    planes = reshape(x, vector(batch, offset_groups, channels // offset_groups, math.prod(lengths)))
    samples = _interpolated(planes, positions, lengths)
    if mask is not None:
        samples = samples * reshape(mask, vector(batch, offset_groups, 1, *window.size, *counts))
    columns = reshape(samples, vector(batch, channels * taps, *counts))
    return conv(columns, reshape(w, vector(length_of(w, 0), w.length(1) * taps, *[1] * rank)), bias, groups=groups)
