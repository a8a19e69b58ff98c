"""Building graphs by calling Python functions on values."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, Token
from types import TracebackType
from typing import Any

from graphlift._limits import limits, out_of_memory
from graphlift.errors import GraphliftError, OpError
from graphlift.ir.dtypes import as_array
from graphlift.ir.graph import Graph, Node, Origin, Value
from graphlift.ir.types import Type

# What NumPy and Python raise when the numbers or attributes of a model make no sense.
DATA_FAULTS = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, MemoryError)

current_scope: ContextVar[Scope | None] = ContextVar("scope", default=None)
current_origin: ContextVar[Origin | None] = ContextVar("origin", default=None)


class Scope:
    """A graph under construction. Ops called in `with scope:` join it; outer values that they use become inputs."""

    _token: Token[Scope | None]

    def __init__(self) -> None:
        outer = current_scope.get()
        self.root: Scope = outer.root if outer else self
        self.built = 0
        self.effects: list[Node] = []
        self.captures: dict[Value, Value] = {}
        self._mark = object()  # values hold this rather than the scope, which would keep outer graphs alive

    def __enter__(self) -> Scope:
        self._token = current_scope.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        current_scope.reset(self._token)

    def parameter(self, like: Type | Value) -> Value:
        """A new input. If it is made from a value, it inherits what is known of that value's content."""
        if isinstance(like, Type):
            return Value(like, scope=self._mark)
        parameter = Value(like.type, scope=self._mark)
        parameter.static, parameter.partial = like.static, like.partial
        return parameter

    def localize(self, value: Value) -> Value:
        if value.scope is self._mark or value.is_constant:
            return value
        if value not in self.captures:
            self.captures[value] = self.parameter(value)
        return self.captures[value]

    def add(self, op: Any, inputs: Sequence[Value | None], attrs: Mapping[str, Any], types: Sequence[Type]) -> Node:
        self.root.built += 1
        if self.root.built > limits.nodes:
            limits.check("nodes", self.root.built)
        mark = self._mark
        local = [value if value is None or value.scope is mark else self.localize(value) for value in inputs]
        return Node(op, local, attrs, types, current_origin.get(), mark)

    def copy(self, node: Node, inputs: Sequence[Value | None]) -> list[Value]:
        """Add a copy of `node` without running its rule. The same must be known of `inputs` as of the node's own."""
        new = self.add(node.op, inputs, node.attrs, [value.type for value in node.outputs])
        new.has_effect, new.is_random, new.is_tuple = node.has_effect, node.is_random, node.is_tuple
        for output, old in zip(new.outputs, node.outputs):
            output.static, output.partial = old.static, old.partial
        if new.has_effect:
            self.effects.append(new)
        return list(new.outputs)


@contextmanager
def building() -> Iterator[None]:
    """Pause the cycle collector, which would walk a growing graph again and again and find little."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def as_value(data: Any) -> Value:
    return data if isinstance(data, Value) else Value.of(as_array(data))


def as_values(results: Any) -> list[Value]:
    """What a traced function returned, as a list."""
    return [as_value(item) for item in (results if isinstance(results, list | tuple) else [results])]


def trace(*functions: Callable[..., Any], types: Sequence[Type] = ()) -> tuple[list[Graph], list[Value]]:
    """Call each function on new inputs of `types`. Returns their graphs, and the outer values that any of them uses.

    Every graph takes the same inputs: those of `types`, then one for each of the outer values.
    """
    traced = []
    for function in functions:
        with Scope() as scope:
            parameters = [scope.parameter(type) for type in types]
            traced.append((scope, parameters, [scope.localize(value) for value in as_values(function(*parameters))]))
    outer = list(dict.fromkeys(value for scope, _, _ in traced for value in scope.captures))
    graphs = [
        Graph(by_position([*parameters, *map(scope.localize, outer)]), by_position(results), scope.effects)
        for scope, parameters, results in traced
    ]
    return graphs, outer


def by_position(values: Sequence[Value]) -> dict[str, Value]:
    return {str(position): value for position, value in enumerate(values)}


class coming_from:
    """Nodes built inside remember `origin`, and errors raised inside name it."""

    __slots__ = ("_origin", "_token")
    _token: Token[Origin | None]

    def __init__(self, origin: Origin | None) -> None:
        self._origin = origin

    def __enter__(self) -> None:
        self._token = current_origin.set(self._origin or current_origin.get())

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        current_origin.reset(self._token)
        if self._origin and isinstance(error, (GraphliftError, *DATA_FAULTS)):
            raise blamed(error, str(self._origin), OpError)


def blamed(error: Exception, node: str, kind: type[GraphliftError]) -> GraphliftError:
    """`error` as one of graphlift's errors that names `node`, unless it already names a node inside that one."""
    if not isinstance(error, GraphliftError):
        cause = error
        error = out_of_memory(cause) if isinstance(cause, MemoryError) else kind(str(cause))
        error.__cause__ = cause
    error.node = error.node or node
    return error
