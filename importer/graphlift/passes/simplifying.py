"""Rewrites that change no number: dropping nodes that do nothing, and merging those that do the same."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from graphlift import ops
from graphlift.ir import Dims, DType, Graph, Node, Value
from graphlift.ir.tracing import as_values, current_scope
from graphlift.ops.array.shapes import static_axes
from graphlift.ops.math.reductions import reduced_type
from graphlift.passes.matching import Rules, identity as identity, known, made_by, named, number
from graphlift.passes.rewriting import emit, rewrite, sole_readers

_RESHAPES = (ops.reshape, ops.expand_dims, ops.squeeze)
_RULES, _X = Rules(), named("x")


def simplify(graph: Graph) -> Graph:
    """Remove transposes, reshapes, casts and factors that change nothing, and compute each expression once."""
    sole, simplified, built = sole_readers(graph), _RULES.visitor(graph), dict[Hashable, Sequence[Value]]()

    def visit(node: Node, inputs: list[Any]) -> Sequence[Value] | None:
        if node.op.rebuild or node.has_effect or node.is_random or node.op.traits.containers:
            return None
        key = (current_scope.get(), node.op, identity((*inputs, *node.attrs.values())))
        if key not in built:
            found = simplified(node, inputs)
            outputs = emit(node, inputs) if found is None else as_values(found)
            if node.op in _RESHAPES and node.inputs[0] in sole:
                outputs = [_with_kept_axes(outputs[0], inputs[0])]
            built[key] = outputs
        return built[key]

    return rewrite(graph, visit)


def transposed(x: Value, perm: Sequence[int]) -> Value:
    """`x` transposed by one node at most: a transpose that made `x` is merged in, and a constant needs none."""
    if x.node and x.node.op is ops.transpose:
        perm, x = [x.node.attrs["perm"][axis] for axis in perm], x.node.operands[0]
    if list(perm) == sorted(perm):
        return x
    return Value.of(x.require().transpose(perm)) if x.is_constant else ops.transpose(x, perm=perm)


def keeps_order(dims: Dims, perm: Sequence[int]) -> bool:
    """Whether a transpose moves only axes of length 1, and so no element."""
    moved = [axis for axis in perm if dims[axis] != 1]
    return moved == sorted(moved)


def _census(x: Value) -> tuple[int, int] | None:
    """The product of the known dimensions and how many are unknown, if a reshape can spell the shape with a -1."""
    if x.shape is None or 0 in x.shape:
        return None
    known = x.type.with_shape(dim for dim in x.shape if isinstance(dim, int))
    unknown = x.rank - len(known.shape or ())
    return (known.size or 0, unknown) if unknown <= 1 else None


def _target(x: Value) -> list[int]:
    return [dim if isinstance(dim, int) else -1 for dim in x.dims]


@_RULES.rule(made_by(_RESHAPES, _X).named("y"))
def _one_reshape(y: Value, x: Value) -> Value | None:
    """`y` holds the elements of `x` in the same order. Reach it from behind any earlier reshape, by a constant."""
    if not (census := _census(y)) or census != _census(x) or y.node is None:
        return None
    is_chain = bool(x.node and x.node.op in _RESHAPES and _census(x.node.operands[0]) == census)
    source = x.node.operands[0] if x.node and is_chain else x
    if _target(source) == _target(y):
        return source
    is_plain = not is_chain and y.node.op in _RESHAPES and all(v.is_constant for v in y.node.operands[1:])
    return None if is_plain else ops.reshape(source, _target(y))


@_RULES.rule(made_by(ops.transpose, _X, perm=named("perm")))
def _one_transpose(x: Value, perm: Sequence[int]) -> Value:
    y = transposed(x, perm)
    if y.node and y.node.op is ops.transpose and (source := y.node.operands[0]).shape is not None:
        reshaped = _one_reshape(y, source) if keeps_order(source.dims, y.node.attrs["perm"]) else None
        return y if reshaped is None else reshaped
    return y


def _with_kept_axes(y: Value, x: Value) -> Value:
    """`y` is `x` reshaped. If that only puts back the axes that a reduction took, the reduction keeps them instead."""
    if not (x.node and x.node.op.infer is reduced_type and y.shape is not None and not x.node.attrs["keepdims"]):
        return y
    data, axes = x.node.inputs
    if data is None or data.shape is None or axes is None or static_axes(axes, data.rank) is None:
        return y
    attrs = {**x.node.attrs, "keepdims": True}
    kept = Value(reduced_type(data, axes, **attrs))
    if not _census(y) or _target(kept) != _target(y):
        return y
    result: Value = x.node.op(data, axes, **attrs)
    return result


@_RULES.rule(_X * number(1).named("one") | _X / number(1).named("one"))
def _times_one(x: Value, one: Value) -> Value | None:
    return x if one.rank <= len(x.shape or ()) else None


@_RULES.rule(made_by(ops.cast, _X, dtype=named("dtype")))
def _same_dtype(x: Value, dtype: DType) -> Value | None:
    return x if x.dtype == dtype else None


@_RULES.rule(made_by(ops.concat, _X).where(lambda y: len(y.node.inputs) == 1))
@_RULES.rule(made_by(ops.pad, _X, known("widths").where(lambda widths: not widths.require().any())))
def _unchanged(x: Value) -> Value:
    return x
