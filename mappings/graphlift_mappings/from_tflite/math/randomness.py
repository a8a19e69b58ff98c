"""Random ops. With seeds, they draw TensorFlow's numbers."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import DType, Value
from graphlift.mapping import tflite
from graphlift_mappings.from_tflite.borrowing import as_tensorflow


def _random(name: str, op: str) -> None:
    @tflite.op(name, to=ops.random)
    def row(shape: Value, *, seed: int, seed2: int, result_dtype: DType) -> Any:
        return as_tensorflow(op, shape, dtype=result_dtype, seed=seed, seed2=seed2)


_random("RANDOM_UNIFORM", "RandomUniform")
_random("RANDOM_STANDARD_NORMAL", "RandomStandardNormal")


@tflite.op("MULTINOMIAL", to=ops.multinomial)
def multinomial(logits: Value, count: Value, *, seed: int, seed2: int, result_dtype: DType) -> Any:
    return as_tensorflow("Multinomial", logits, count, seed=seed, seed2=seed2, output_dtype=result_dtype)
