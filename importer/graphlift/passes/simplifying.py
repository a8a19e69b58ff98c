"""Rewrites that change no number: dropping nodes that do nothing, and merging those that do the same."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from graphlift import ops
from graphlift.ir import Dims, Graph, Node, Value, dtypes
from graphlift.ir.tracing import current_scope
from graphlift.ops.array.shapes import static_axes
from graphlift.ops.core.definition import Op
from graphlift.ops.math.reductions import reduced_type
from graphlift.passes.rewriting import emit, rewrite, sole_readers

_RESHAPES = (ops.reshape, ops.expand_dims, ops.squeeze)
_COMPARED_BY_CONTENT = 64  # elements. Larger constants are equal only if they are the same one


def simplify(graph: Graph) -> Graph:
    """Remove transposes, reshapes, casts and factors that change nothing, and compute each expression once."""
    sole, built = sole_readers(graph), dict[Hashable, Sequence[Value]]()

    def visit(node: Node, inputs: list[Any]) -> Sequence[Value] | None:
        if node.op.rebuild or node.has_effect or node.is_random or node.op.traits.containers:
            return None
        key = (current_scope.get(), node.op, identity((*inputs, *node.attrs.values())))
        if key not in built:
            outputs = emit(node, inputs)
            if (rule := _RULES.get(node.op)) and (simpler := rule(outputs[0], *inputs, **node.attrs)) is not None:
                outputs = [simpler]
            if node.op in _RESHAPES and node.inputs[0] in sole:
                outputs = [_with_kept_axes(outputs[0], inputs[0])]
            built[key] = outputs
        return built[key]

    return rewrite(graph, visit)


def identity(item: Any) -> Hashable:
    """A key that is equal only for inputs or attributes that act alike, which 0.0 and -0.0 do not."""
    if isinstance(item, tuple):
        return tuple(map(identity, item))
    if not isinstance(item, Value):
        return repr(item) if isinstance(item, float) else item if isinstance(item, Hashable) else id(item)
    if item.is_constant and (array := item.require()).size <= _COMPARED_BY_CONTENT and array.dtype != dtypes.STRING:
        return array.dtype, array.shape, array.tobytes()
    return item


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


def _one_reshape(y: Value, x: Value, *_: Any, **__: Any) -> Value | None:
    """`y` holds the elements of `x` in the same order. Reach it from behind any earlier reshape, by a constant."""
    if not (census := _census(y)) or census != _census(x) or y.node is None:
        return None
    is_chain = bool(x.node and x.node.op in _RESHAPES and _census(x.node.operands[0]) == census)
    source = x.node.operands[0] if x.node and is_chain else x
    if _target(source) == _target(y):
        return source
    is_plain = not is_chain and y.node.op in _RESHAPES and all(v.is_constant for v in y.node.operands[1:])
    return None if is_plain else ops.reshape(source, _target(y))


def _one_transpose(y: Value, x: Value, *, perm: Sequence[int]) -> Value:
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


def _is_one(factor: Value, x: Value) -> bool:
    is_real_one = factor.is_constant and dtypes.kind(x.dtype) in dtypes.REAL and factor.type.size == 1
    return is_real_one and factor.rank <= len(x.shape or ()) and bool(factor.require() == 1)


def _if_no_widths(y: Value, x: Value, widths: Value, *_: Any, **__: Any) -> Value | None:
    return x if widths.is_constant and not widths.require().any() else None


# Each takes a new node's result, inputs and attributes, and returns a simpler value or None.
_RULES: dict[Op[Any], Callable[..., Value | None]] = {
    **dict.fromkeys(_RESHAPES, _one_reshape),
    ops.transpose: _one_transpose,
    ops.cast: lambda y, x, dtype: x if x.dtype == dtype else None,
    ops.concat: lambda y, x, *others, axis: None if others else x,
    ops.multiply: lambda y, a, b: a if _is_one(b, a) else b if _is_one(a, b) else None,
    ops.divide: lambda y, a, b: a if _is_one(b, a) else None,
    ops.pad: _if_no_widths,
}
