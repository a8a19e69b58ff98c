"""Random numbers that a key or TensorFlow's seeds determine, as the arithmetic of its Philox generator."""

from __future__ import annotations

import warnings
from typing import Any

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import DType, Value
from graphlift.ir.tracing import current_origin
from graphlift.mapping.export import exporting, to_any
from graphlift.ops.helpers import Seed, in_loop, seeded_stream, vector
from graphlift.ops.math import philox


@to_any.op(ops.random)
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
) -> Any:
    target = exporting.get().target
    if distribution not in philox.DISTRIBUTIONS:
        raise UnsupportedError(f"{target} has no {distribution} distribution")
    if isinstance(seed, tuple):
        if in_loop.get():
            raise UnsupportedError(
                f"{target} cannot continue TensorFlow's seeded stream from one pass of a loop to the next"
            )
        warnings.warn(
            f"seeded {current_origin.get() or 'random op'} will repeat its first values on every run", stacklevel=2
        )
        key, counter = map(Value.of, seeded_stream(seed))
    if key is None:
        return NotImplemented
    key, counter = philox.key_and_counter(key) if counter is None else (key, counter)
    shape = vector(shape)
    samples = philox.sample(distribution, dtype, ops.reduce_prod(shape), key, counter, a, b)
    return ops.reshape(samples, shape).astype(dtype)
