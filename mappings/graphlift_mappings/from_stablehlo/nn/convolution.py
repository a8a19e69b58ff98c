"""Convolution, with its axes in any order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift import ops
from graphlift.ir import Type, Value
from graphlift.mapping import stablehlo
from graphlift.ops.helpers import Ints, check, flat, reverse
from graphlift.ops.nn.windows import Length
from graphlift_mappings.from_stablehlo.array.slicing import lengths, padded, spaced
from graphlift_mappings.from_stablehlo.array.unit_axes import permuted
from graphlift_mappings.from_stablehlo.linalg.products import as_factors


@stablehlo.op("convolution", "dynamic_conv", to=ops.conv)
def convolution(
    x: Value,
    w: Value,
    open_padding: Value | None = None,
    *,
    input_batch_dimension: int,
    input_feature_dimension: int,
    input_spatial_dimensions: Ints,
    kernel_input_feature_dimension: int,
    kernel_output_feature_dimension: int,
    kernel_spatial_dimensions: Ints,
    output_batch_dimension: int,
    output_feature_dimension: int,
    output_spatial_dimensions: Ints,
    window_strides: Ints,
    lhs_dilation: Ints,
    rhs_dilation: Ints,
    feature_group_count: int,
    batch_group_count: int,
    result: Type,
    padding: Sequence[Sequence[Length]] = (),
    window_reversal: tuple[bool, ...] = (),
) -> Value:
    """It is built with the channels last. The transposes cancel, or the passes move them out of the way."""
    x, w = as_factors(x, w, result.dtype)
    x = permuted(x, [input_batch_dimension, *input_spatial_dimensions, input_feature_dimension])
    w = permuted(w, [*kernel_spatial_dimensions, kernel_input_feature_dimension, kernel_output_feature_dimension])
    if any(window_reversal):
        w = reverse(w, [axis for axis, is_reversed in enumerate(window_reversal) if is_reversed])
    if open_padding is not None:
        widths = lengths(flat(open_padding))
        padding = list(zip(widths[::2], widths[1::2]))
    check(min(feature_group_count, batch_group_count) == 1, "expected groups of features or of the batch, not both")
    if batch_group_count > 1:  # each group of the batch becomes a group of channels
        check(x.length(0) % batch_group_count == 0, f"{x.type} is not {batch_group_count} groups")
        x = ops.concat(*ops.split(x, [x.length(0) // batch_group_count] * batch_group_count), axis=-1)
    groups = feature_group_count * batch_group_count
    if x.rank == 2:
        y = ops.conv(x[:, None], w[None], groups=groups, channels_last=True)[:, 0]
    else:
        y = _convolved(x, w, padding, lhs_dilation, strides=window_strides, dilations=rhs_dilation, groups=groups)
    places = [output_batch_dimension, *output_spatial_dimensions, output_feature_dimension]
    return permuted(y, [places.index(axis) for axis in range(y.rank)]).astype(result.dtype)


def _convolved(x: Value, w: Value, padding: Sequence[Sequence[Length]], spacing: Ints, **attrs: Any) -> Value:
    is_fixed = not any(isinstance(width, Value) for pair in padding for width in pair)
    if max(spacing) > 1 and max(attrs["strides"]) == 1 and is_fixed:
        return _transposed(x, w, padding, spacing, attrs["dilations"], attrs["groups"])
    x = spaced(x, None, [0, *(step - 1 for step in spacing), 0])
    if not is_fixed or min(map(min, padding)) < 0:
        x, padding = padded(x, None, [(0, 0), *padding, (0, 0)]), ()
    return ops.conv(x, w, padding=padding, channels_last=True, **attrs)


def _transposed(
    x: Value, w: Value, padding: Sequence[Sequence[int]], strides: Ints, dilations: Ints, groups: int
) -> Value:
    """To convolve data that is spaced out with zeros is a transposed convolution, with the filters turned round."""
    taps = [w.length(axis) for axis in range(w.rank - 2)]
    crops = [[(n - 1) * gap - width for width in pair] for n, gap, pair in zip(taps, dilations, padding, strict=True)]
    grouped = ops.reshape(reverse(w, list(range(len(taps)))), [-1, w.length(-2), groups, w.length(-1) // groups])
    turned = ops.reshape(ops.transpose(grouped, perm=(0, 3, 2, 1)), [*taps, -1, groups * w.length(-2)])
    attrs = {"strides": strides, "dilations": dilations, "groups": groups}
    return ops.conv_transpose(x, turned, padding=crops, channels_last=True, **attrs)
