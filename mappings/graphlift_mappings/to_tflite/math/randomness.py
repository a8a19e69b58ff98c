"""Random numbers that are not keyed. LiteRT has TensorFlow's generator."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import DType, Type, Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import Seed, whole_seed
from graphlift_mappings.to_tflite.array.integers import int32_vector

_NAMES = {"uniform": "RANDOM_UNIFORM", "normal": "RANDOM_STANDARD_NORMAL"}


@to_tflite.op(ops.random, to="RANDOM_UNIFORM")
def random(shape: Value, *others: Value | None, distribution: str, dtype: DType, seed: Seed) -> Value:
    if distribution not in _NAMES or dtype != FLOAT32 or any(x is not None for x in others):
        raise UnsupportedError("LiteRT has no random numbers but uniform and normal float32 ones without a key")
    pair = (whole_seed(seed), 1) if isinstance(seed, int | float) else seed or ()  # two zeros would mean no seed
    seeds: dict[str, Any] = dict(zip(("seed", "seed2"), pair))
    return to_tflite.node(_NAMES[distribution], int32_vector(shape), like=Type(dtype), **seeds)
