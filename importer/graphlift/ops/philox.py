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
from graphlift.ir.dtypes import FLOAT32, FLOAT64
from graphlift.ops.creation import arange
from graphlift.ops.elementwise import cos, log, maximum, sin, sqrt
from graphlift.ops.shapes import reshape, stack

UINT64: DType = np.dtype(np.uint64)
WORD = 1 << 32
MANTISSA_BITS = {"float16": 10, "bfloat16": 7, "float32": 23, "float64": 52}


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


def _stream(key: Any, counter: Any, blocks: Any) -> Any:
    """The words of so many `blocks`, from the 128-bit `counter` on."""
    carry, counters = arange(0, blocks, 1).astype(UINT64), []
    for word in words(counter[0], counter[1]):
        low, carry = words(word + carry)
        counters.append(low)
    return reshape(stack(*scramble(counters, words(key[0])), axis=1), [-1])


def bounded(bits: Any, low: Any, high: Any) -> Any:
    """Random `bits` brought into [low, high), if there are bounds. uint64 wraps, so they may be negative."""
    return bits if low is None else low.astype(UINT64) + bits % (high.astype(UINT64) - low.astype(UINT64))


def sample(distribution: str, dtype: DType, count: Any, key: Any, counter: Any, low: Any, high: Any) -> Any:
    """A vector of `count` uniform, normal or integer samples."""
    is_long = dtype.itemsize == 8
    stream = _stream(key, counter, (count + 1) // 2 if is_long else (count + 3) // 4)
    if distribution == "integer":
        bits = stream[::2] + stream[1::2] * WORD if is_long else stream
        return bounded(bits[:count], low, high)
    real = FLOAT64 if is_long else FLOAT32
    steps = 1 << MANTISSA_BITS[(dtype if distribution == "uniform" else real).name]
    uniform = ((stream[::2] * WORD + stream[1::2] if is_long else stream) & (steps - 1)).astype(real) / steps
    if distribution == "uniform":
        return uniform[:count]
    radius = sqrt(log(maximum(uniform[::2], 1e-7)) * -2)
    angle = (uniform[1::2].astype(FLOAT64) * (2 * math.pi)).astype(real)
    return reshape(stack(sin(angle) * radius, cos(angle) * radius, axis=1), [-1])[:count]
