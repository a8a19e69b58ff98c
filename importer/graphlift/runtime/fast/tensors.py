"""Where a tensor lies in a program's memory. Reshaping, transposing and slicing only change that description."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphlift.ir import Array, dtypes
from graphlift.runtime.fast.sizes import Length

_COPIED = 1 << 16  # elements


@dataclass(eq=False)
class Buffer:
    """The memory of a constant `array`, of an input or output, or of a result that stays inside the program."""

    size: Length  # in bytes
    array: Array | None = None
    source: Any = None  # what `array` was made from, kept so that its address is not used again


@dataclass(frozen=True, eq=False)
class Tensor:
    """`offset` and `strides` count elements. As a kernel's argument, it is a pointer to its first element."""

    buffer: Buffer
    dtype: str
    dims: tuple[Length, ...]
    strides: tuple[Length, ...]
    offset: Length = 0

    @classmethod
    def new(cls, dims: Sequence[Length], dtype: str = "float32", array: Array | None = None) -> Tensor:
        return cls(Buffer(math.prod(dims) * np.dtype(dtype).itemsize, array), dtype, tuple(dims), _packed(dims))

    @classmethod
    def of(cls, array: Array) -> Tensor:
        """A constant. A large one stays as it lies: most are weights, which are packed from there."""
        if array.size <= _COPIED or any(stride % array.itemsize for stride in array.strides):
            array = np.asarray(array, order="C")
        whole = cls.new(array.shape, dtypes.name(array.dtype), array)
        return whole.viewed(array.shape, [stride // array.itemsize for stride in array.strides])

    @property
    def size(self) -> Length:
        return math.prod(self.dims)

    @property
    def is_contiguous(self) -> bool:
        return all(dim == 1 or a == b for dim, a, b in zip(self.dims, self.strides, _packed(self.dims)))

    def viewed(self, dims: Sequence[Length], strides: Sequence[Length]) -> Tensor:
        return replace(self, dims=tuple(dims), strides=tuple(strides))

    def transposed(self, perm: Sequence[int]) -> Tensor:
        return self.viewed([self.dims[axis] for axis in perm], [self.strides[axis] for axis in perm])

    def sliced(self, axis: int, start: Length, length: Length, step: Length = 1) -> Tensor:
        dims, strides = list(self.dims), list(self.strides)
        dims[axis], strides[axis] = length, strides[axis] * step
        return Tensor(self.buffer, self.dtype, tuple(dims), tuple(strides), self.offset + start * self.strides[axis])

    def broadcast(self, dims: Sequence[Length]) -> Tensor:
        own = [0 if dim == 1 else stride for dim, stride in zip(self.dims, self.strides)]
        return self.viewed(dims, [0] * (len(dims) - len(own)) + own)

    def reshaped(self, dims: Sequence[Length]) -> Tensor | None:
        """None if no view has these `dims`."""
        if self.is_contiguous or self.size == 0:
            return self.viewed(dims, _packed(dims))
        runs, (steps,) = merged(self.dims, self.strides)
        strides, covered = [], 1
        for dim in reversed(dims):  # each axis has to lie within one run
            if dim != 1 and covered == runs[-1]:
                runs, steps, covered = runs[:-1], steps[:-1], 1
            strides.append(steps[-1] * covered)
            if (covered := covered * dim) > runs[-1]:
                return None
        return self.viewed(dims, strides[::-1])


def _packed(dims: Sequence[Length]) -> tuple[Length, ...]:
    strides = [1]
    for dim in dims[:0:-1]:
        strides.append(strides[-1] * dim)
    return tuple(strides[::-1]) if dims else ()


def merged(dims: Sequence[Length], *strides: Sequence[Length]) -> tuple[tuple[Length, ...], list[tuple[Length, ...]]]:
    """The fewest axes, but at least one, that walk through these `dims` in the same order for each of the `strides`."""
    axes: list[tuple[Length, Any]] = []
    for dim, steps in zip(dims, zip(*strides)):
        if dim == 1:
            continue
        if axes and all(outer == inner * dim for outer, inner in zip(axes[-1][1], steps)):
            dim *= axes.pop()[0]
        axes.append((dim, steps))
    lengths, columns = zip(*(axes or [(1, [0] * len(strides))]))
    return lengths, list(zip(*columns))
