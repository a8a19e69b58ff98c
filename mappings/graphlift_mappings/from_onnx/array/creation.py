"""Tensors made from a few numbers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphlift import ops
from graphlift.formats.onnx.types import to_dtype
from graphlift.ir import Array, Value, dtypes
from graphlift.ir.dtypes import INT64
from graphlift.mapping import SourceNode, onnx
from graphlift.ops.helpers import check, vector

onnx.same(Range=ops.arange)


@onnx.op("ConstantOfShape", to=ops.fill)
def constant_of_shape(dims: Value, *, value: Array | None = None) -> Value:
    value = dtypes.zeros((), dtypes.FLOAT32) if value is None else value
    return ops.fill(dims, value, dtype=value.dtype)


def _filled_shape(x: Value | None, shape: Sequence[int], input_as_shape: int, extra_shape: Sequence[int]) -> Value:
    """The shape as ONNX's removed filling ops give it: an attribute, an input's content, or an input's own shape."""
    if x is None:
        check(not input_as_shape and not extra_shape, "input_as_shape and extra_shape need an input")
        return vector(shape)
    check(not shape, "it takes an input or the attribute shape, not both")
    return vector(x if input_as_shape else ops.shape(x), extra_shape)


@onnx.op("ConstantFill", to=ops.fill)
def constant_fill(
    x: Value | None = None,
    *,
    shape: Sequence[int] = (),
    input_as_shape: int = 0,
    extra_shape: Sequence[int] = (),
    dtype: int = 1,
    value: float = 0.0,
) -> Value:
    number = np.array(value).astype(to_dtype(dtype))
    return ops.fill(_filled_shape(x, shape, input_as_shape, extra_shape), number, dtype=number.dtype)


@onnx.op("GivenTensorFill")
def given_tensor_fill(
    x: Value | None = None,
    *,
    values: Sequence[float],
    shape: Sequence[int] = (),
    input_as_shape: int = 0,
    extra_shape: Sequence[int] = (),
) -> Value:
    return ops.reshape(ops.constant(values, dtypes.FLOAT32), _filled_shape(x, shape, input_as_shape, extra_shape))


@onnx.op("OneHot", to=ops.one_hot)
def one_hot(indices: Value, depth: Value, values: Value, *, axis: int = -1, node: SourceNode) -> Value:
    off, on = ops.unstack(values, count=2)
    return ops.one_hot(indices.astype(INT64), depth.astype(INT64), on, off, axis=axis, wrap=node.version >= 11)
