"""Reductions over sliding windows: pools, running totals, and whatever else a region makes of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphlift import ops
from graphlift.errors import NotStaticError, UnsupportedError
from graphlift.formats.stablehlo.tables import CUSTOM_CALL
from graphlift.ir import Value, dtypes
from graphlift.mapping import stablehlo
from graphlift.ops.helpers import Ints, Op, Pairs, Window, check, flat, length_of, to_maxima
from graphlift.ops.nn.windows import Length
from graphlift_mappings.from_stablehlo.array.slicing import is_whole, known, lengths, padded, spaced
from graphlift_mappings.from_stablehlo.math.reductions import halves, is_neutral
from graphlift_mappings.from_stablehlo.regions import Function, Region


class _Motion(NamedTuple):
    """The window along one axis."""

    size: Length
    stride: Length = 1
    dilation: Length = 1
    before: Length = 0
    after: Length = 0


_STILL = _Motion(1)
_Wrap = Callable[[Value], Value]


def _motions(x: Value, sizes: Sequence[Length], *columns: Sequence[Length], padding: Any) -> list[_Motion]:
    check(
        {len(sizes), len(padding), *map(len, columns)} == {x.rank},
        f"a window in {x.type} needs {x.rank} of each number",
    )
    motions = [_Motion(*numbers, *pair) for *numbers, pair in zip(sizes, *columns, padding)]
    is_sound = all(isinstance(number, Value) or number > 0 for motion in motions for number in motion[:3])
    check(is_sound, "a window's sizes, strides and dilations must be positive")
    return motions


def _moving(motions: Sequence[_Motion]) -> list[int]:
    return [axis for axis, motion in enumerate(motions) if tuple(map(known, motion)) != _STILL]


@stablehlo.op("reduce_window")
def reduce_window(
    *inputs: Value,
    window_dimensions: Sequence[Length],
    window_strides: Sequence[Length],
    base_dilations: Sequence[Length],
    window_dilations: Sequence[Length],
    padding: Sequence[Sequence[Length]],
    regions: Sequence[Function],
) -> Sequence[Value]:
    (tensors, initials), combine = halves(inputs), Region(regions[0], inputs)
    tensors = [spaced(x, initial, [step - 1 for step in base_dilations]) for x, initial in zip(tensors, initials)]
    combine.check_associative()
    x, op = tensors[0], combine.op
    motions = _motions(x, window_dimensions, window_strides, window_dilations, padding=padding)
    if is_neutral(initials[0], op):
        for special in (_running_total, _pool):
            if (y := special(x, op, motions)) is not None:
                return [y]
    widths = [motion[3:] for motion in motions]
    tensors = [padded(x, initial, widths) for x, initial in zip(tensors, initials)]
    for axis in _moving(motions):
        tensors = _slide(combine, tensors, axis, motions[axis])
    return tensors if is_neutral(initials[0], op) else combine(*initials, *tensors)


@stablehlo.op("stablehlo.dynamic_reduce_window", domain=CUSTOM_CALL)
def dynamic_reduce_window(*inputs: Value, called_computations: Sequence[Function]) -> Sequence[Value]:
    *reduced, sizes, strides, base_dilations, dilations, padding = inputs
    widths = lengths(flat(padding))
    return reduce_window(
        *reduced,
        window_dimensions=lengths(sizes),
        window_strides=lengths(strides),
        base_dilations=lengths(base_dilations),
        window_dilations=lengths(dilations),
        padding=list(zip(widths[::2], widths[1::2])),
        regions=called_computations,
    )


def _running_total(x: Value, op: Op[Value] | None, motions: Sequence[_Motion]) -> Value | None:
    """JAX spells `cumsum` as a window that is as long as the axis, with one element less of padding."""
    if len(axes := _moving(motions)) != 1 or op not in (ops.add, ops.multiply):
        return None
    size, stride, dilation, before, after = motions[axis := axes[0]]
    is_reverse = known(before) == 0
    near, far = (before, after) if is_reverse else (after, before)
    if (known(stride), known(dilation), known(near)) != (1, 1, 0):
        return None
    if isinstance(size, int) and (known(far) != size - 1 or not is_whole(x, axis, size)):
        return None
    if op is ops.multiply:
        return ops.cumprod(x, axis, reverse=is_reverse) if isinstance(size, int) else None
    if isinstance(size, int):
        return ops.cumsum(x, axis, reverse=is_reverse)
    # The sizes are open. This holds for any of them, and for a `cumsum` it subtracts nothing but zeros.
    widths = (0, far + 1) if is_reverse else (far + 1, 0)
    x = padded(x, None, [widths if other == axis else (0, 0) for other in range(x.rank)])
    totals, count = ops.cumsum(x, axis, reverse=is_reverse), length_of(x, axis) - size
    early, late = _along(totals, axis, slice(count)), _along(totals, axis, slice(size, None))
    return early - late if is_reverse else late - early


def _along(x: Value, axis: int, cut: slice) -> Value:
    return x[(slice(None),) * axis + (cut,)]


def _as_images(motions: Sequence[_Motion]) -> tuple[dict[str, Any], _Wrap, _Wrap] | None:
    """A pool's attributes, and functions that add and remove the axes of batch and channels that the data lacks."""
    moving, rank = _moving(motions), len(motions)
    if not moving or any(isinstance(number, Value) or number < 0 for motion in motions for number in motion):
        return None
    is_first = moving[0] >= 2 and moving[-1] == rank - 1
    added = [] if is_first else [axis for axis, edge in ((0, 0), (-1, rank - 1)) if edge in moving]
    spatial = motions[2:] if is_first else motions[0 not in added : rank - (-1 not in added)]
    size, strides, dilations, before, after = zip(*spatial)
    geometry = {"size": size, "strides": strides, "dilations": dilations, "padding": tuple(zip(before, after))}
    if not added:
        return {**geometry, "channels_last": not is_first}, lambda x: x, lambda x: x
    return {**geometry, "channels_last": True}, lambda x: ops.expand_dims(x, added), lambda x: ops.squeeze(x, added)


def _pool(x: Value, op: Op[Value] | None, motions: Sequence[_Motion]) -> Value | None:
    found = _as_images(motions)
    if not found or len(found[0]["size"]) > 3 or dtypes.kind(x.dtype) != "f" or not _fits(x, motions):
        return None
    geometry, wrap, unwrap = found
    if op is ops.minimum:
        return unwrap(-ops.max_pool(-wrap(x), **geometry))
    pool = {ops.add: ops.sum_pool, ops.maximum: ops.max_pool}.get(op) if op else None
    return unwrap(pool(wrap(x), **geometry)) if pool else None


def _fits(x: Value, motions: Sequence[_Motion]) -> bool:
    """Whether there is room for a window, and no more padding than a pool usually has."""
    return all(
        not isinstance(length, int) or ((size - 1) * dilation < length + before + after and max(before, after) < 64)
        for length, (size, _, dilation, before, after) in zip(x.dims, motions)
    )


def _slide(combine: Region, tensors: list[Value], axis: int, motion: _Motion) -> list[Value]:
    """Windows of 2, 4, 8, … taps are made of two halves each, and any other size is a sum of those."""
    size, stride, dilation, _, _ = motion
    if isinstance(size, Value):
        raise NotStaticError("the size of a window must be known")

    def joined(left: list[Value], left_taps: int, right: list[Value], right_taps: int) -> list[Value]:
        early = [_along(x, axis, slice(-right_taps * dilation)) for x in left]
        return combine(*early, *(_along(x, axis, slice(left_taps * dilation, None)) for x in right))

    whole, taps = tensors, 1
    for bit in bin(size)[3:]:
        whole, taps = joined(whole, taps, whole, taps), 2 * taps
        if bit == "1":
            whole, taps = joined(whole, taps, tensors, 1), taps + 1
    return [_along(x, axis, slice(None, None, stride)) for x in whole]


@stablehlo.op("select_and_scatter")
def select_and_scatter(
    x: Value,
    source: Value,
    initial: Value,
    *,
    window_dimensions: Ints,
    window_strides: Ints,
    padding: Pairs,
    regions: Sequence[Function],
) -> Value:
    """The gradient of a pool that takes the greatest or the least."""
    select, scatter = Region(regions[0], [x, x]), Region(regions[1], [source, source])
    a, b = samples = select.samples()
    answers = select.answers(samples) or []
    with np.errstate(invalid="ignore"):
        signs = [sign for sign, expected in ((1, a >= b), (-1, a <= b)) if np.array_equal(answers, [expected])]
    if not signs or scatter.op is not ops.add:
        raise UnsupportedError("expected it to select by >= or <= and to scatter by adding, as JAX's gradients do")
    motions = _motions(x, window_dimensions, window_strides, [1] * x.rank, padding=padding)
    if not (found := _as_images(motions)):
        check(not _moving(motions), f"the padding must not be negative, but is {padding}")
        return source + initial
    geometry, wrap, unwrap = found
    y = unwrap(to_maxima(wrap(source), wrap(x if signs == [1] else -x), Window(**geometry)))
    return y if is_neutral(initial, ops.add) else y + initial
