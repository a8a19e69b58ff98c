"""Moving blocks of an image's pixels into its channels or its batch, and back."""

from __future__ import annotations

import math

import numpy as np

from graphlift.ir import Value
from graphlift.ir.types import merge_shapes
from graphlift.ops.array.shapes import reshape, shape, stack, transpose, vector
from graphlift.ops.array.slicing import pad
from graphlift.ops.control.guards import provided
from graphlift.ops.core.definition import check, composite
from graphlift.ops.math.reductions import reduce_prod

# Axes are spelled by letters: n, c, h and w as usual, and y and x for the position within a block.


def _moved(x: Value, lengths: dict[str, Value | int], source: str, target: str) -> Value:
    """Rearrange `x` from the axes `source` to the axes `target`. Each group of letters is one axis."""
    old, new = source.replace(" ", ""), target.replace(" ", "")
    moved = transpose(reshape(x, vector(*(lengths[axis] for axis in old))), perm=[old.index(axis) for axis in new])
    sizes = (math.prod((lengths[axis] for axis in group[1:]), start=lengths[group[0]]) for group in target.split())
    return reshape(moved, vector(*sizes))


def _layouts(channels_last: bool, channel_major: bool) -> tuple[str, str]:
    depth = "cyx" if channel_major else "yxc"
    return ("n hy wx c", f"n h w {depth}") if channels_last else ("n c hy wx", f"n {depth} h w")


def _lengths(x: Value, block: int, channels_last: bool) -> list[Value]:
    check(block > 0, f"the block size must be positive, not {block}")
    merge_shapes(x.shape, (None,) * 4, "the actual and expected shapes of the image")
    return [shape(x)[axis] for axis in ((0, 3, 1, 2) if channels_last else (0, 1, 2, 3))]


@composite(same="x", moves=True, by_channel=True)
def space_to_depth(x: Value, *, block: int, channels_last: bool = False, channel_major: bool = False) -> Value:
    """Each square of `block` by `block` pixels as one pixel. With `channel_major`, a channel's values stay together."""
    n, c, h, w = _lengths(x, block, channels_last)
    space, depth = _layouts(channels_last, channel_major)
    return _moved(x, {"n": n, "c": c, "h": h // block, "w": w // block, "y": block, "x": block}, space, depth)


@composite(same="x", moves=True, by_channel=True)
def depth_to_space(x: Value, *, block: int, channels_last: bool = False, channel_major: bool = False) -> Value:
    """The inverse of `space_to_depth`."""
    n, c, h, w = _lengths(x, block, channels_last)
    space, depth = _layouts(channels_last, channel_major)
    return _moved(x, {"n": n, "c": c // block**2, "h": h, "w": w, "y": block, "x": block}, depth, space)


def _block_sizes(x: Value, block: Value, widths: Value) -> tuple[Value, Value]:
    """`block` as int64, and `widths` extended from the block's axes to all axes of `x`."""
    count = block.length(0)
    check(block.rank == 1 and 0 < count < x.rank, f"a block of {block.type} does not fit {x.type}")
    merge_shapes(widths.shape, (count, 2), "the actual and expected shapes of the margins")
    widths = provided(widths, widths >= 0, "the margins must not be negative")
    widths = reshape(vector([0, 0], widths, [0, 0] * (x.rank - 1 - count)), [x.rank, 2])
    return provided(vector(block), block > 0, "the block sizes must be positive"), widths


@composite(same="x", indices="block widths", moves=True)
def space_to_batch(x: Value, block: Value, widths: Value) -> Value:
    """`x`, padded by `widths` along the axes after the first, with one image for each position in a `block`."""
    block, widths = _block_sizes(x, block, widths)
    x, count = pad(x, widths), block.length(0)
    batch, spatial, rest = shape(x)[0], shape(x)[1 : 1 + count] // block, shape(x)[1 + count :]
    tiles = reshape(x, vector(batch, stack(spatial, block, axis=1), rest))
    return reshape(transpose(tiles, perm=_blocks_first(x, count)), vector(batch * reduce_prod(block), spatial, rest))


@composite(same="x", indices="block crops", moves=True)
def batch_to_space(x: Value, block: Value, crops: Value) -> Value:
    """The inverse of `space_to_batch`."""
    block, crops = _block_sizes(x, block, crops)
    count = block.length(0)
    batch, spatial, rest = shape(x)[0] // reduce_prod(block), shape(x)[1 : 1 + count], shape(x)[1 + count :]
    tiles = transpose(
        reshape(x, vector(block, batch, spatial, rest)), perm=np.argsort(_blocks_first(x, count)).tolist()
    )
    return pad(reshape(tiles, vector(batch, spatial * block, rest)), -crops)


def _blocks_first(x: Value, count: int) -> list[int]:
    last = 2 * count + 1
    return [*range(2, last, 2), 0, *range(1, last, 2), *range(last, x.rank + count)]
