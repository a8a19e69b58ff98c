"""The shape and the numbers of one made-up feed."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from graphlift.data.feeds.input_roles import InputRoles
from graphlift.ir import Array, Type, dtypes

DECODER_MASK = re.compile(r"^(?!encoder).*mask", re.IGNORECASE)
_SCALAR_NAME = re.compile(r"keep_?prob|drop_?out|learning_(phase|rate)|training", re.IGNORECASE)
_WORDS = (b"the", b"quick brown", b"Fox", b"jumps over", b"42", b"lazy dog")

# The ranges that numbers are drawn from, keyed by how a report describes them.
RANGES: dict[str, Callable[[Generator, tuple[int, ...]], Any]] = {
    "normal numbers": lambda rng, shape: rng.standard_normal(shape),
    "pixels": lambda rng, shape: rng.uniform(0, 255, shape),
    "fractions": lambda rng, shape: rng.uniform(0.1, 0.9, shape),  # which suit a logarithm or a root too
    "whole numbers": lambda rng, shape: rng.integers(-4, 5, shape),
    "whole numbers from 1": lambda rng, shape: rng.integers(1, 9, shape),
    "whole pixels": lambda rng, shape: rng.integers(0, 256, shape),
    "zeros and ones": lambda rng, shape: rng.integers(0, 2, shape),
    "large numbers": lambda rng, shape: rng.normal(0, 30, shape),
    "small numbers": lambda rng, shape: rng.normal(0, 0.01, shape),
    "tiny numbers": lambda rng, shape: rng.normal(0, 1e-6, shape),
    "negative numbers": lambda rng, shape: -rng.uniform(1, 9, shape),
    "a level for each channel": lambda rng, shape: rng.normal(0, 10, shape[-1:]) + rng.standard_normal(shape),
}


class Recipe(NamedTuple):
    """How a sample is made. Of open dimensions, the first is the batch, the last is `width`, the others `length`."""

    batch: int
    length: int
    width: int
    rank: int  # used if the input's rank is unknown
    has_past: bool = False  # whether a mask covers the cached steps of a decoder as well as the new ones
    is_plain: bool = True  # flags are off, and nothing is masked
    floats: str = ""  # one of `RANGES`; by default, what the model does with an input decides
    integers: str = ""  # the same for integer inputs, except for indices


def shape_for(name: str, type: Type, recipe: Recipe) -> tuple[int, ...]:
    dims = type.shape
    if dims is None:
        dims = () if type.dtype == dtypes.BOOL or _SCALAR_NAME.search(name) else (None,) * recipe.rank
    past = recipe.length if recipe.has_past and DECODER_MASK.search(name) else 0
    open_sizes = [recipe.batch, *[recipe.length] * (len(dims) - 2), past + recipe.width]
    named = [recipe.batch if "batch" in str(dim).lower() else size for dim, size in zip(dims, open_sizes)]
    return tuple(dim if isinstance(dim, int) else size for dim, size in zip(dims, named))


def feed_for(name: str, type: Type, roles: InputRoles, recipe: Recipe, rng: Generator) -> Any:
    if not type.nest:
        return _tensor(name.lower(), type.with_shape(shape_for(name, type, recipe)), roles, recipe, rng)
    container = type.nest[0]
    element = type.element if container in ("list", "optional") else replace(type.element, shape=())
    items = [feed_for(name, element, roles, recipe, rng) for _ in range(2)]
    if container == "optional":
        return items[0]
    return items if container == "list" else dict(zip(range(2) if container == "map" else _WORDS, items))


def _tensor(name: str, type: Type, roles: InputRoles, recipe: Recipe, rng: Generator) -> Array:
    shape: Any = type.shape
    kind = dtypes.kind(type.dtype)
    values: Any
    if kind == "s":
        values = rng.choice(np.array([x for x in roles.values if isinstance(x, bytes)] or _WORDS, object), shape)
    elif "keep_prob" in name or "keepprob" in name:
        values = np.ones(shape)
    elif _SCALAR_NAME.search(name) and not shape:
        values = np.zeros(shape)
    elif "mask" in name and shape:
        kept = shape[-1] if recipe.is_plain else (3 * shape[-1] + 3) // 4
        values = np.broadcast_to(np.arange(shape[-1]) < kept, shape)
    elif kind == "b":
        is_flag = math.prod(shape) == 1 and not recipe.integers
        values = np.full(shape, not recipe.is_plain) if is_flag else rng.random(shape) < 0.5
    elif roles.table_size:
        values = rng.integers(0, min(roles.table_size, dtypes.bounds(type.dtype)[1]), shape)
    elif kind in "iu":
        values = _integers(name, type, roles, recipe, rng)
    else:
        draw = RANGES[recipe.floats or ("pixels" if roles.is_pixels else "normal numbers")]
        values = draw(rng, shape) + 1j * rng.standard_normal(shape) if kind == "c" else draw(rng, shape)
    return np.asarray(values, object if kind == "s" else None).astype(type.dtype)


def _integers(name: str, type: Type, roles: InputRoles, recipe: Recipe, rng: Generator) -> Any:
    shape: Any = type.shape
    low, high = dtypes.bounds(type.dtype)
    if "len" in name and len(shape) < 2:
        return np.full(shape, recipe.length)
    if recipe.integers:
        return np.clip(np.rint(RANGES[recipe.integers](rng, shape)), low, high)
    if choices := [x for x in roles.values if isinstance(x, int) and x]:
        return rng.choice(choices, shape)
    return rng.integers(low, high, shape, endpoint=True) if type.dtype.itemsize == 1 else rng.integers(1, 4, shape)
