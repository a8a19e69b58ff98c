"""What a list is while a graph runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from graphlift.errors import RunError
from graphlift.ir import DType, Shape

_BITS = 6
_MASK = (1 << _BITS) - 1
_Level: TypeAlias = dict[int, Any]
_EMPTY: _Level = {}


class Items:
    """An immutable list of tensors, in which a place that was never set (a hole) holds None.

    It is a tree of three levels of small dicts. A change copies one path and shares the rest, so a loop that sets an
    item on each pass stays linear even if, for a gradient, every version is kept.
    """

    __slots__ = ("_length", "_root", "dtype", "nbytes", "shape")

    def __init__(
        self, length: int, dtype: DType | None, shape: Shape = None, root: _Level = _EMPTY, nbytes: int = 0
    ) -> None:
        self._length, self._root, self.nbytes = length, root, nbytes
        self.dtype = dtype  # for zeros. None only where the list was fed empty
        self.shape = shape  # what was promised of every item

    @classmethod
    def of(cls, items: Iterable[Any], dtype: DType | None = None, shape: Shape = None) -> Items:
        """Feeds and other families' kernels give plain sequences."""
        if isinstance(items, Items):
            return items
        root: _Level = {}
        index, item, nbytes = -1, None, 0
        for index, item in enumerate(items):
            root.setdefault(index >> 2 * _BITS, {}).setdefault(index >> _BITS & _MASK, {})[index & _MASK] = item
            nbytes += size_of(item)
        return cls(index + 1, getattr(item, "dtype", dtype), shape, root, nbytes)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(self._length))

    def __getitem__(self, index: int) -> Any:
        check_index(index, self._length)
        return self._root.get(index >> 2 * _BITS, _EMPTY).get(index >> _BITS & _MASK, _EMPTY).get(index & _MASK)

    def with_item(self, index: int, item: Any) -> Items:
        check_index(index, self._length)
        top, middle = index >> 2 * _BITS, index >> _BITS & _MASK
        branch = self._root.get(top, _EMPTY)
        leaf = branch.get(middle, _EMPTY).copy()
        nbytes = self.nbytes + size_of(item) - size_of(leaf.get(index & _MASK))
        leaf[index & _MASK] = item
        return Items(self._length, self.dtype, self.shape, {**self._root, top: {**branch, middle: leaf}}, nbytes)

    def pushed(self, item: Any) -> Items:
        return self.resized(self._length + 1).with_item(self._length, item)

    def resized(self, length: int) -> Items:
        kept = self
        for index in range(length, self._length):
            kept = kept.with_item(index, None)
        return Items(length, self.dtype, self.shape, kept._root, kept.nbytes)

    def combined(self, other: Items, function: Callable[[Any, Any], Any]) -> Items:
        """`function` of the two items wherever both lists have one, and elsewhere whichever there is."""

        def merge(a: Any, b: Any, levels: int) -> Any:
            if a is None or b is None:
                return b if a is None else a
            return {**a, **{key: merge(a.get(key), b[key], levels - 1) for key in b}} if levels else function(a, b)

        nbytes = max(self.nbytes, other.nbytes)  # a lower bound; an exact count would have to walk the shared parts
        return Items(self._length, self.dtype, self.shape, merge(self._root, other._root, 3), nbytes)


def size_of(item: Any) -> int:
    """The bytes in a tensor or a list."""
    return getattr(item, "nbytes", 0)


def check_index(index: int, length: int) -> None:
    if not 0 <= index < length:
        raise RunError(f"index {index} is out of range for a list of {length}")
