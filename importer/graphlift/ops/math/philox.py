"""Philox4x32-10 (Salmon et al., 2011), and how TensorFlow turns its words into numbers.

These functions take arrays or graph values alike, so one definition runs an op and exports it exactly. A word is 32
bits, held in a uint64 so that a product of two fits.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.ir import DType
from graphlift.ir.dtypes import FLOAT32, FLOAT64, INT32
from graphlift.ops.array.creation import count_to
from graphlift.ops.array.shapes import reshape, stack
from graphlift.ops.math.elementwise import cos, equal, log, maximum, sin, sqrt, where
from graphlift.ops.math.reductions import reduce_sum
from graphlift.ops.math.scans import cumsum

UINT64: DType = np.dtype(np.uint64)
WORD = 1 << 32
MANTISSA_BITS = {"float16": 10, "bfloat16": 7, "float32": 23, "float64": 52}
DISTRIBUTIONS = ("uniform", "normal", "truncated_normal", "integer")

# TensorFlow sets this many words aside for each truncated sample.
RESERVE = 256
# With this many blocks, the chance of finding too few samples within the bounds is below 1e-13.
_TRIES = 6


def words(*numbers: Any) -> list[Any]:
    """The low and the high word of each uint64."""
    return [word for number in numbers for word in (number & (WORD - 1), number // WORD)]


def scramble(counter: Sequence[Any], key: Sequence[Any]) -> Sequence[Any]:
    """Four random words from the four of a `counter` and the two of a `key`."""
    for _ in range(10):
        low0, high0, low1, high1 = words(counter[0] * 0xD2511F53, counter[2] * 0xCD9E8D57)
        counter = high1 ^ counter[1] ^ key[0], low1, high0 ^ counter[3] ^ key[1], low0
        key = (key[0] + 0x9E3779B9) & (WORD - 1), (key[1] + 0xBB67AE85) & (WORD - 1)
    return counter


def key_and_counter(seeds: Any) -> tuple[Any, Any]:
    """What TensorFlow's stateless ops derive from a pair of `seeds`."""
    seeds = seeds.astype(UINT64)
    mixed = scramble(words(seeds[0], seeds[1]), [0x3EC8F720, 0x02461E29])
    return stack(mixed[0] + mixed[1] * WORD), stack(np.uint64(0), mixed[2] + mixed[3] * WORD)


def bounded(bits: Any, low: Any, high: Any) -> Any:
    """Random `bits` brought into [low, high), if there are bounds. uint64 wraps, so they may be negative."""
    return bits if low is None else low.astype(UINT64) + bits % (high.astype(UINT64) - low.astype(UINT64))


def sample(distribution: str, dtype: DType, count: Any, key: Any, counter: Any, low: Any, high: Any) -> Any:
    """A vector of `count` samples of one of the `DISTRIBUTIONS`."""
    is_long = dtype.itemsize == 8
    real, per_block = (FLOAT64, 2) if is_long else (FLOAT32, 4)
    blocks = count_to((count + per_block - 1) // per_block)
    if distribution == "truncated_normal":
        tries = reshape(blocks[:, None] * (per_block * RESERVE // 4) + np.arange(_TRIES), [-1])
        candidates = reshape(_normal(_stream(key, counter, tries), real), [-1, _TRIES * per_block])
        places = cumsum((abs(candidates) < 2).astype(INT32), 1) * (abs(candidates) < 2).astype(INT32)
        picks = [reduce_sum(where(equal(places, place + 1), candidates, 0), [1]) for place in range(per_block)]
        return reshape(stack(*picks, axis=1), [-1])[:count]
    stream = _stream(key, counter, blocks)
    if distribution == "integer":
        return bounded((stream[::2] + stream[1::2] * WORD if is_long else stream)[:count], low, high)
    return (_uniform(stream, dtype) if distribution == "uniform" else _normal(stream, real))[:count]


def _stream(key: Any, counter: Any, blocks: Any) -> Any:
    """The words of the `blocks`, which are numbered from the 128-bit `counter` on."""
    carry, counters = blocks.astype(UINT64), []
    for word in words(counter[0], counter[1]):
        low, carry = words(word + carry)
        counters.append(low)
    return reshape(stack(*scramble(counters, words(key[0])), axis=1), [-1])


def _uniform(stream: Any, dtype: DType) -> Any:
    steps = 1 << MANTISSA_BITS[dtype.name]
    bits, real = (stream[::2] * WORD + stream[1::2], FLOAT64) if dtype == FLOAT64 else (stream, FLOAT32)
    return (bits & (steps - 1)).astype(real) / steps


def _normal(stream: Any, dtype: DType) -> Any:
    """By the Box-Muller transform."""
    uniform = _uniform(stream, dtype)
    radius = sqrt(log(maximum(uniform[::2], 1e-7)) * -2)
    angle = (uniform[1::2].astype(FLOAT64) * (2 * math.pi)).astype(dtype)
    return reshape(stack(sin(angle) * radius, cos(angle) * radius, axis=1), [-1])
