"""Random ops. ONNX leaves the generator open, so a seed only makes an engine repeat itself."""

from __future__ import annotations

from collections.abc import Sequence

from graphlift import ops
from graphlift.formats.onnx.types import to_dtype
from graphlift.ir import DType, Value, dtypes
from graphlift.mapping import onnx
from graphlift.ops.helpers import vector


def _dtype(code: int | None, like: Value) -> DType:
    return like.dtype if code is None else to_dtype(code)


def _draw(distribution: str, shape: Value, dtype: DType, seed: float | None, scale: float, offset: float) -> Value:
    samples = ops.random(shape, distribution=distribution, dtype=dtype, seed=seed)
    return samples if (scale, offset) == (1, 0) else samples * scale + offset


@onnx.op("RandomUniform", to=ops.random)
def uniform(*, shape: Sequence[int], dtype: int, low: float, high: float, seed: float | None = None) -> Value:
    return _draw("uniform", vector(shape), to_dtype(dtype), seed, high - low, low)


@onnx.op("RandomUniformLike", to=ops.random)
def uniform_like(x: Value, *, low: float, high: float, dtype: int | None = None, seed: float | None = None) -> Value:
    return _draw("uniform", ops.shape(x), _dtype(dtype, x), seed, high - low, low)


@onnx.op("RandomNormal", to=ops.random)
def normal(*, shape: Sequence[int], dtype: int, mean: float, scale: float, seed: float | None = None) -> Value:
    return _draw("normal", vector(shape), to_dtype(dtype), seed, scale, mean)


@onnx.op("RandomNormalLike", to=ops.random)
def normal_like(x: Value, *, mean: float, scale: float, dtype: int | None = None, seed: float | None = None) -> Value:
    return _draw("normal", ops.shape(x), _dtype(dtype, x), seed, scale, mean)


@onnx.op("Bernoulli")
def bernoulli(p: Value, *, dtype: int | None = None, seed: float | None = None) -> Value:
    draws = ops.random(ops.shape(p), distribution="uniform", dtype=dtypes.widened(p.dtype), seed=seed)
    return (draws < p.astype(draws.dtype)).astype(_dtype(dtype, p))


@onnx.op("Multinomial", to=ops.multinomial)
def multinomial(logits: Value, *, sample_size: int, dtype: int, seed: float | None = None) -> Value:
    return ops.multinomial(logits, sample_size, seed=seed).astype(to_dtype(dtype))
