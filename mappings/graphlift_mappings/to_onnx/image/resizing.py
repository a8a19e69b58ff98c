"""Resizing. What ONNX's Resize would not compute alike, or ONNX Runtime not run, is left to the op's gathers."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import FLOAT32
from graphlift.ir.types import normal_axis
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import ONNX_COORDINATES, move_axis, picks_alike, vector


@to_onnx.op(ops.resize, to="Resize")
def resize(
    x: Value, sizes: Value | None, scales: Value | None, roi: Value | None, _: Value | None, **attrs: Any
) -> Any:
    if attrs["mode"] == "tabulated_cubic":
        return _bicubic(x, sizes, attrs) if sizes is not None and scales is None else NotImplemented
    mode, rounding, antialias = attrs["mode"], attrs["rounding"], attrs["antialias"] and attrs["mode"] != "nearest"
    axes = tuple(normal_axis(axis, x.rank) for axis in attrs["axes"])
    coordinates = attrs["coordinates"].removeprefix("stepped_")
    since = max(19 if coordinates == "half_pixel_symmetric" else 0, 18 if antialias else 0)
    y = ops.resize(x, sizes, scales, roi, _, **attrs)
    if (
        coordinates not in ONNX_COORDINATES
        or coordinates == "tf_half_pixel_for_nn"  # dropped at opset 13
        or (sizes is not None and scales is not None)
        or (mode == "nearest" and rounding == "ceil_if_shrinking")
        or not (to_onnx.allows(since) and to_onnx.runs("Resize", x.dtype) and _runs(x, y, axes, mode))
    ):
        return NotImplemented
    if mode == "nearest" and coordinates != attrs["coordinates"]:
        ways = {"coordinates": (attrs["coordinates"], coordinates), "rounding": (rounding, rounding)}
        if not picks_alike(x, y, axes, scales, **ways):
            return NotImplemented

    def over_all_axes(values: Value, others: Any) -> Value:
        if axes == tuple(range(first := x.rank - len(axes), x.rank)):
            return ops.concat(others[:first], values) if first else values
        order = [x.rank + axes.index(axis) if axis in axes else axis for axis in range(x.rank)]
        return ops.gather(ops.concat(others, values), order)

    ones = np.ones(x.rank, FLOAT32)
    if roi is not None:
        starts, ends = ops.split(roi.astype(FLOAT32), [len(axes)] * 2)
        roi = ops.concat(over_all_axes(starts, 0 * ones), over_all_axes(ends, ones))
    return to_onnx.node(
        "Resize",
        x,
        roi,
        None if scales is None else over_all_axes(scales.astype(FLOAT32), ones),
        None if sizes is None else over_all_axes(vector(sizes), ops.shape(x)),
        mode=mode,
        coordinate_transformation_mode=coordinates,
        nearest_mode=rounding if mode == "nearest" else None,
        cubic_coeff_a=attrs["cubic_a"] if mode == "cubic" else None,
        exclude_outside=1 if attrs["exclude_outside"] and (mode == "cubic" or antialias) else None,
        extrapolation_value=None if roi is None else attrs["fill"],
        antialias=1 if antialias else None,
        since=since,
    )


def _bicubic(x: Value, sizes: Value, attrs: dict[str, Any]) -> Any:
    """TensorFlow rounds each place to 1/1024 of a pixel. Where that moves none of them, Resize computes the same.

    ONNX Runtime moves the transposes across it, and can then only enlarge.
    """
    if x.rank != 4 or attrs["axes"] != (1, 2) or not attrs["coordinates"].startswith("stepped_"):
        return NotImplemented
    for old, new in zip(x.dims[1:3], sizes.entries() or (None, None)):
        if not (isinstance(old, int) and isinstance(new, int) and new >= old > 1):
            return NotImplemented
        steps = {"stepped_align_corners": Fraction(old - 1, new - 1), "stepped_half_pixel": Fraction(old, 2 * new)}
        if 1024 % steps.get(attrs["coordinates"], Fraction(old, new)).denominator:
            return NotImplemented
    plain = attrs | {"mode": "cubic", "axes": (2, 3)}
    return move_axis(ops.resize(move_axis(x, 3, 1), sizes, **plain), 1, 3)


def _runs(x: Value, y: Value, axes: tuple[int, ...], mode: str) -> bool:
    """ONNX Runtime interpolates only along the spatial axes of a few layouts."""
    if len(axes) == x.rank:  # as ONNX models name them, whether they change or not
        axes = tuple(axis for axis in axes if isinstance(y.dims[axis], int) and y.dims[axis] != x.dims[axis])
    layouts = {
        "linear": {2: [{0, 1}], 3: [{0, 1, 2}], 4: [{2, 3}, {1, 2}], 5: [{2, 3, 4}]},
        "cubic": {2: [{0, 1}], 4: [{2, 3}]} if dtypes.kind(x.dtype) == "f" else {},
    }
    return mode == "nearest" or any(spatial.issuperset(axes) for spatial in layouts.get(mode, {}).get(x.rank, ()))
