"""Random ops. ONNX's generators are not TensorFlow's, so what TensorFlow's seeds determine is left to `to_any`."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import DType, Type, Value
from graphlift.ir.dtypes import BOOL, FLOAT32, FLOAT64, INT64
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import Seed, scalar, vector
from graphlift.ops.math import philox


@to_onnx.op(ops.random, to="RandomUniform")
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
    if key is not None or isinstance(seed, tuple) or distribution not in philox.DISTRIBUTIONS:
        return NotImplemented
    if distribution in ("uniform", "normal") and to_onnx.runs("RandomUniformLike", FLOAT32):
        return _draw(distribution, vector(shape), dtype, seed)
    return ops.random(shape, a, b, _random_seeds(seed), distribution=distribution, dtype=dtype)


def _random_seeds(seed: Seed) -> Value:
    """For Philox, where ONNX has no op for a distribution. From opset 22 on, ONNX Runtime has only Dropout."""
    if to_onnx.runs("RandomUniformLike", FLOAT32):
        return (_draw("uniform", vector(2), FLOAT64, seed) * philox.WORD).astype(INT64)
    _, bits = ops.dropout(ops.constant(np.ones((2, 32), FLOAT32)), 0.5, True, seed=seed)
    return ops.reduce_sum(bits.astype(INT64) * (1 << np.arange(32)), [1])


def _draw(distribution: str, shape: Value, dtype: DType, seed: Seed) -> Value:
    name, real = f"Random{distribution.title()}", FLOAT64 if dtype == FLOAT64 else FLOAT32
    if shape.static is not None and shape.static.size:
        samples = to_onnx.node(name, shape=shape.static.tolist(), dtype=real, seed=seed, like=Type(real))
    else:
        samples = to_onnx.node(f"{name}Like", ops.fill(shape, 0, dtype=real), dtype=real, seed=seed)
    if distribution == "uniform" and dtype != real:
        steps = 1 << philox.MANTISSA_BITS[dtype.name]  # rounding down to the dtype keeps 1 out
        samples = ops.floor(samples * steps) / steps
    return samples.astype(dtype)


@to_onnx.op(ops.multinomial, to="Multinomial")
def multinomial(logits: Value, count: Value, key: Value | None, *, seed: Seed) -> Any:
    if (
        key is not None
        or isinstance(seed, tuple)
        or count.static is None
        or not to_onnx.runs("Multinomial", logits.dtype)
    ):
        return NotImplemented
    size = count.static.item()
    return to_onnx.node("Multinomial", logits, sample_size=size, dtype=INT64, seed=seed, like=Type(INT64))


@to_onnx.op(ops.dropout, to="Dropout")
def dropout(x: Value, rate: Value, training: Value, *, seed: Seed) -> Any:
    if isinstance(seed, tuple):
        return NotImplemented
    whole = None if seed is None else int(seed)
    return to_onnx.nodes("Dropout", x, scalar(rate), scalar(training), seed=whole, like=[Type(x.dtype), Type(BOOL)])
