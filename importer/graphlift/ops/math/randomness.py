"""Random ops.

A `seed` is None (fresh entropy), a pair of integers (TensorFlow's) or a float (ONNX's). Every run starts a seeded
node's stream afresh, and within a run each use of the node continues it. A stateless op has inputs instead: a `key`
and a `counter`, or as its `key` alone the pair of seeds that both derive from.
"""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np

from graphlift.ir import Array, DType, Type, Value, dtypes
from graphlift.ir.dtypes import FLOAT, FLOAT64, INT64, REAL
from graphlift.ir.types import broadcast_shapes
from graphlift.ops.array.creation import check_scalar
from graphlift.ops.array.indexing import gather
from graphlift.ops.array.searching import searchsorted
from graphlift.ops.array.shapes import as_shape, scalar, shape, vector
from graphlift.ops.array.sorting import top_k
from graphlift.ops.core.definition import Values, check, composite, opaque
from graphlift.ops.core.evaluation import node_state
from graphlift.ops.image.sampling import dims_like
from graphlift.ops.math import philox
from graphlift.ops.math.elementwise import exp, is_inf, is_nan, where
from graphlift.ops.math.philox import MANTISSA_BITS, UINT64, WORD
from graphlift.ops.math.reductions import reduce_max
from graphlift.ops.math.scans import cumsum

Seed: TypeAlias = tuple[int, int] | float | None

_KINDS = {"uniform": "f", "normal": "f", "truncated_normal": "f", "gamma": "f", "integer": "iu"}
_KINDS |= {"poisson": REAL, "binomial": REAL}


@opaque(same="a b", kinds=REAL, indices="shape key counter", random=True, whole=True)
def random(
    shape: Array,
    a: Array | None = None,
    b: Array | None = None,
    key: Array | None = None,
    counter: Array | None = None,
    *,
    distribution: str,
    dtype: DType,
    seed: Seed = None,
) -> Array:
    """Samples: uniform in [0, 1), normal, truncated_normal (within 2), or integer in [a, b).

    With TensorFlow's seeds, these give its exact values. gamma(a), poisson(a) and binomial(a, b) only match it in
    distribution; their parameters broadcast to `shape`.
    """
    dims, state = tuple(shape.ravel().tolist()), node_state.get()
    count = math.prod(dims)
    check(distribution != "integer" or b is None or not count or a < b, f"there is no integer in [{a}, {b})")
    if isinstance(seed, tuple):
        key, counter = seeded_stream(seed, used := state.get("used", 0))
        state["used"] = used + philox.RESERVE * count
    if key is None:
        if "generator" not in state:
            # ONNX names no generator. Its test data come from this one.
            state["generator"] = np.random.default_rng() if seed is None else np.random.RandomState(whole_seed(seed))
        return _draw(state["generator"], distribution, dtype, dims, a, b)
    key, counter = philox.key_and_counter(key) if counter is None else (key, counter)
    if distribution in philox.DISTRIBUTIONS:
        return np.reshape(philox.sample(distribution, dtype, count, key, counter, a, b), dims)
    return _draw(np.random.default_rng([*key.tolist(), *counter.tolist()]), distribution, dtype, dims, a, b)


def seeded_stream(seed: tuple[int, int], used: int = 0) -> tuple[Array, Array]:
    """The key and the counter of a pair of seeds."""
    first, second = (number % WORD**2 for number in seed)
    return np.array([first], UINT64), np.array([used, second], UINT64)


def whole_seed(seed: Any) -> int:
    return int(seed) % WORD


def _draw(generator: Any, distribution: str, dtype: DType, dims: tuple[int, ...], a: Any, b: Any) -> Array:
    samples: Array
    if distribution == "uniform":
        # Rounding down to the dtype's precision ensures that no sample becomes 1.
        steps = 2.0 ** MANTISSA_BITS[dtype.name]
        samples = np.floor(generator.random(dims) * steps) / steps
    elif distribution == "integer":
        bits = np.frombuffer(generator.bytes(8 * math.prod(dims)), UINT64).reshape(dims)
        samples = philox.bounded(bits, a, b)
    elif distribution == "binomial":
        samples = generator.binomial(a.astype(INT64), b.astype(FLOAT64), size=dims)
    elif distribution in ("gamma", "poisson"):
        samples = getattr(generator, distribution)(a.astype(FLOAT64), size=dims)
    else:
        samples = np.asarray(generator.standard_normal(dims))
        while distribution == "truncated_normal" and (outside := abs(samples) >= 2).any():
            samples[outside] = generator.standard_normal(outside.sum())
    return samples


@random.rule
def _(shape: Value, a: Value | None, b: Value | None, key: Value | None, counter: Value | None, **attrs: Any) -> Type:
    distribution, dtype, dims = attrs["distribution"], attrs["dtype"], as_shape(shape)
    check(distribution in _KINDS, f"the distribution must be one of {', '.join(_KINDS)}, not {distribution!r}")
    is_wide = dtype.name in MANTISSA_BITS or dtype.itemsize >= 4
    check(
        dtypes.kind(dtype) in _KINDS[distribution] and is_wide,
        f"the distribution {distribution} cannot give {dtypes.name(dtype)}",
    )
    given = (a is not None) + (b is not None)
    allowed = {"integer": (0, 2), "gamma": (1,), "poisson": (1,), "binomial": (2,)}.get(distribution, (0,))
    check(given in allowed, f"{distribution} takes {allowed[-1]} parameters, not {given}")
    for parameter in [value for value in (a, b) if value is not None]:
        check(distribution != "integer" or parameter.shape in ((), None), "the bounds must be scalars")
        broadcast_shapes(parameter.shape, dims)
    check(counter is None if key is None else attrs["seed"] is None, "takes a seed or a key, and a counter needs a key")
    if key is not None:
        dims_like(key, (2 if counter is None else 1,), "the key")
        if counter is not None:
            check(key.dtype == counter.dtype == UINT64, "a key and its counter must be uint64")
            dims_like(counter, (2,), "the counter")
    return Type(dtype, dims)


@composite(indices="seeds")
def random_key(seeds: Value) -> Values:
    """The key and the counter that TensorFlow's stateless ops derive from a pair of `seeds`."""
    dims_like(seeds, (2,), "the seeds")
    return philox.key_and_counter(seeds)


def _fractions(dims: Value, key: Value | None, counter: Value | None, seed: Seed) -> Value:
    return random(dims, None, None, key, counter, distribution="uniform", dtype=FLOAT64, seed=seed)


@composite(same="x", indices="key counter", raw=True)
def shuffle(x: Value, key: Value | None = None, counter: Value | None = None, *, seed: Seed = None) -> Value:
    """`x` in a random order along its first axis."""
    return gather(x, top_k(_fractions(shape(x)[:1], key, counter, seed), shape(x)[0])[1])


@composite(same="logits", kinds=REAL, indices="count key")
def multinomial(logits: Value, count: Value, key: Value | None = None, *, seed: Seed = None) -> Value:
    """`count` classes for each row of `logits`, drawn with the probabilities that its softmax gives."""
    dims_like(logits, (None, None), "logits")
    logits = logits.astype(FLOAT64)
    logits = where(is_inf(logits) | is_nan(logits), float("-inf"), logits)
    totals = cumsum(exp(logits - reduce_max(logits, [1], keepdims=True)), 1)
    draws = _fractions(vector(shape(logits)[0], count), key, None, seed)
    return searchsorted(totals, draws * totals[:, -1:], side="right").astype(INT64)


@composite(same="x", kinds=FLOAT)
def dropout(x: Value, rate: Value, training: Value, *, seed: Seed = None) -> Values:
    """While `training`, `x` with a share `rate` of it zeroed and the rest scaled up to match; and what was kept."""
    check_scalar(rate, "the rate")
    check(rate.static is None or 0 <= rate.static.item() < 1, f"the rate must be in [0, 1), not {rate.static}")
    rate = where(scalar(training), scalar(rate).astype(FLOAT64), 0)
    kept = _fractions(shape(x), None, None, seed) >= rate
    return x * kept.astype(x.dtype) * (1 / (1 - rate)).astype(x.dtype), kept
