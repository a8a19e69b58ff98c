"""The TensorFlow functions of Keras 2's op layers that move, pick or make elements."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.formats.keras.config import map_nest
from graphlift.ir import Value, dtypes
from graphlift.ops.helpers import check, reverse, size
from graphlift_mappings.from_keras.array.operations import as_shape, filled_like, split_evenly, subscript, transpose
from graphlift_mappings.from_keras.common import alike, as_tensor, axes_of, listed, tf_function

tf_function("reshape", to=ops.reshape)(lambda x, shape: ops.reshape(as_tensor(x), as_shape(shape)))
tf_function("expand_dims", to=ops.expand_dims)(lambda x, axis: ops.expand_dims(as_tensor(x), listed(axis)))
tf_function("broadcast_to", to=ops.broadcast)(lambda x, shape: ops.broadcast(as_tensor(x), as_shape(shape)))
tf_function("concat", to=ops.concat)(lambda values, axis: ops.concat(*alike(*listed(values)), axis=axis))
tf_function("stack", to=ops.stack)(lambda values, axis=0: ops.stack(*alike(*values), axis=axis))
tf_function("tile", to=ops.tile)(lambda x, multiples: ops.tile(as_tensor(x), as_shape(multiples)))
tf_function("reverse")(lambda x, axis: reverse(x, axes_of(x, axis)))
tf_function("slice", to=ops.slice_at)(lambda x, begin, size: ops.slice_at(x, as_shape(begin), as_shape(size)))
tf_function("ensure_shape", to=ops.ensure_shape)(lambda x, shape: ops.ensure_shape(x, dims=tuple(shape)))
tf_function("zeros_like")(lambda x, dtype=None: filled_like(x, 0, dtype))
tf_function("ones_like")(lambda x, dtype=None: filled_like(x, 1, dtype))
tf_function("zeros")(lambda shape, dtype="float32": ops.broadcast(as_tensor(0, dtype), as_shape(shape)))
tf_function("ones")(lambda shape, dtype="float32": ops.broadcast(as_tensor(1, dtype), as_shape(shape)))
tf_function("fill", to=ops.fill)(lambda dims, value: ops.broadcast(as_tensor(value), as_shape(dims)))
tf_function("size", "compat.v1.size")(lambda x, out_type=None: as_tensor(size(x), out_type or "int32"))


@tf_function("shape", "compat.v1.shape", to=ops.shape)
def shape(x: Value, out_type: str | None = None) -> Value:
    return ops.shape(x, dtype=dtypes.as_dtype(out_type or "int32"))


@tf_function("__operators__.getitem")
def getitem(x: Value, slice_spec: Any) -> Value:
    def as_slice(item: Any) -> Any:
        return slice(item["start"], item["stop"], item["step"]) if isinstance(item, dict) else item

    return subscript(x, map_nest(as_slice, slice_spec, lambda item: isinstance(item, dict)))


@tf_function("transpose", "compat.v1.transpose", to=ops.transpose)
def permute(x: Value, perm: Any = None, conjugate: bool = False) -> Value:
    return transpose(ops.conj(x) if conjugate and x.dtype.kind == "c" else x, axes=perm)


@tf_function("split", to=ops.split)
def split(x: Value, num_or_size_splits: Any, axis: int = 0) -> Any:
    if isinstance(num_or_size_splits, int):
        return split_evenly(x, num_or_size_splits, axis)
    sizes = as_shape(num_or_size_splits)
    return ops.split(x, ops.where(sizes < 0, ops.shape(x)[axis] - ops.reduce_sum(sizes) - 1, sizes), axis=axis)


@tf_function("pad", "compat.v1.pad", to=ops.pad)
def pad(x: Value, paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0) -> Value:
    value = as_tensor(constant_values, x.dtype) if mode.lower() == "constant" else None
    return ops.pad(x, as_tensor(paddings, dtypes.INT64), value, mode=mode.lower())


@tf_function("gather", "compat.v1.gather", to=ops.gather, hints=["validate_indices"])
def gather(params: Any, indices: Any, axis: int | None = None, batch_dims: int = 0) -> Value:
    indices = as_tensor(indices)
    paired = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    return ops.gather(as_tensor(params), indices, axis=paired if axis is None else axis, batch_dims=paired, wrap=False)


@tf_function("gather_nd", "compat.v1.gather_nd", to=ops.gather_nd)
def gather_nd(params: Any, indices: Any, batch_dims: int = 0, bad_indices_policy: str = "") -> Value:
    check(bad_indices_policy != "IGNORE", "ignoring bad indices is not supported")
    return ops.gather_nd(as_tensor(params), as_tensor(indices), batch_dims=batch_dims, wrap=False)


@tf_function("one_hot", to=ops.one_hot)
def one_hot(
    indices: Value, depth: Any, on_value: Any = None, off_value: Any = None, axis: int | None = None, dtype: Any = None
) -> Value:
    given = [as_tensor(value).dtype for value in (on_value, off_value) if value is not None]
    dtype = dtype or next(iter(given), dtypes.FLOAT32)
    on, off = as_tensor(1 if on_value is None else on_value, dtype), as_tensor(off_value or 0, dtype)
    return ops.one_hot(indices, depth, on, off, axis=-1 if axis is None else axis)


@tf_function("range", to=ops.arange)
def arange(start: Any, limit: Any = None, delta: Any = 1, dtype: str | None = None) -> Value:
    bounds = alike(0, start, delta) if limit is None else alike(start, limit, delta)
    return ops.arange(*(as_tensor(bound, dtype) for bound in bounds))


@tf_function("linalg.band_part", to=ops.band)
def band_part(x: Value, num_lower: int, num_upper: int) -> Value:
    return ops.band(x, None if num_lower < 0 else -num_lower, None if num_upper < 0 else num_upper)
