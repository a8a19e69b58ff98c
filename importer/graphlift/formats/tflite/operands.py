"""What a row of the table from TensorFlow Lite gets beside plain values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Array, DType, Value, dtypes


@dataclass(frozen=True, eq=False)
class Quantization:
    """Codes of `dtype` that stand for `(code - zero) * scale`: with one scale, or one for each slice or block."""

    dtype: DType
    scales: Array  # float32
    zeros: Array  # int64, in the shape of the scales
    axis: int = 0
    block_size: int = 0

    @property
    def scale(self) -> np.float32:
        """For kernels that take one scale. It stays float32, since they round its products as such."""
        if self.scales.size != 1:
            raise UnsupportedError(f"a tensor has {self.scales.size} scales, where the op takes one")
        return np.float32(self.scales.item())

    @property
    def zero(self) -> int:
        return int(self.zeros.flat[0])

    def matches(self, other: Quantization | None) -> bool:
        """Whether both have one scale and zero point, and the same."""
        if other is None or self.scales.size != 1 or other.scales.size != 1:
            return False
        return (self.dtype, self.scale, self.zero) == (other.dtype, other.scale, other.zero)

    def quantize(self, x: Value) -> Value:
        return ops.quantize(x, *self._parameters(), dtype=self.dtype, axis=self.axis, block_size=self.block_size)

    def dequantize(self, codes: Value) -> Value:
        parameters = self._parameters()
        return ops.dequantize(codes, *parameters, dtype=dtypes.FLOAT32, axis=self.axis, block_size=self.block_size)

    def _parameters(self) -> tuple[Value, Value]:
        return Value.of(self.scales), Value.of(self.zeros.astype(self.dtype))


class Coded(NamedTuple):
    """A quantised input of an integer op."""

    codes: Value
    quantization: Quantization

    @property
    def scale(self) -> np.float32:
        return self.quantization.scale

    @property
    def zero(self) -> int:
        return self.quantization.zero

    @property
    def dtype(self) -> DType:
        return self.codes.dtype

    def centred(self, dtype: DType = dtypes.INT64) -> Value:
        """The codes less their zero point."""
        return self.codes.astype(dtype) - self.zero if self.zero else self.codes.astype(dtype)


def dequantized(*inputs: Any) -> list[Any]:
    """An op's inputs, with floats in place of those that are `Coded`."""
    return [x.quantization.dequantize(x.codes) if isinstance(x, Coded) else x for x in inputs]


class Handle(NamedTuple):
    """A variable or a hash table, by the name that `Run.variables` has it under."""

    name: str


class Run(Protocol):
    """What a row gets for its keyword parameter `run`: the subgraphs, and all that outlasts a node."""

    variables: dict[str, Value]

    def call(self, subgraph: int, arguments: Sequence[Any]) -> list[Any]: ...

    def variable(self, container: str | None, shared_name: str | None) -> Handle: ...
