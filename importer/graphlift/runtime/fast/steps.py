"""A step is one call of a kernel: which kernel, on which arguments, for how many items of work."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import cache
from itertools import count
from typing import Any, NamedTuple

from graphlift.runtime.fast.language import Term, function_text
from graphlift.runtime.fast.pointers import ELEMENTS, Pointer
from graphlift.runtime.fast.sizes import Length, Size
from graphlift.runtime.fast.tensors import Tensor


class Step(NamedTuple):
    code: str
    items: Length  # which threads may work on in any order
    cost: Length  # of one item, in operations on an element
    arguments: list[Length | Tensor]


class Declined(Exception):
    """The kernels do not take these inputs, so NumPy gets them."""


# A kernel sets this where it meets numbers that it does not take.
REFUSAL = Tensor.new((), "int64")


class _Slot:
    """Stands for an argument that is read when the kernel runs: a tensor of some `dtype`, or a length."""

    def __init__(self, dtype: str | None) -> None:
        self.dtype = dtype


_SLOTS = {dtype: _Slot(dtype) for dtype in (None, *ELEMENTS)}


def kernel(body: Callable[..., None]) -> Callable[..., Step]:
    """Makes `body(start, stop, *arguments, **settings)` a `step(items, cost, *arguments, **settings)`.

    The body works on the items from `start` to `stop`. Among its arguments, and within tuples, a length reaches it as
    a `Term` and a tensor as a `Pointer`. The settings and all else reach it as they are: each choice is compiled once.
    """

    @cache
    def code(outline: tuple[Any, ...], **settings: Hashable) -> str:
        def function(record: Term, bases: Term, start: Term, stop: Term) -> None:
            body(start, stop, *_read(outline, Pointer(record, "int64"), Pointer(bases, "int64"), count()), **settings)

        return function_text(function, 4)

    def step(items: Length, cost: Length, *arguments: Any, **settings: Hashable) -> Step:
        found: list[Length | Tensor] = []
        return Step(code(_outline(arguments, found), **settings), items, cost, found)

    return step


def _rebuilt(group: Any, members: list[Any]) -> Any:
    return group._make(members) if hasattr(group, "_make") else tuple(members)


def _outline(argument: Any, found: list[Length | Tensor]) -> Any:
    """`argument` with a slot for each length and tensor, which go to `found`."""
    if type(argument) in (int, Size, Tensor):
        found.append(argument)
        return _SLOTS[argument.dtype if type(argument) is Tensor else None]
    if isinstance(argument, tuple | list):
        return _rebuilt(argument, [_outline(member, found) for member in argument])
    return argument


def _read(outline: Any, record: Pointer, bases: Pointer, places: Iterator[int]) -> Any:
    """In the record, a length is one number. A tensor is two: which of the `bases` it starts from, and how far on."""
    if isinstance(outline, _Slot):
        number = record[next(places)]
        return number if outline.dtype is None else Pointer(bases[number] + record[next(places)], outline.dtype)
    if isinstance(outline, tuple):
        return _rebuilt(outline, [_read(member, record, bases, places) for member in outline])
    return outline
