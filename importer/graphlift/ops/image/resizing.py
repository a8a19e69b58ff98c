"""Resizing. Along each axis in turn, a result is a weighted sum of a few of the input's pixels: its taps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from graphlift.ir import Dim, DType, Type, Value, dtypes
from graphlift.ir.dtypes import FLOAT32, FLOAT64, INT64, REAL
from graphlift.ir.types import merge_shapes, normal_axis
from graphlift.ops.array.creation import arange
from graphlift.ops.array.indexing import gather
from graphlift.ops.array.shapes import as_shape, expand_dims, reshape, shape, vector
from graphlift.ops.control.guards import provided
from graphlift.ops.core.definition import check, composite, constant
from graphlift.ops.core.evaluation import evaluate
from graphlift.ops.image.filters import FILTERS, Filter, cubic, round_half_up
from graphlift.ops.math.elementwise import ceil, clip, equal, floor, maximum, minimum, rint, sign, where
from graphlift.ops.math.reductions import reduce_sum


class _Axis(NamedTuple):
    """One axis's geometry, in floats."""

    old: Value  # its length before
    new: Value  # its length after
    scale: Value
    start: Value  # the region, for tf_crop_and_resize
    end: Value
    shift: Value


def _spread(i: Value, a: _Axis) -> Value:
    return i * (a.old - 1) / maximum(a.new - 1, 1)


def _cropped(i: Value, a: _Axis) -> Value:
    spread = a.start * (a.old - 1) + i * (a.end - a.start) * (a.old - 1) / maximum(a.new - 1, 1)
    return where(a.new > 1, spread, (a.start + a.end) * 0.5 * (a.old - 1))


def _half_pixel(i: Value, a: _Axis) -> Value:
    return (i + 0.5) / a.scale - 0.5


def _corner_step(a: _Axis) -> Value:
    return where((a.old > 1) & (a.new > 1), (a.old - 1) / maximum(a.new - 1, 1), a.old / a.new)


# Where in the input the result's pixel `i` lies.
ONNX_COORDINATES: dict[str, Callable[[Value, _Axis], Value]] = {
    "asymmetric": lambda i, a: i / a.scale,
    "align_corners": _spread,
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": lambda i, a: a.old / 2 * (1 - a.new / (a.scale * a.old)) + _half_pixel(i, a),
    "pytorch_half_pixel": lambda i, a: where(a.new > 1, _half_pixel(i, a), 0),
    "tf_half_pixel_for_nn": lambda i, a: where(equal(a.scale, 1), i, (i + 0.5) / a.scale),
    "tf_crop_and_resize": _cropped,
}
# TensorFlow multiplies by a step where ONNX divides by a scale. They round differently, which can pick another pixel.
_COORDINATES = ONNX_COORDINATES | {
    "stepped_asymmetric": lambda i, a: i * (a.old / a.new),
    "stepped_align_corners": lambda i, a: i * _corner_step(a),
    "stepped_half_pixel": lambda i, a: (i + 0.5) * (a.old / a.new) - 0.5,
    "translated": lambda i, a: (i + 0.5) * (1 / a.scale) - (1 / a.scale) * a.shift - 0.5,
}
_ROUNDINGS: dict[str, Callable[[Value, _Axis], Value]] = {
    "floor": lambda at, a: floor(at),
    "ceil": lambda at, a: ceil(at),
    "round_prefer_ceil": lambda at, a: round_half_up(at),
    "round_prefer_floor": lambda at, a: -round_half_up(-at),
    "ceil_if_shrinking": lambda at, a: where(a.scale < 1, ceil(at), floor(at)),
}
_MODES = ("nearest", "area", "cubic", "tabulated_cubic", *FILTERS)


@composite(indices="sizes", steps="scales roi translation", along="axes", sizes="sizes")
def resize(
    x: Value,
    sizes: Value | None = None,
    scales: Value | None = None,
    roi: Value | None = None,
    translation: Value | None = None,
    *,
    axes: tuple[int, ...],
    mode: str = "linear",
    coordinates: str = "half_pixel",
    rounding: str = "round_prefer_floor",
    cubic_a: float = -0.75,
    exclude_outside: bool = False,
    antialias: bool = False,
    fill: float = 0.0,
) -> Value:
    """`x` resampled along `axes` to `sizes`, or by `scales`; either follows from the other if it is omitted.

    `mode` is nearest (by `rounding`), area or a filter. `coordinates` places the result's pixels in the input, within
    `roi` (starts, then ends) or moved by `translation`; those that fall outside get `fill`.
    """
    scales = None if scales is None else provided(scales, scales > 0, "scales must be positive")
    real = FLOAT32 if mode == "nearest" or x.dtype == FLOAT32 else FLOAT64
    y = x if mode == "nearest" else x.astype(real)
    for position, axis in enumerate(normal_axis(axis, x.rank) for axis in axes):
        a = _geometry(shape(x)[axis], position, len(axes), real, sizes, scales, roi, translation)
        if roi is None and translation is None and mode in ("nearest", "linear", "cubic") and _is_unchanged(a):
            continue
        index = arange(0, a.new.astype(INT64), 1).astype(real)
        at = _COORDINATES[coordinates](index, a)
        trailing = [1] * (x.rank - 1 - axis)
        if mode == "nearest":
            y = gather(y, _inside(_ROUNDINGS[rounding](at, a), a), axis=axis)
        else:
            if mode == "area":
                taps, weights = _area_taps(at, _COORDINATES[coordinates](index + 1, a))
            else:
                at = rint(at * 1024) / 1024 if mode == "tabulated_cubic" else at
                filter = FILTERS.get(mode) or cubic(cubic_a)
                filter = _tabulated(filter, real) if mode == "tabulated_cubic" and not antialias else filter
                taps, weights = _filter_taps(at, a, filter, antialias, exclude_outside)
            if coordinates.startswith("stepped_") and mode in ("linear", "area"):
                # TensorFlow reads no pixel beyond those that count, so a NaN there does no harm.
                last = ceil(at) if mode == "linear" else ceil(_COORDINATES[coordinates](index + 1, a)) - 1
                taps = minimum(taps, last)
            weights = reshape(weights, vector(shape(weights), trailing))
            y = reduce_sum(gather(y, _inside(taps, a), axis=axis) * weights, [axis])
        if roi is not None or translation is not None:
            margin = 0.5 if roi is None else 0
            outside = reshape((at < -margin) | (at > a.old - 1 + margin), vector(shape(at), trailing))
            y = where(outside, constant(fill, y.dtype), y)
    if y.dtype != x.dtype and dtypes.kind(x.dtype) != "f":
        # ONNX Runtime truncates, unless it antialiases. The small offset keeps a value just below an integer from
        # losing 1.
        y = clip(rint(y) if antialias else y + sign(y) * 1e-6, *dtypes.bounds(x.dtype))
    return y.astype(x.dtype)


@resize.rule
def _(
    x: Value, sizes: Value | None, scales: Value | None, roi: Value | None, shift: Value | None, **attrs: Any
) -> Type:
    axes, mode, coordinates = attrs["axes"], attrs["mode"], attrs["coordinates"]
    for name, known in {"mode": _MODES, "coordinates": _COORDINATES, "rounding": _ROUNDINGS}.items():
        check(attrs[name] in known, f"{name} must be one of {', '.join(known)}, not {attrs[name]!r}")
    check(mode == "nearest" or dtypes.kind(x.dtype) in REAL, f"{x.type} cannot be interpolated")
    check(sizes is not None or scales is not None, "needs sizes or scales")
    check(
        (roi is not None) == (coordinates == "tf_crop_and_resize"),
        "roi must be given exactly when coordinates is tf_crop_and_resize",
    )
    check(
        (shift is not None) == (coordinates == "translated"),
        "translation must be given exactly when coordinates is translated",
    )
    for role, value in {"sizes": sizes, "scales": scales, "roi": roi, "translation": shift}.items():
        if value is not None:
            merge_shapes(
                value.shape, (len(axes) * (2 if value is roi else 1),), f"the actual and expected shapes of {role}"
            )
    factors: Any = [None] * len(axes) if scales is None or scales.static is None else scales.static.astype(FLOAT32)
    check(all(factor is None or 0 < factor < np.inf for factor in factors), f"scales must be positive, not {factors}")
    if x.shape is None:
        return x.type
    dims = list(x.shape)
    axes = [normal_axis(axis, x.rank) for axis in axes]
    check(len(set(axes)) == len(axes), f"axes {axes} repeat")
    lengths = [_scaled(dims[axis], factor) for axis, factor in zip(axes, factors)] if sizes is None else as_shape(sizes)
    for axis, length in zip(axes, lengths or [None] * len(axes)):
        check(dims[axis] != 0 or not isinstance(length, int) or length == 0, f"axis {axis} of {x.type} is empty")
        dims[axis] = length
    return x.type.with_shape(dims)


@resize.separates
def _(
    position: int, at: int, x: Value, sizes: Any, scales: Any, *placing: Any, axes: tuple[int, ...], **how: Any
) -> Any:
    resized = [axis % x.rank for axis in axes]
    if position or at not in resized:
        return not position or None
    is_unscaled = scales is None or (scales.static is not None and scales.static[resized.index(at)] == 1)
    is_placed = placing == (None, None) and not how["coordinates"].startswith("tf_")
    return (is_unscaled and is_placed and how["mode"] in ("nearest", "linear", "cubic")) or None


def _scaled(dim: Dim, factor: np.float32 | None) -> Dim:
    if factor == 1:
        return dim
    return int(np.float32(dim) * factor) if isinstance(dim, int) and factor is not None else None


def _geometry(length: Value, position: int, count: int, real: DType, *inputs: Value | None) -> _Axis:
    sizes, scales, roi, translation = inputs

    def entry(values: Value | None, at: int = position) -> Value:
        return constant(0, real) if values is None else values[at].astype(real)

    old = length.astype(real)
    new = floor(old.astype(FLOAT32) * entry(scales).astype(FLOAT32)).astype(real) if sizes is None else entry(sizes)
    scale = maximum(new, 1) / maximum(old, 1) if scales is None else entry(scales)
    return _Axis(old, new, scale, entry(roi), entry(roi, count + position), entry(translation))


def _is_unchanged(a: _Axis) -> bool:
    return all(same.static is not None and same.static for same in (equal(a.scale, 1), equal(a.old, a.new)))


def _inside(taps: Value, a: _Axis) -> Value:
    return clip(taps, 0, a.old - 1).astype(INT64)


def _following(first: Value, count: Value) -> Value:
    """[count, pixels]: each pixel's `first` tap and those after it."""
    return first + expand_dims(arange(0, count.astype(INT64), 1).astype(first.dtype), [1])


def _area_taps(start: Value, end: Value) -> tuple[Value, Value]:
    taps = _following(floor(start), ceil(end[0]) + 1)
    return taps, maximum(minimum(taps + 1, end) - maximum(taps, start), 0) / end[0]


def _tabulated(filter: Filter, real: DType) -> Filter:
    """The same weights, for distances that are multiples of 1/1024, from a table."""
    table = filter.weight(constant(np.arange(filter.radius * 1024 + 1) / 1024, real))
    return Filter(filter.radius, lambda distance: gather(table, (distance * 1024).astype(INT64)))


def _filter_taps(at: Value, a: _Axis, filter: Filter, antialias: bool, exclude_outside: bool) -> tuple[Value, Value]:
    narrowing = 1 / maximum(1 / a.scale, 1) if antialias else constant(1, at.dtype)
    reach = filter.radius / narrowing
    taps = _following(floor(at) - ceil(reach) + 1, ceil(reach) * 2)
    weights = filter.weight(abs(taps - at) * narrowing)
    if exclude_outside:
        weights = where((taps < 0) | (taps >= a.old), 0, weights)
    if antialias or exclude_outside:
        total = reduce_sum(weights, [0])
        weights = weights / where(equal(total, 0), 1, total)
    return taps, weights


def picks_alike(x: Value, y: Value, axes: tuple[int, ...], scales: Value | None, **pairs: tuple[str, str]) -> bool:
    """Whether two ways of resizing `x` to `y`'s shape, `attribute=(one, other)`, provably pick the same pixels.

    Only the first way is given the `scales`.
    """
    for position, axis in enumerate(axes):
        old, new = x.dims[axis], y.dims[axis]
        if not (isinstance(old, int) and isinstance(new, int)) or (scales is not None and scales.static is None):
            return False
        picks = []
        for side, scale in enumerate([None if scales is None else scales.require()[[position]], None]):
            way = {name: pair[side] for name, pair in pairs.items()}
            node = resize(constant(np.arange(old)), [new], scale, axes=[0], mode="nearest", **way).node
            assert node
            picks.append(evaluate(node, [value if value is None else value.static for value in node.inputs])[0])
        if not np.array_equal(*picks):
            return False
    return True
