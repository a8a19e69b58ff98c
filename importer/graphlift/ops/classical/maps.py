"""Maps, which classical models take and give. At run time a map is a dict whose keys are `int` or `bytes`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from graphlift.ir import Array, DType, Type, Value, dtypes
from graphlift.ir.types import merge_shapes
from graphlift.ops.core.definition import check, opaque


def _as_held(keys: tuple[int | str, ...]) -> Any:
    return dtypes.as_array(keys).tolist()


def _container(keys: tuple[int | str, ...] | None) -> str:
    return "string_map" if keys and isinstance(keys[0], str) else "map"


@opaque(same="x", kinds="f", apart="x")
def zip_map(x: Array, *, keys: tuple[int | str, ...]) -> Any:
    """A list of maps, one for each row of `x`, from `keys` to its elements."""
    held = _as_held(keys)
    return tuple(dict(zip(held, row)) for row in x.reshape(-1, len(keys)).tolist())


@zip_map.rule
def _(x: Value, *, keys: tuple[int | str, ...]) -> Type:
    check(keys and x.shape != (), "needs keys, and a row of values for them")
    merge_shapes(x.shape and x.shape[-1:], (len(keys),), "the numbers of columns and of keys")
    return Type(x.dtype, (), ("list", _container(keys)))


@opaque(containers=True, whole=True)
def map_values(map: Mapping[Any, Any], *, dtype: DType, keys: tuple[int | str, ...] | None = None) -> Array:
    """The values at `keys`, with zero or "" where there is none. By default, all the values in the keys' order."""
    nothing = dtypes.zeros((), dtype)
    values = [np.asarray(map.get(key, nothing)).item() for key in (sorted(map) if keys is None else _as_held(keys))]
    return dtypes.as_array(values, dtype)


@map_values.rule
def _(map: Value, *, dtype: DType, keys: tuple[int | str, ...] | None) -> Type:
    wanted = Type(dtype, (), (_container(keys),))
    check((map.type.nest, map.dtype) == (wanted.nest, dtype), f"needs {wanted}, not {map.type}")
    return Type(dtype, (None if keys is None else len(keys),))
