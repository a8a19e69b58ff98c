"""Patterns over values, and rules that replace what they match.

x = named("x")
rules = Rules()

@rules.rule(x * made_by(ops.sigmoid, x), rounds=True)
def _(x: Value) -> Value | None:
    return swish(x)

graph = rules.apply(graph)
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from graphlift import ops
from graphlift.ir import Graph, Node, Value, dtypes
from graphlift.ir.tracing import as_values
from graphlift.ir.types import compatible
from graphlift.ops.core.definition import Function, Op
from graphlift.passes.rewriting import Visit, emit, rewrite
from graphlift.passes.rounding import fragile_values

# What the names in a pattern stand for.
Bound: TypeAlias = dict[str, Any]

_COMPARED_BY_CONTENT = 64  # elements. Larger constants are equal only if they are the same one


class _Match(Bound):
    def __bool__(self) -> bool:
        """True even for a pattern without names."""
        return True


def _operator(name: str, reflected: bool = False) -> Callable[[Pattern, Any], Pattern]:
    def build(self: Pattern, other: Any) -> Pattern:
        return made_by(getattr(ops, name), *((other, self) if reflected else (self, other)))

    return build


@dataclass(frozen=True)
class Pattern:
    """A description of an input or an attribute. `a | b` matches either, and arithmetic matches its op."""

    # Takes the thing to match and the names bound so far. Yields them, extended, once for each way in which it fits.
    search: Callable[[Any, Bound], Iterator[Bound]]
    roots: tuple[Op[Any], ...] = ()  # the ops that can make a match, by which rules are looked up

    def match(self, value: Any) -> Bound | None:
        """What the names stand for, if `value` fits."""
        return next(map(_Match, self.search(value, {})), None)

    def named(self, name: str) -> Pattern:
        """Bind what matches to `name`. A name that is used twice must match the same thing twice."""

        def search(item: Any, bound: Bound) -> Iterator[Bound]:
            if name not in bound:
                yield from self.search(item, {**bound, name: item})
            elif bound[name] is item or identity(bound[name]) == identity(item):
                yield from self.search(item, bound)

        return Pattern(search, self.roots)

    def where(self, test: Callable[[Any], object]) -> Pattern:
        """Match only what passes `test` too."""
        return Pattern(lambda item, bound: (found for found in self.search(item, bound) if test(item)), self.roots)

    def __or__(self, other: Pattern) -> Pattern:
        def search(item: Any, bound: Bound) -> Iterator[Bound]:
            yield from self.search(item, bound)
            yield from other.search(item, bound)

        return Pattern(search, self.roots + other.roots)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __pow__, __matmul__ = _operator("power"), _operator("matmul")


def _passing(test: Callable[[Any], object]) -> Pattern:
    return Pattern(lambda item, bound: iter([bound] if test(item) else []))


ANYTHING = _passing(lambda item: True)
OMITTED = _passing(lambda item: item is None)


def named(name: str) -> Pattern:
    """Any attribute or input. An omitted input is bound as None."""
    return ANYTHING.named(name)


def known(name: str) -> Pattern:
    """An input whose content is known before running, so that `require()` gives it."""
    return _passing(lambda value: value is not None and value.static is not None).named(name)


def number(expected: float, rtol: float = 0.0) -> Pattern:
    """A known input of one element: `expected`, as its dtype rounds that. A bare number in a pattern means this."""

    def test(value: Value | None) -> bool:
        if value is None or value.static is None or value.static.size != 1 or dtypes.kind(value.dtype) not in "iuf":
            return False
        with np.errstate(over="ignore"):
            rounded = np.asarray(expected, value.dtype).item() if dtypes.kind(value.dtype) == "f" else expected
        return bool(value.static.item() == rounded or abs(value.static.item() - expected) <= rtol * abs(expected))

    return _passing(test)


def made_by(op: Op[Any] | Sequence[Op[Any]], *inputs: Pattern | float, output: int = 0, **attrs: Any) -> Pattern:
    """A result of `op`, or of one of several. Inputs and attributes that are not mentioned may be anything.

    An attribute is a pattern or a plain value. The inputs of an op that commutes are tried in both orders.
    """
    roots = (op,) if isinstance(op, Op) else tuple(op)
    parts = [part if isinstance(part, Pattern) else number(part) for part in inputs]
    parts += [part if isinstance(part, Pattern) else _passing(partial(_equals, part)) for part in attrs.values()]

    def search(value: Value | None, bound: Bound) -> Iterator[Bound]:
        if value is None or not (node := value.node) or node.op not in roots or len(node.inputs) < len(inputs):
            return
        if node.outputs[output : output + 1] == (value,):
            commutes = node.op.traits.commutes and value.dtype != dtypes.STRING
            for order in [node.inputs, node.inputs[::-1]] if commutes else [node.inputs]:
                yield from _search_all(parts, [*order[: len(inputs)], *(node.attrs[name] for name in attrs)], bound)

    return Pattern(search, roots)


def _equals(expected: Any, attr: Any) -> bool:
    return bool(attr == expected)


def _search_all(parts: Sequence[Pattern], items: Sequence[Any], bound: Bound) -> Iterator[Bound]:
    if not parts:
        yield bound
        return
    for found in parts[0].search(items[0], bound):
        yield from _search_all(parts[1:], items[1:], found)


def identity(item: Any) -> Hashable:
    """A key that is equal only for inputs or attributes that act alike, which 0.0 and -0.0 do not."""
    if isinstance(item, tuple):
        return tuple(map(identity, item))
    if isinstance(item, float):
        return repr(item)
    if not isinstance(item, Value):
        return item if isinstance(item, Hashable) else id(item)
    if item.is_constant and (array := item.require()).size <= _COMPARED_BY_CONTENT and array.dtype != dtypes.STRING:
        return array.dtype, array.shape, array.tobytes()
    return item


class _Rule(NamedTuple):
    pattern: Pattern
    build: Callable[..., Any]
    rounds: bool


class Rules:
    """Replacements. Each node is built on its new inputs, and then tried against the rules for its op in turn."""

    def __init__(self) -> None:
        self._by_op: dict[Op[Any], list[_Rule]] = {}

    def rule(self, pattern: Pattern, *, rounds: bool = False) -> Callable[[Function], Function]:
        """Declare a function that builds what replaces a match's last node, or returns None to decline.

        Its parameters are names in `pattern`, and are None where the match did not bind them. Set `rounds` if the
        replacement may round differently: the rule is then held back wherever a step downstream could tell.
        """

        def declare(build: Function) -> Function:
            for op in dict.fromkeys(pattern.roots):
                self._by_op.setdefault(op, []).append(_Rule(pattern, build, rounds))
            return build

        return declare

    def apply(self, graph: Graph) -> Graph:
        """`graph` after one sweep, subgraphs included. It is returned as it is if no pattern matches."""
        rules = ((node, rule) for node in graph.walk() for rule in self._by_op.get(node.op, ()))
        if all(rule.pattern.match(node.outputs[0]) is None for node, rule in rules):
            return graph
        return rewrite(graph, self.visitor(graph))

    def visitor(self, graph: Graph) -> Visit:
        """The rules as a visitor of `graph`, for a pass that does more besides."""
        fragile = cache(partial(fragile_values, graph))

        def visit(node: Node, inputs: list[Any]) -> Sequence[Value] | None:
            if node.op not in self._by_op or node.op.rebuild or node.has_effect:
                return None
            outputs = emit(node, inputs)
            for pattern, build, rounds in self._by_op[node.op]:
                for bound in pattern.search(outputs[0], {}):
                    if rounds and not fragile().isdisjoint(node.outputs):
                        break
                    built = build(**{name: bound.get(name) for name in _parameters(build)})
                    if built is not None and all(map(_can_stand_for, as_values(built), outputs)):
                        return as_values(built)
            return outputs

        return visit


def _parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    return function.__code__.co_varnames[: function.__code__.co_argcount]


def _can_stand_for(new: Value, old: Value) -> bool:
    """A constant that a pattern takes for a number may have broadcast the result to a higher rank."""
    return new.dtype == old.dtype and compatible(new.shape, old.shape)
