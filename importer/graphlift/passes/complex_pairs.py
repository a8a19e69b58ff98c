"""Complex intermediates as pairs of reals, for a target that has no complex tensors.

Between nodes, a complex value becomes a real one with a last axis of two, so it passes through branches and loops.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Graph, Node, Value, dtypes
from graphlift.ir.tracing import as_values
from graphlift.ops.array.creation import zeros_like
from graphlift.ops.core.definition import Op
from graphlift.passes.rewriting import inline, replay, rewrite

Pair: TypeAlias = tuple[Value, Value]


def _broadcast(x: Value, y: Value) -> Pair:
    if x.type.is_static and x.shape == y.shape:
        return x, y
    return ops.broadcast(x, ops.shape(y), both_ways=True), ops.broadcast(y, ops.shape(x), both_ways=True)


def _product(x: Pair, y: Pair, times: Callable[[Value, Value], Value] = operator.mul) -> Pair:
    return times(x[0], y[0]) - times(x[1], y[1]), times(x[0], y[1]) + times(x[1], y[0])


def _magnitude(x: Pair) -> Value:
    """Scaled, so that the squares neither overflow nor vanish."""
    high, low = (pick(abs(x[0]), abs(x[1])) for pick in (ops.maximum, ops.minimum))
    ratio = low / ops.where((high > 0) & ~ops.is_inf(low), high, 1)
    return high * ops.sqrt(1 + ratio * ratio)


def _quotient(x: Pair, y: Pair) -> Pair:
    length = _magnitude(y)
    real, imag = _product(x, (y[0] / length, -y[1] / length))
    return real / length, imag / length


def _polar(length: Value, angle: Value) -> Pair:
    return length * ops.cos(angle), length * ops.sin(angle)


def _exp(x: Pair) -> Pair:
    return _polar(ops.exp(x[0]), x[1])


def _log(x: Pair) -> Pair:
    return ops.log(_magnitude(x)), ops.atan2(x[1], x[0])


def _power(x: Pair, y: Pair) -> Pair:
    is_zero = ops.equal(_magnitude(x), 0)
    real, imag = _exp(_product(_log(x), y))
    return ops.where(is_zero, ops.equal(_magnitude(y), 0).astype(real.dtype), real), ops.where(is_zero, 0, imag)


_FORMULAS: dict[Op[Any], Callable[..., Value | Pair]] = {
    ops.make_complex: _broadcast,
    ops.real: lambda x: x[0],
    ops.imag: lambda x: x[1],
    ops.conj: lambda x: (x[0], -x[1]),
    ops.shape: lambda x, dtype: ops.shape(x[0], dtype=dtype),
    ops.equal: lambda x, y: ops.equal(x[0], y[0]) & ops.equal(x[1], y[1]),
    ops.multiply: _product,
    ops.matmul: lambda x, y: _product(x, y, ops.matmul),
    ops.divide: _quotient,
    ops.absolute: _magnitude,
    ops.sign: lambda x: (ops.divide_no_nan(x[0], _magnitude(x)), ops.divide_no_nan(x[1], _magnitude(x))),
    ops.exp: _exp,
    ops.log: _log,
    ops.power: _power,
    ops.sqrt: lambda x: _polar(ops.sqrt(_magnitude(x)), ops.atan2(x[1], x[0]) / 2),
    ops.sin: lambda x: (ops.sin(x[0]) * ops.cosh(x[1]), ops.cos(x[0]) * ops.sinh(x[1])),
    ops.cos: lambda x: (ops.cos(x[0]) * ops.cosh(x[1]), -ops.sin(x[0]) * ops.sinh(x[1])),
}
# Like the ops that only move data, these treat the two parts apart.
_LINEAR = (
    *(ops.add, ops.subtract, ops.negative, ops.where, ops.pad, ops.fill, ops.stop_gradient),
    *(ops.reduce_sum, ops.reduce_mean, ops.cumsum),
)


def split_complex(graph: Graph) -> Graph:
    """`graph` without complex values. Its inputs and outputs must have none."""
    for name, value in {**graph.inputs, **graph.outputs}.items():
        if _is_complex(value):
            raise UnsupportedError(f"{name!r} is {value.type}, and the target has no complex tensors")
    if not any(map(_touches_complex, graph.walk())):
        return graph
    # A pair is not the tensor that the source named.
    graph = inline(graph, _touches_complex)
    names = {name: value for name, value in graph.names.items() if not _is_complex(value)}
    return rewrite(Graph(graph.inputs, graph.outputs, graph.effects, names), _visit)


def _is_complex(value: Value | None) -> bool:
    return value is not None and value.dtype.kind == "c"


def _touches_complex(node: Node) -> bool:
    return any(map(_is_complex, (*node.inputs, *node.outputs)))


def _parts(value: Value) -> Pair:
    if _is_complex(value):  # a constant, which no node has turned into a pair
        return ops.constant(value.require().real.copy()), ops.constant(value.require().imag.copy())
    if value.node and value.node.op is ops.stack:
        return value.node.operands[0], value.node.operands[1]
    return value[..., 0], value[..., 1]


def _paired(value: Value | Pair) -> Value:
    pair = _parts(value) if isinstance(value, Value) and _is_complex(value) else value
    return pair if isinstance(pair, Value) else ops.stack(*pair, axis=-1)


def _replay(graph: Graph, arguments: list[Value]) -> list[Value]:
    return [_paired(value) for value in replay(graph, arguments, _visit)]


def _visit(node: Node, inputs: list[Any]) -> list[Value] | None:
    op, attrs = node.op, dict(node.attrs)
    if op.rebuild:
        return list(op.rebuild(_replay, *map(_paired, inputs), **attrs))
    if not _touches_complex(node):
        return None
    if any(value.type.nest for value in (*node.operands, *node.outputs)):
        raise UnsupportedError("the target has no lists of complex tensors")
    split: list[Any] = [_parts(new) if _is_complex(old) else new for old, new in zip(node.inputs, inputs)]
    if op in _FORMULAS:
        return [_paired(_FORMULAS[op](*split, **attrs))]
    if op is ops.cast or op is ops.fill:
        wanted, attrs["dtype"] = attrs["dtype"], dtypes.real_part(attrs["dtype"])
        real, imag = split[-1] = split[-1] if _is_complex(node.inputs[-1]) else (split[-1], zeros_like(split[-1]))
        if wanted.kind != "c":
            return [real.astype(wanted) | imag.astype(wanted) if wanted == dtypes.BOOL else real.astype(wanted)]
    elif not (op.traits.moves or op in _LINEAR or attrs.get("reduction") in ("replace", "add", "subtract")):
        raise UnsupportedError(f"the target has no complex tensors, and {op.name} is not split into real parts")
    sides = (as_values(op(*(x[side] if isinstance(x, tuple) else x for x in split), **attrs)) for side in (0, 1))
    return [_paired(pair) for pair in zip(*sides)]
