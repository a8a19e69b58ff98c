"""Values, nodes and graphs: typed, append-only SSA. Nothing here changes once it is built."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from graphlift.errors import NotStaticError, OpError, one_line
from graphlift.ir.dtypes import Array, DType
from graphlift.ir.types import Dim, Dims, Shape, Type

MAX_RANK = 64  # NumPy's limit

# What Python's operators mean for values. The op set fills it.
OPERATORS: dict[str, Callable[..., Value]] = {}

_serials = itertools.count()


class Origin(NamedTuple):
    """The source node that a node came from."""

    name: str
    op: str

    def __str__(self) -> str:
        return f"node {self.name!r} ({one_line(self.op)})"


def _operator(name: str, reflected: bool = False) -> Callable[..., Value]:
    if reflected:
        return lambda self, other: OPERATORS[name](other, self)
    return lambda *operands: OPERATORS[name](*operands)


class Value:
    """A constant, a graph's input, or an output of a node."""

    __slots__ = ("node", "partial", "scope", "static", "type")
    __array_ufunc__ = None  # so that `array + value` builds a node

    def __init__(self, type: Type, node: Node | None = None, scope: object = None) -> None:
        self.type = type
        self.node = node
        self.scope = scope
        self.static: Array | None = None  # the whole value, where it is known before running
        self.partial: Array | None = None  # the part that is known: an object array of numbers, symbols and None

    @classmethod
    def of(cls, array: Array) -> Value:
        """A constant."""
        value = cls(Type(array.dtype, array.shape))
        value.static = array
        return value

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def is_constant(self) -> bool:
        return self.node is None and self.scope is None and self.static is not None

    @property
    def dims(self) -> Dims:
        """The shape, for code that cannot do without the rank."""
        if self.type.shape is None:
            raise NotStaticError("the rank of an input must be known")
        return self.type.shape

    @property
    def rank(self) -> int:
        return len(self.dims)

    def length(self, axis: int) -> int:
        """One dimension, for code that cannot do without it."""
        if not isinstance(dim := self.dims[axis], int):
            raise NotStaticError(f"dimension {axis} of an input ({self.type}) must be known")
        return dim

    def require(self, what: str = "an input") -> Array:
        """The value itself, for code that cannot do without it."""
        if self.static is None:
            error = NotStaticError(f"{what} must be a constant")
            error.needed = self
            raise error
        return self.static

    def entries(self) -> Dims | None:
        """The known entries of a short integer vector, such as a shape. None if even its length is unknown."""
        size = self.type.size
        if size is not None and size > 2 * MAX_RANK:
            raise OpError(f"expected a short vector, such as a shape, not {self.type}")
        known = self.partial if self.static is None else self.static
        if known is not None:
            return tuple(known.ravel().tolist())
        unknown: Dim = None
        return None if size is None else (unknown,) * size

    def astype(self, dtype: Any) -> Value:
        return self if self.dtype == dtype else OPERATORS["cast"](self, dtype=dtype)

    def __repr__(self) -> str:
        return f"<Value {self.type}>"

    def __bool__(self) -> bool:
        raise OpError("a graph value has no truth value until the graph runs: use ops.cond or ops.where")

    def __eq__(self, other: object) -> bool:
        """Values are dict keys, so each equals only itself. Comparing with a number is refused: False would mislead."""
        if isinstance(other, int | float | np.ndarray | np.generic):
            raise OpError("== and != do not compare a graph value's elements: use ops.equal")
        return self is other

    __hash__ = object.__hash__

    def __array__(self, *_: object, **__: object) -> Array:
        raise OpError("a graph value has no elements until the graph runs: use graphlift.ops, or graphlift.custom_op")

    def __iter__(self) -> Iterator[Value]:
        return (self[index] for index in range(self.length(0)))

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("true_divide"), _operator("true_divide", True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", True)
    __mod__, __rmod__ = _operator("floor_mod"), _operator("floor_mod", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", True)
    __and__, __rand__ = _operator("bitwise_and"), _operator("bitwise_and", True)
    __or__, __ror__ = _operator("bitwise_or"), _operator("bitwise_or", True)
    __xor__, __rxor__ = _operator("bitwise_xor"), _operator("bitwise_xor", True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("less", True), _operator("less_equal", True)
    __neg__, __abs__, __invert__ = _operator("negative"), _operator("absolute"), _operator("invert")
    __getitem__ = _operator("getitem")


class Node:
    """One use of an op. An omitted optional input is None."""

    __slots__ = (
        "attrs",
        "has_effect",
        "inputs",
        "is_random",
        "is_tuple",
        "op",
        "operands",
        "origin",
        "outputs",
        "serial",
    )

    def __init__(
        self,
        op: Any,  # an `ops.definition.Op`, which this layer does not know
        inputs: Sequence[Value | None],
        attrs: Mapping[str, Any],
        types: Iterable[Type],
        origin: Origin | None = None,
        scope: object = None,
    ) -> None:
        self.op = op
        self.inputs = tuple(inputs)
        self.operands = [value for value in self.inputs if value is not None]
        self.attrs = attrs
        self.origin = origin
        self.outputs = tuple([Value(type, self, scope) for type in types])
        self.serial = next(_serials)  # a node is built after its inputs, so this is a topological order
        self.has_effect = False  # it must run even if nothing reads its outputs
        self.is_random = False  # it is never folded or merged
        self.is_tuple = False  # its op returns a sequence, even if of one value

    @property
    def subgraphs(self) -> list[Graph]:
        return [attr for attr in self.attrs.values() if type(attr) is Graph] if self.attrs else []

    def __str__(self) -> str:
        return str(self.origin) if self.origin else f"op {self.op.name}"

    def __repr__(self) -> str:
        return f"<Node {self.op.name} -> {', '.join(str(value.type) for value in self.outputs)}>"


class Graph:
    """The nodes that some outputs and effects need, in running order. A subgraph's names are positions."""

    __slots__ = ("effects", "inputs", "names", "nodes", "outputs")

    def __init__(
        self,
        inputs: Mapping[str, Value],
        outputs: Mapping[str, Value],
        effects: Iterable[Node] = (),
        names: Mapping[str, Value] | None = None,
    ) -> None:
        self.inputs = dict(inputs)
        self.outputs = dict(outputs)
        self.effects = tuple(effects)
        self.nodes = ancestors(self.outputs.values(), self.effects)
        self.names: dict[str, Value] = {}  # the source's tensor names; several may share a value
        if names:
            alive = {*self.inputs.values(), *self.outputs.values()}
            for node in self.walk():
                alive.update(node.operands, node.outputs)
            self.names = {name: value for name, value in names.items() if value in alive}

    def constants(self) -> list[Value]:
        """This graph's own constants, in order of first use."""
        used = [value for node in self.nodes for value in node.operands] + list(self.outputs.values())
        return [value for value in dict.fromkeys(used) if value.is_constant]

    def walk(self) -> Iterator[Node]:
        """Every node, those of subgraphs included."""
        for node in self.nodes:
            yield node
            for subgraph in node.subgraphs:
                yield from subgraph.walk()

    def readers(self) -> dict[Value, list[Node | None]]:
        """Who reads each value: a node for each use, and None for each use as an output."""
        readers: dict[Value, list[Node | None]] = {}
        for node in self.nodes:
            for value in node.operands:
                readers.setdefault(value, []).append(node)
        for value in self.outputs.values():
            readers.setdefault(value, []).append(None)
        return readers

    def __repr__(self) -> str:
        return f"<ir.Graph of {len(self.nodes)} nodes>"


def ancestors(values: Iterable[Value], roots: Iterable[Node] = (), cut: Iterable[Value] = ()) -> list[Node]:
    """The nodes that `values` and `roots` depend on, in running order, not looking behind `cut`."""
    stops = cut if isinstance(cut, set | dict) else set(cut)
    found = {value.node for value in values if value.node and value not in stops}.union(roots)
    pending = list(found)
    while pending:
        for value in pending.pop().inputs:
            if value is not None and value.node and value.node not in found and value not in stops:
                found.add(value.node)
                pending.append(value.node)
    return sorted(found, key=attrgetter("serial"))
