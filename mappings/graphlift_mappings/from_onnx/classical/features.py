"""Encoding, scaling and arranging features."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Array, Value, dtypes
from graphlift.ir.dtypes import FLOAT32, INT64, STRING
from graphlift.mapping import SourceNode
from graphlift.ops.helpers import check, flat, lookup, position_in, provided, vector
from graphlift_mappings.from_onnx.classical.scores import floats, ml


@ml("ArrayFeatureExtractor", to=ops.gather)
def array_feature_extractor(x: Value, indices: Value) -> Value:
    return ops.gather(x[None] if x.rank == 1 else x, flat(indices), axis=-1, wrap=False)


@ml("FeatureVectorizer")
def feature_vectorizer(*inputs: Value, inputdimensions: Sequence[int]) -> Value:
    def columns(x: Value, width: int) -> Value:
        rows = x[None] if x.rank == 1 else ops.reshape(x, vector(ops.shape(x)[0], ops.reduce_prod(ops.shape(x)[1:])))
        return ops.pad(rows.astype(FLOAT32), [[0, 0], [0, width]])[:, :width]

    check(len(inputs) == len(inputdimensions), f"there are {len(inputs)} inputs, but {len(inputdimensions)} widths")
    return ops.concat(*map(columns, inputs, inputdimensions), axis=1)


@ml("Binarizer")
def binarizer(x: Value, *, threshold: float) -> Value:
    return ((x if dtypes.kind(x.dtype) == "f" else x.astype(dtypes.FLOAT64)) > threshold).astype(x.dtype)


@ml("Scaler")
def scaler(x: Value, *, offset: Sequence[float] = (0.0,), scale: Sequence[float] = (1.0,)) -> Value:
    x = x if dtypes.kind(x.dtype) == "f" else x.astype(FLOAT32)
    return ((x - floats(offset).astype(x.dtype)) * floats(scale).astype(x.dtype)).astype(FLOAT32)


@ml("Normalizer")
def normalizer(x: Value, *, norm: str) -> Value:
    check(norm in ("MAX", "L1", "L2"), f"norm must be MAX, L1 or L2, not {norm!r}")
    x = x.astype(FLOAT32)
    if norm == "MAX":
        size = ops.reduce_max(x, [-1], keepdims=True)
    else:
        size = ops.reduce_sum(abs(x) if norm == "L1" else x * x, [-1], keepdims=True)
    size = ops.where(ops.equal(size, 0), 1, size)
    return x / (ops.sqrt(size) if norm == "L2" else size)


@ml("Imputer")
def imputer(
    x: Value,
    *,
    replaced_value_float: float,
    replaced_value_int64: int,
    imputed_value_floats: Sequence[float] = (),
    imputed_value_int64s: Sequence[int] = (),
) -> Value:
    is_float = dtypes.kind(x.dtype) == "f"
    replaced = replaced_value_float if is_float else replaced_value_int64
    imputed = np.array(imputed_value_floats if is_float else imputed_value_int64s, x.dtype)
    check(imputed.size, f"there are no values to impute to {x.type}")
    return ops.where(ops.is_nan(x) if np.isnan(replaced) else ops.equal(x, replaced), imputed, x)


@ml("OneHotEncoder")
def one_hot_encoder(
    x: Value, *, zeros: int, cats_int64s: Sequence[int] = (), cats_strings: Sequence[str] = ()
) -> Value:
    categories = cats_strings if x.dtype == STRING else cats_int64s
    check(categories, f"there are no categories for {x.type}")
    positions = position_in(x if x.dtype == STRING else x.astype(INT64), ops.constant(categories))
    if not zeros:
        positions = provided(positions, positions >= 0, "a value is not one of the categories")
    return ops.one_hot(positions, len(categories), 1.0, 0.0)


@ml("CategoryMapper", to=ops.find_keys)
def category_mapper(
    x: Value, *, cats_int64s: Sequence[int], cats_strings: Sequence[str], default_int64: int, default_string: str
) -> Value:
    integers, strings = ops.constant(cats_int64s, INT64), ops.constant(cats_strings, STRING)
    if x.dtype == STRING:
        return lookup(x, strings, integers, ops.constant(default_int64))
    return lookup(x, integers, strings, ops.constant(default_string))


@ml("LabelEncoder", until=1, to=ops.find_keys)
def label_encoder_of_classes(
    x: Value, *, classes_strings: Sequence[str], default_int64: int, default_string: str
) -> Value:
    defaults: dict[str, Any] = {"default_int64": default_int64, "default_string": default_string}
    return category_mapper(x, cats_int64s=range(len(classes_strings)), cats_strings=classes_strings, **defaults)


def _given_once(role: str, tensor: Array | None, *lists: Sequence[Any]) -> Value:
    given = [ops.constant(items) for items in (tensor, *lists) if items is not None and len(items)]
    check(len(given) == 1, f"the {role} must be given in exactly one attribute")
    return given[0]


@ml("LabelEncoder", since=2, to=ops.find_keys)
def label_encoder(
    x: Value,
    *,
    default_float: float,
    default_int64: int,
    default_string: str,
    default_tensor: Array | None = None,
    keys_floats: Sequence[float] = (),
    keys_int64s: Sequence[int] = (),
    keys_strings: Sequence[str] = (),
    keys_tensor: Array | None = None,
    values_floats: Sequence[float] = (),
    values_int64s: Sequence[int] = (),
    values_strings: Sequence[str] = (),
    values_tensor: Array | None = None,
    node: SourceNode,
) -> Value:
    keys = _given_once("keys", keys_tensor, keys_floats, keys_int64s, keys_strings)
    values = _given_once("values", values_tensor, values_floats, values_int64s, values_strings)
    plain = {"f": default_float, "s": default_string}.get(dtypes.kind(values.dtype), default_int64)
    default = ops.constant(plain, values.dtype) if default_tensor is None else ops.constant(default_tensor.reshape(()))
    if node.version < 4:  # before ONNX ruled that the last of equal keys wins, ONNX Runtime took the first
        keys, values = (ops.constant(part.require()[::-1].copy()) for part in (keys, values))
    return lookup(x, keys, values, default)


@ml("ZipMap", to=ops.zip_map)
def zip_map(x: Value, *, classlabels_int64s: Sequence[int] = (), classlabels_strings: Sequence[str] = ()) -> Value:
    maps: Value = ops.zip_map(x, keys=classlabels_strings or classlabels_int64s)
    return maps


@ml("DictVectorizer", to=ops.map_values)
def dict_vectorizer(x: Value, *, int64_vocabulary: Sequence[int] = (), string_vocabulary: Sequence[str] = ()) -> Value:
    return ops.map_values(x, dtype=x.dtype, keys=string_vocabulary or int64_vocabulary)[None]


@ml("CastMap", to=ops.map_values)
def cast_map(x: Value, *, cast_to: str, map_form: str, max_map: int) -> Value:
    dtype = {"TO_FLOAT": FLOAT32, "TO_INT64": INT64, "TO_STRING": STRING}.get(cast_to)
    check(
        dtype is not None and map_form in ("DENSE", "SPARSE"),
        f"cast_to must be TO_FLOAT, TO_INT64 or TO_STRING and map_form DENSE or SPARSE, not {cast_to!r}, {map_form!r}",
    )
    if map_form == "SPARSE" and STRING in (x.dtype, dtype):
        raise UnsupportedError("the sparse form is not supported for strings")
    check(0 < max_map <= 1 << 20, f"max_map must be from 1 to {1 << 20}, not {max_map}")
    values = ops.map_values(x, dtype=x.dtype, keys=range(max_map) if map_form == "SPARSE" else None)[None]
    if x.dtype == STRING != dtype:
        return ops.parse_number(values, dtype=dtype, truncate=True)
    return ops.format_number(values) if dtype == STRING != x.dtype else values.astype(dtype)
