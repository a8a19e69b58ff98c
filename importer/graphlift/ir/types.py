"""What is known of a value before the graph runs: its dtype, and as much of its shape as can be told."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeAlias

from graphlift.errors import OpError
from graphlift.ir import dtypes
from graphlift.ir.dtypes import DType

# A symbol ("batch") is a label, never a proof: files give one name to dimensions that differ.
Dim: TypeAlias = int | str | None
Dims: TypeAlias = tuple[Dim, ...]
Shape: TypeAlias = Dims | None


@dataclass(frozen=True, slots=True)
class Type:
    """A tensor's type or, with `nest`, that of a container of such tensors."""

    dtype: DType
    shape: Shape = None
    nest: tuple[str, ...] = ()  # outermost first, of "list", "optional", and "map" or "string_map" by their keys
    blank: bool = False  # a container that holds nothing yet, so that its type gives way in a join

    def __str__(self) -> str:
        text = _spelled(self.dtype, self.shape)
        for container in reversed(self.nest):
            text = f"{container}<{text}>"
        return text

    @property
    def size(self) -> int | None:
        return _size(self.shape)

    @property
    def nbytes(self) -> int | None:
        return None if self.nest or (size := _size(self.shape)) is None else size * self.dtype.itemsize

    @property
    def is_static(self) -> bool:
        return not self.nest and _is_known(self.shape)

    def with_shape(self, shape: Iterable[Dim] | None) -> Type:
        dims = None if shape is None else tuple(shape)
        return self if dims is self.shape else Type(self.dtype, dims, self.nest, self.blank)

    def with_dtype(self, dtype: DType) -> Type:
        return Type(dtype, self.shape, self.nest, self.blank)

    def inside(self, container: str) -> Type:
        return Type(self.dtype, self.shape, (container, *self.nest))

    @property
    def element(self) -> Type:
        return Type(self.dtype, self.shape, self.nest[1:])


# A graph has few shapes, and asks about each many times.
@lru_cache(maxsize=4096)
def _size(shape: Shape) -> int | None:
    count = None if shape is None else product(shape)
    return count if isinstance(count, int) else None


@lru_cache(maxsize=4096)
def _is_known(shape: Shape) -> bool:
    return shape is not None and all(isinstance(dim, int) for dim in shape)


@lru_cache(maxsize=4096)
def _spelled(dtype: DType, shape: Shape) -> str:
    """Rules word their messages before they know whether they will need them."""
    return dtypes.name(dtype) + show(shape)


def show(shape: Sequence[Dim] | None) -> str:
    return "[...]" if shape is None else f"[{', '.join('?' if dim is None else str(dim) for dim in shape)}]"


def product(dims: Sequence[Dim]) -> Dim:
    if 0 in dims:
        return 0
    numbers = [dim for dim in dims if isinstance(dim, int)]
    if len(numbers) == len(dims):
        return math.prod(numbers)
    rest = [dim for dim in dims if dim != 1]
    return rest[0] if len(rest) == 1 else None


def total(dims: Sequence[Dim]) -> Dim:
    numbers = [dim for dim in dims if isinstance(dim, int)]
    return sum(numbers) if len(numbers) == len(dims) else None


def normal_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise OpError(f"axis {axis} is out of range for rank {rank}")
    return int(axis % rank)


def merge_dims(a: Dim, b: Dim, what: str = "dimensions") -> Dim:
    """The better known of two dimensions that must be equal."""
    if isinstance(a, int) and isinstance(b, int) and a != b:
        raise OpError(f"{what} differ: {a} and {b}")
    return b if a is None or isinstance(b, int) else a


def compatible(a: Shape, b: Shape) -> bool:
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(x == y or not (isinstance(x, int) and isinstance(y, int)) for x, y in zip(a, b))


@lru_cache(maxsize=4096)
def merge_shapes(a: Shape, b: Shape, what: str = "shapes") -> Shape:
    """All that is known from two shapes that must be equal."""
    if not compatible(a, b):
        raise OpError(f"{what} differ: {show(a)} and {show(b)}")
    if a is None or b is None:
        return b if a is None else a
    return tuple(map(merge_dims, a, b))


@lru_cache(maxsize=4096)
def broadcast_shapes(*shapes: Shape) -> Shape:
    if shapes.count(shapes[0]) == len(shapes):
        return shapes[0]
    known = [shape for shape in shapes if shape is not None]
    rank = max(map(len, known))
    result: list[Dim] = []
    for column in zip(*((1,) * (rank - len(shape)) + shape for shape in known)):
        wide = set(column) - {1}
        numbers = {dim for dim in wide if isinstance(dim, int)}
        if len(numbers) > 1:
            raise OpError(f"shapes {' and '.join(map(show, shapes))} do not broadcast")
        choices = numbers or wide or {1}
        result.append(choices.pop() if len(choices) == 1 else None)
    return tuple(result) if len(known) == len(shapes) else None


def join(a: Type, b: Type) -> Type:
    """The type of a value that is either an `a` or a `b`."""
    if a.blank != b.blank and a.nest[:1] == b.nest[:1]:
        return b if a.blank else a
    if a.dtype != b.dtype or a.nest != b.nest:
        raise OpError(f"one value cannot be both {a} and {b}")
    if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
        return replace(a, shape=None)
    return a.with_shape(x if x == y else None for x, y in zip(a.shape, b.shape))
