"""The dims of each value in a program, as numbers and sizes. The ops' own type rules find and check them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from operator import getitem
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Array, Node, Type, Value
from graphlift.ops.core.evaluation import check_sizes, evaluate
from graphlift.runtime.fast.sizes import Length, Size, Tape
from graphlift.runtime.fast.steps import Declined

_SHORT = 128  # integers in a shape, or in other such arithmetic


def is_short(value: Value) -> bool:
    return value.type.is_static and (value.type.size or 0) <= _SHORT and value.dtype.kind in "bi"


class Inference:
    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._dims: dict[Value, tuple[Length, ...]] = {}
        self._entries: dict[Value, Array] = {}  # of the values that follow from shapes alone

    def dims(self, value: Value) -> tuple[Length, ...]:
        return self._dims.get(value, value.dims)

    def entries(self, value: Value) -> Array:
        """A value that is constant or follows from shapes, as an array of Python's numbers and of sizes."""
        return self._entries[value] if value.static is None else value.static.astype(object)

    def add_input(self, value: Value, sizes: Sequence[Size]) -> None:
        if any(isinstance(dim, int) and dim != size for dim, size in zip(value.dims, sizes, strict=True)):
            raise Declined
        self._dims[value] = self._settled(value, sizes.__getitem__)

    def add(self, node: Node) -> None:
        """For a node that computes on tensors."""
        if all(value.type.is_static for value in (*node.operands, *node.outputs)):
            return
        if node.op.traits.pointwise:
            self._dims[node.outputs[0]] = _broadcast([self.dims(x) for x in node.operands])
        else:
            shapes = self._recorded(node, _shapes)
            for position, value in enumerate(node.outputs):
                self._dims[value] = self._settled(value, partial(self._item, self._item(shapes, position)))

    def add_arithmetic(self, node: Node) -> None:
        """For a node that computes on shapes."""
        others: dict[Any, Any] = {
            x: x.static for i, x in enumerate(node.inputs) if x is not None and not node.op.is_data(i)
        }
        if node.op is ops.shape:
            results: Any = [self.dims(node.operands[0])]
        elif node.op.traits.moves and all(x.is_constant for x in others):  # it moves sizes as well as numbers
            arrays = [others.get(x) if x is None or x in others else self.entries(x) for x in node.inputs]
            results = node.op.compute(*arrays, **node.attrs)
            results = results if node.is_tuple else [results]
        else:
            found = self._recorded(node, _numbers)
            results = [
                [self._unified(self._item(self._item(found, position), i)) for i in range(value.type.size or 0)]
                for position, value in enumerate(node.outputs)
            ]
        for value, result in zip(node.outputs, results):
            self._entries[value] = np.array(result, object).reshape(value.shape)

    def _settled(self, value: Value, found: Callable[[int], Length]) -> tuple[Length, ...]:
        return tuple(dim if isinstance(dim, int) else self._unified(found(axis)) for axis, dim in enumerate(value.dims))

    def _unified(self, x: Length) -> Length:
        return self._tape.unified(x) if isinstance(x, Size) else int(x)

    def _item(self, group: Any, index: int) -> Any:
        return self._tape.record(getitem, group, index) if isinstance(group, Size) else group[index]

    def _recorded(self, node: Node, function: Callable[[Node, list[Any]], Any]) -> Any:
        """`function(node, inputs)` for each call's sizes. Nodes that differ only in their data share it."""
        known = [self._known(x) for x in node.inputs]
        is_content = [x in self._entries for x in node.inputs]

        def apply(*numbers: int) -> Any:
            left = iter(numbers)
            found = [tuple(itertools.islice(left, len(part))) for part in known]
            return function(node, list(map(_actual, node.inputs, found, is_content)))

        lengths = [length for part in known for length in part]
        if not any(isinstance(length, Size) for length in lengths):
            return apply(*lengths)
        key = function, node.op, repr(node.attrs), *map(_outline, node.inputs), *is_content
        return self._tape.record(apply, *lengths, key=key)

    def _known(self, x: Value | None) -> Sequence[Length]:
        if x is None or x.is_constant:
            return ()
        return self._entries[x].ravel().tolist() if x in self._entries else self.dims(x)


def _broadcast(shapes: Sequence[tuple[Length, ...]]) -> tuple[Length, ...]:
    dims = []
    for column in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        wide = [dim for dim in column if dim != 1] or [1]
        if any(dim != wide[0] for dim in wide):
            raise Declined
        dims.append(min(wide, key=lambda dim: isinstance(dim, Size)))  # a number, if any is one
    return tuple(dims[::-1])


def _actual(x: Value | None, numbers: tuple[int, ...], is_content: bool) -> Value | None:
    if x is None or x.is_constant:
        return x
    return Value.of(np.array(numbers, x.dtype).reshape(x.shape)) if is_content else Value(Type(x.dtype, numbers))


def _outline(x: Value | None) -> Hashable:
    if x is None or not x.is_constant:
        return None if x is None else (x.dtype, x.shape if is_short(x) else x.rank)
    return x.type, x.require().tobytes() if is_short(x) else None


def _shapes(node: Node, inputs: list[Any]) -> list[Any]:
    types = node.op.infer(*inputs, **node.attrs)
    check_sizes(types := types if node.is_tuple else [types])
    if not all(type.is_static for type in types):
        raise Declined
    return [type.shape for type in types]


def _numbers(node: Node, inputs: list[Any]) -> list[Any]:
    return [result.ravel().tolist() for result in evaluate(node, [x if x is None else x.static for x in inputs])]
