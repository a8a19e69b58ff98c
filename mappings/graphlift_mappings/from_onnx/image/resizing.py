"""Resizing, cropping and scaling images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT32, INT64
from graphlift.ir.types import normal_axis
from graphlift.mapping import onnx
from graphlift.ops.helpers import ONNX_COORDINATES, check, round_half_up, spread, vector, with_rank

_POLICIES = {"not_larger": ops.reduce_min, "not_smaller": ops.reduce_max}


@onnx.op("Resize", since=11, to=ops.resize)
def resize(
    x: Value,
    roi: Value | None = None,
    scales: Value | None = None,
    sizes: Value | None = None,
    *,
    mode: str,
    coordinate_transformation_mode: str,
    nearest_mode: str,
    cubic_coeff_a: float,
    exclude_outside: int,
    extrapolation_value: float,
    antialias: int = 0,
    axes: Sequence[int] = (),
    keep_aspect_ratio_policy: str = "stretch",
) -> Value:
    coordinates, policy = coordinate_transformation_mode, keep_aspect_ratio_policy
    check(mode in ("nearest", "linear", "cubic"), f"mode must be nearest, linear or cubic, not {mode!r}")
    check(coordinates in ONNX_COORDINATES, f"unknown coordinate_transformation_mode {coordinates!r}")
    check(
        policy == "stretch" or policy in _POLICIES,
        f"keep_aspect_ratio_policy must be stretch, not_larger or not_smaller, not {policy!r}",
    )
    # Before opset 13, an input was omitted by leaving it empty.
    scales, sizes = (None if v is None or v.type.size == 0 else v for v in (scales, sizes))
    if scales is not None and sizes is not None:
        check(scales.length(0) * sizes.length(0) == 0, "takes scales or sizes, not both")
    if not axes and (given := sizes if scales is None else scales) is not None:
        x = with_rank(x, given.type.size)
    axes = [normal_axis(axis, x.rank) for axis in axes or range(x.rank)]
    if sizes is not None and policy in _POLICIES:
        old = ops.gather(ops.shape(x), axes).astype(FLOAT32)
        scales = ops.broadcast(_POLICIES[policy](sizes.astype(FLOAT32) / old), [len(axes)])
        sizes = round_half_up(scales * old).astype(INT64)
    return _resize(
        x,
        sizes,
        scales,
        roi if coordinates == "tf_crop_and_resize" else None,
        axes,
        mode=mode,
        coordinates=coordinates,
        rounding=nearest_mode,
        cubic_a=cubic_coeff_a,
        fill=extrapolation_value,
        exclude_outside=bool(exclude_outside),
        antialias=bool(antialias),
    )


def _resize(
    x: Value, sizes: Value | None, scales: Value | None, roi: Value | None, axes: Sequence[int], **attrs: Any
) -> Value:
    """Leaves out the axes that provably stay as they are, so that an export can tell which are the spatial ones."""
    y = ops.resize(x, sizes, scales, roi, axes=axes, **attrs)
    if roi is not None:
        return y
    if scales is not None:
        stays = [factor == 1 for factor in scales.entries() or ()]
    else:
        copied = _copied_dims(sizes, x) if list(axes) == list(range(x.rank)) else 0
        stays = [a < copied or (isinstance(x.dims[a], int) and x.dims[a] == y.dims[a]) for a in axes]
    kept = [i for i in range(len(axes)) if not (stays and stays[i])]
    if len(kept) in (0, len(axes)):
        return y if kept else x
    inputs = (None if v is None else _entries_at(v, kept) for v in (sizes, scales))
    return ops.resize(x, *inputs, axes=[axes[i] for i in kept], **attrs)


def _entries_at(values: Value, kept: list[int]) -> Value:
    """Exporters concatenate the spatial sizes to the other dimensions, so they can often be read from that node."""
    if values.node and values.node.op is ops.concat and values.type.size is not None:
        tail = values.node.operands[-1]
        if tail.type.size is not None and kept == list(range(values.type.size - tail.type.size, values.type.size)):
            return tail
    return ops.gather(values, kept)


def _copied_dims(sizes: Value | None, x: Value) -> int:
    """n, where `sizes` is `concat(shape(x)[:n], ...)`: the way that exporters keep the batch and the channels."""
    head = sizes
    for op in (ops.concat, ops.strided_slice, ops.shape):
        if head is None or head.node is None or head.node.op is not op:
            return 0
        if op is ops.strided_slice:
            count, (_, starts, _, _, steps) = head.type.size, head.node.inputs
            if starts is None or starts.entries() != (0,) or (steps is not None and steps.entries() != (1,)):
                return 0
        head = head.node.inputs[0]
    return (count or 0) if head is x else 0


def _by_scales(x: Value, scales: Value, mode: str, rounding: str) -> Value:
    check(mode in ("nearest", "linear", "bilinear"), f"mode must be nearest, linear or bilinear, not {mode!r}")
    x, mode = with_rank(x, scales.type.size), mode.removeprefix("bi")
    return _resize(x, None, scales, None, range(x.rank), mode=mode, coordinates="asymmetric", rounding=rounding)


@onnx.op("Resize", until=10, to=ops.resize)
def resize_asymmetrically(x: Value, scales: Value, *, mode: str) -> Value:
    grows = scales.static is not None and (scales.static >= 1).all()
    return _by_scales(x, scales, mode, "floor" if grows else "ceil_if_shrinking")


@onnx.op("Upsample", since=9, to=ops.resize)
def upsample(x: Value, scales: Value, *, mode: str = "nearest") -> Value:
    check(scales.static is None or (scales.static >= 1).all(), f"scales must be at least 1, not {scales.static}")
    return _by_scales(x, scales, mode, "floor")


@onnx.op("Upsample", since=7, until=8, to=ops.resize)
def upsample_by_attribute(x: Value, *, scales: Sequence[float], mode: str) -> Value:
    return upsample(x, ops.constant(scales, FLOAT32), mode=mode)


@onnx.op("Upsample", until=6, to=ops.resize)
def upsample_image(x: Value, *, height_scale: float, width_scale: float, mode: str) -> Value:
    return upsample_by_attribute(x, scales=[1, 1, height_scale, width_scale], mode=mode)


@onnx.op("CenterCropPad")
def center_crop_pad(x: Value, shape: Value, *, axes: Sequence[int] = ()) -> Value:
    chosen = vector([normal_axis(axis, x.rank) for axis in axes or range(x.rank)])
    extra = spread(shape.astype(INT64) - ops.gather(ops.shape(x), chosen), chosen, x, 0)
    before = ops.divide(extra, 2)
    return ops.pad(x, ops.stack(before, extra - before, axis=1))


@onnx.op("Crop")
def crop(x: Value, *, border: Sequence[int], scale: Sequence[int] = ()) -> Value:
    check(len(border) == 4 and min(border) >= 0 and len(scale) in (0, 2), "needs four borders, and two scales or none")
    left, top, right, bottom = border
    if scale:
        return ops.slice_at(x, [0, 0, top, left], [-1, -1, *scale])
    return ops.pad(x, [[0, 0], [0, 0], [-top, -bottom], [-left, -right]])


@onnx.op("ImageScaler")
def image_scaler(x: Value, *, scale: float = 1.0, bias: Sequence[float] = ()) -> Value:
    return x * scale + ops.constant(np.reshape(bias, (-1, 1, 1)), x.dtype) if bias else x * scale
