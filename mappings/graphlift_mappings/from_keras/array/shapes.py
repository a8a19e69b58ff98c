"""Layers that reshape, pad and crop."""

from __future__ import annotations

import math
from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import keras
from graphlift.ops.helpers import END, check, length_of, to_layout, vector
from graphlift_mappings.from_keras.common import in_each_rank, is_channels_last, per_axis, spatial_axes


def _size_of_sample(x: Value) -> int | None:
    return x.type.with_shape(x.dims[1:]).size


@keras.op("Reshape", to=ops.reshape)
def reshape(x: Value, *, target_shape: list[Any]) -> Value:
    dims, size = [-1 if dim is None else dim for dim in target_shape], _size_of_sample(x)
    if size and dims.count(-1) == 1:
        dims[dims.index(-1)] = size // -math.prod(dims)
    if size and -1 not in dims:  # so that no shape is computed when it runs
        check(math.prod(dims) == size, f"a sample of {x.type} does not have the size of {target_shape}")
        return ops.reshape(x, [-1, *dims])
    return ops.reshape(x, vector(length_of(x, 0), *dims))


@keras.op("Flatten", to=ops.reshape)
def flatten(x: Value, *, data_format: str | None = None) -> Value:
    if not is_channels_last(data_format) and x.rank > 2:
        x = ops.transpose(x, perm=to_layout(x.rank, True))
    return x if x.rank == 2 else reshape(x, target_shape=[-1])


@keras.op("Permute", to=ops.transpose)
def permute(x: Value, *, dims: list[int]) -> Value:
    return ops.transpose(x, perm=(0, *dims))


@keras.op("RepeatVector")
def repeat_vector(x: Value, *, n: int) -> Value:
    return ops.tile(ops.expand_dims(x, [1]), [1, n, 1])


def _margins(x: Value, setting: Any) -> list[tuple[int, ...]]:
    """Before and after, for each spatial axis."""
    is_one_pair = x.rank == 3 and isinstance(setting, list) and len(setting) == 2
    margins = [per_axis(margin, 2) for margin in per_axis([setting] if is_one_pair else setting, x.rank - 2)]
    check(all(width >= 0 for margin in margins for width in margin), f"{setting} must not be negative")
    return margins


@keras.op(*in_each_rank("ZeroPadding{}D"), to=ops.pad)
def zero_padding(x: Value, *, padding: Any, data_format: str | None = None) -> Value:
    margins = dict(zip(spatial_axes(x, data_format), _margins(x, padding)))
    return ops.pad(x, [margins.get(axis, (0, 0)) for axis in range(x.rank)])


@keras.op(*in_each_rank("Cropping{}D"), to=ops.strided_slice)
def cropping(x: Value, *, cropping: Any, data_format: str | None = None) -> Value:
    margins = _margins(x, cropping)
    starts, ends = [before for before, _ in margins], [-after or END for _, after in margins]
    return ops.strided_slice(x, starts, ends, spatial_axes(x, data_format))
