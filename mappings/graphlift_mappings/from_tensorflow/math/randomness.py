"""Random ops. Each comes seeded by attributes, and stateless: by a pair of seeds, or by a key and a counter."""

from __future__ import annotations

import math
import warnings

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.formats.tensorflow.resources import Handle, Variable
from graphlift.ir import DType, Value
from graphlift.ir.dtypes import FLOAT64, INT32, INT64
from graphlift.ir.tracing import current_origin
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import Seed, Values, provided, scalar, vector

_PHILOX, _AUTOMATIC = 1, 3


def _seed(seed: int, seed2: int) -> Seed:
    return (seed, seed2) if seed or seed2 else None


def _philox(key: Value, counter: Value, algorithm: Value) -> Values:
    if algorithm.require("the algorithm").item() not in (_PHILOX, _AUTOMATIC):
        raise UnsupportedError("only the Philox algorithm is supported")
    return key, counter[:2]


def _warn_of_other_values(is_seeded: object = True) -> None:
    if is_seeded:
        warnings.warn(f"{current_origin.get()} draws from TensorFlow's distribution, but not its values", stacklevel=2)


def _without_parameters(distribution: str, seeded: str | None, stateless: str) -> None:
    def by_attributes(shape: Value, *, dtype: DType, seed: int, seed2: int) -> Value:
        return ops.random(shape, distribution=distribution, dtype=dtype, seed=_seed(seed, seed2))

    @tensorflow.op(stateless, to=ops.random)
    def by_seeds(shape: Value, seeds: Value, *, dtype: DType) -> Value:
        return ops.random(shape, key=seeds, distribution=distribution, dtype=dtype)

    @tensorflow.op(f"{stateless}V2", to=ops.random)
    def by_key(shape: Value, key: Value, counter: Value, algorithm: Value, *, dtype: DType) -> Value:
        return ops.random(shape, None, None, *_philox(key, counter, algorithm), distribution=distribution, dtype=dtype)

    if seeded:
        tensorflow.op(seeded, to=ops.random)(by_attributes)


_without_parameters("uniform", "RandomUniform", "StatelessRandomUniform")
_without_parameters("normal", "RandomStandardNormal", "StatelessRandomNormal")
_without_parameters("truncated_normal", "TruncatedNormal", "StatelessTruncatedNormal")
_without_parameters("integer", None, "StatelessRandomUniformFullInt")

tensorflow.same(StatelessRandomGetKeyCounter=ops.random_key)
tensorflow.op("StatelessRandomGetAlg")(lambda: ops.constant(_PHILOX, INT32))
tensorflow.op("StatelessRandomGetKeyCounterAlg")(lambda seeds: (*ops.random_key(seeds), ops.constant(_PHILOX, INT32)))


@tensorflow.op("RngReadAndSkip")
def read_and_skip(handle: Handle, algorithm: Value, count: Value) -> Value:
    """A `tf.random.Generator` holds a counter of two words and a key, and sets 256 steps aside for each sample."""
    if not isinstance(handle, Variable):
        raise UnsupportedError("the generator's state is not one variable")
    state = ops.ensure_shape(handle.read(), dims=[3])
    key, (low, high) = _philox(state[2:], state, algorithm)
    moved = low + scalar(count).astype(INT64) * 256
    handle.state = (vector(moved, high + ((low < 0) & (moved >= 0)).astype(INT64), key),)
    return state


@tensorflow.op("RandomUniformInt", to=ops.random)
def integers(shape: Value, low: Value, high: Value, *, seed: int, seed2: int) -> Value:
    return ops.random(shape, low, high, distribution="integer", dtype=low.dtype, seed=_seed(seed, seed2))


@tensorflow.op("StatelessRandomUniformInt", to=ops.random)
def integers_by_seeds(shape: Value, seeds: Value, low: Value, high: Value) -> Value:
    return ops.random(shape, low, high, seeds, distribution="integer", dtype=low.dtype)


@tensorflow.op("StatelessRandomUniformIntV2", to=ops.random)
def integers_by_key(shape: Value, key: Value, counter: Value, algorithm: Value, low: Value, high: Value) -> Value:
    return ops.random(shape, low, high, *_philox(key, counter, algorithm), distribution="integer", dtype=low.dtype)


def _with_parameter(distribution: str, dtype: DType, shape: Value, a: Value, *key: Value, seed: Seed = None) -> Value:
    _warn_of_other_values(key or seed)
    dims = shape if key else vector(shape, ops.shape(a))
    return ops.random(dims, a, None, *key, distribution=distribution, dtype=dtype, seed=seed)


@tensorflow.op("RandomGamma", to=ops.random)
def gamma(shape: Value, alpha: Value, *, seed: int, seed2: int) -> Value:
    return _with_parameter("gamma", alpha.dtype, shape, alpha, seed=_seed(seed, seed2))


@tensorflow.op("StatelessRandomGammaV2", to=ops.random)
def gamma_by_seeds(shape: Value, seeds: Value, alpha: Value) -> Value:
    return _with_parameter("gamma", alpha.dtype, shape, alpha, seeds)


@tensorflow.op("StatelessRandomGammaV3", to=ops.random)
def gamma_by_key(shape: Value, key: Value, counter: Value, algorithm: Value, alpha: Value) -> Value:
    return _with_parameter("gamma", alpha.dtype, shape, alpha, *_philox(key, counter, algorithm))


@tensorflow.op("RandomPoissonV2", to=ops.random)
def poisson(shape: Value, rate: Value, *, dtype: DType, seed: int, seed2: int) -> Value:
    return _with_parameter("poisson", dtype, shape, rate, seed=_seed(seed, seed2))


@tensorflow.op("StatelessRandomPoisson", to=ops.random)
def poisson_by_seeds(shape: Value, seeds: Value, rate: Value, *, dtype: DType) -> Value:
    return _with_parameter("poisson", dtype, shape, rate, seeds)


@tensorflow.op("StatelessRandomBinomial", to=ops.random)
def binomial(shape: Value, seeds: Value, counts: Value, chances: Value, *, dtype: DType) -> Value:
    _warn_of_other_values()
    return ops.random(shape, counts, chances, seeds, distribution="binomial", dtype=dtype)


def _between(fractions: Value, *parameters: Value) -> Value:
    """Normal samples within bounds, by the inverse of the distribution function. Its lower tail is the precise one."""
    mean, deviation, low, high = (x.astype(FLOAT64) for x in parameters)
    step = ops.where(low - mean > mean - high, -deviation, deviation)
    start, end = (ops.erfc((mean - bound) / step / math.sqrt(2)) / 2 for bound in (low, high))
    is_sound = (deviation > 0) & (low < high) & (start + end > 0)
    start = provided(
        start, is_sound, "needs stddev > 0 and minval < maxval, with a bound within 37 standard deviations of the mean"
    )
    return ops.clip(mean + step * ops.ndtri(start + fractions * (end - start)), low, high).astype(parameters[0].dtype)


@tensorflow.op("ParameterizedTruncatedNormal")
def bounded_normal(shape: Value, *parameters: Value, seed: int, seed2: int) -> Value:
    _warn_of_other_values(_seed(seed, seed2))
    fractions = ops.random(shape, distribution="uniform", dtype=FLOAT64, seed=_seed(seed, seed2))
    return _between(fractions, *(ops.reshape(x, [-1] + [1] * (fractions.rank - 1)) for x in parameters))


@tensorflow.op("StatelessParameterizedTruncatedNormal")
def bounded_normal_by_seeds(shape: Value, seeds: Value, *parameters: Value) -> Value:
    _warn_of_other_values()
    return _between(ops.random(shape, key=seeds, distribution="uniform", dtype=FLOAT64), *parameters)


@tensorflow.op("RandomShuffle", to=ops.shuffle)
def shuffle(x: Value, *, seed: int, seed2: int) -> Value:
    _warn_of_other_values(_seed(seed, seed2))
    return x if x.shape == () else ops.shuffle(x, seed=_seed(seed, seed2))


@tensorflow.op("StatelessShuffle", to=ops.shuffle)
def shuffle_by_key(x: Value, key: Value, counter: Value, algorithm: Value) -> Value:
    _warn_of_other_values()
    return x if x.shape == () else ops.shuffle(x, *_philox(key, counter, algorithm))


# TensorFlow's own seeded draws depend on how it shares the rows out among its threads.
@tensorflow.op("Multinomial", to=ops.multinomial)
def multinomial(logits: Value, count: Value, *, seed: int, seed2: int, output_dtype: DType) -> Value:
    _warn_of_other_values(_seed(seed, seed2))
    return ops.multinomial(logits, count, seed=_seed(seed, seed2)).astype(output_dtype)


@tensorflow.op("StatelessMultinomial", to=ops.multinomial)
def multinomial_by_seeds(logits: Value, count: Value, seeds: Value, *, output_dtype: DType) -> Value:
    _warn_of_other_values()
    return ops.multinomial(logits, count, seeds).astype(output_dtype)
