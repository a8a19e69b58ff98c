"""Random ops, with their seeds."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import DType, Type, Value
from graphlift.ir.dtypes import INT32, INT64
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import UINT64, Seed, scalar, vector, whole_seed

node = to_tensorflow.node

_PHILOX = np.int32(1)
# The op that is seeded by attributes, by a pair of seeds, and by a key and a counter.
_NAMES = {
    "uniform": ("RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2"),
    "normal": ("RandomStandardNormal", "StatelessRandomNormal", "StatelessRandomNormalV2"),
    "truncated_normal": ("TruncatedNormal", "StatelessTruncatedNormal", "StatelessTruncatedNormalV2"),
    "integer": ("RandomUniformInt", "StatelessRandomUniformInt", "StatelessRandomUniformIntV2"),
    "unbounded integer": (None, "StatelessRandomUniformFullInt", "StatelessRandomUniformFullIntV2"),
    "gamma": ("RandomGamma", "StatelessRandomGammaV2", "StatelessRandomGammaV3"),
    "poisson": ("RandomPoissonV2", "StatelessRandomPoisson", None),
    "binomial": (None, "StatelessRandomBinomial", None),
}


def _seeds(seed: Seed) -> dict[str, Any]:
    # Two zeros would mean no seed.
    pair = (whole_seed(seed), 1) if isinstance(seed, int | float) else seed or ()
    return dict(zip(("seed", "seed2"), pair))


@to_tensorflow.op(ops.random, to="RandomUniform")
def random(
    shape: Value,
    a: Value | None,
    b: Value | None,
    key: Value | None,
    counter: Value | None,
    *,
    distribution: str,
    dtype: DType,
    seed: Seed,
) -> Value:
    kind = "unbounded integer" if distribution == "integer" and a is None else distribution
    stream: list[Any] = [] if key is None else [key]
    if stream and counter is not None:
        stream += [counter, _PHILOX]
    if (name := _NAMES[kind][min(len(stream), 2)]) is None:
        raise UnsupportedError(f"TensorFlow has no op for {kind} samples that is seeded in this way")
    shape = vector(shape)
    parameters = [x if distribution in ("poisson", "binomial") else x.astype(dtype) for x in (a, b) if x is not None]
    if len(parameters) == 1:
        leading, trailing = ops.split(shape, [shape.length(0) - parameters[0].rank, parameters[0].rank])
        shape, parameters = shape if stream else leading, [ops.broadcast(parameters[0], trailing)]
    return node(name, shape.astype(INT32), *stream, *parameters, like=Type(dtype), **_seeds(seed))


@to_tensorflow.op(ops.random_key, to="StatelessRandomGetKeyCounter")
def random_key(seeds: Value) -> Any:
    return to_tensorflow.nodes("StatelessRandomGetKeyCounter", seeds.astype(INT64), like=[Type(UINT64)] * 2)


@to_tensorflow.op(ops.shuffle, to="RandomShuffle")
def shuffle(x: Value, key: Value | None, counter: Value | None, *, seed: Seed) -> Value:
    if key is None:
        return node("RandomShuffle", x, **_seeds(seed))
    return node("StatelessShuffle", x, *(ops.random_key(key) if counter is None else (key, counter)), _PHILOX)


@to_tensorflow.op(ops.multinomial, to="Multinomial")
def multinomial(logits: Value, count: Value, key: Value | None, *, seed: Seed) -> Value:
    if key is None:
        return node("Multinomial", logits, scalar(count).astype(INT32), like=Type(INT64), **_seeds(seed))
    return node("StatelessMultinomial", logits, scalar(count).astype(INT32), key, like=Type(INT64))
