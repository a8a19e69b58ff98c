"""Along which axes an op treats each slice by itself. A composite without a rule is judged by its body."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from graphlift import ops
from graphlift.ir import Node, Value
from graphlift.ops.linalg.contractions import REST, parse

# Takes an input's role and position, the axis of its rows, and the node's inputs and attributes by name.
_Rule: TypeAlias = Callable[..., bool | None]

# Inputs that only say what shape the result has.
SIZE_ROLES: dict[Any, set[str]] = {
    ops.reshape: {"target"},
    ops.broadcast: {"target"},
    ops.fill: {"shape"},
    ops.tile: {"repeats"},
    ops.strided_slice: {"ends"},
    ops.resize: {"sizes"},
    **{op: {"element_shape"} for op in (ops.list_reserve, ops.list_get, ops.list_stack, ops.list_unstack)},
}
# Ops that make rows that are all alike.
MAKERS = {ops.broadcast, ops.fill, ops.tile, ops.list_reserve}


def _any_axis(*roles: str) -> _Rule:
    """For an op that cannot act along an axis and leave it as long as it was."""
    return lambda role, **_: role in roles or None


def _only(**axes: int) -> _Rule:
    return lambda role, at, **_: axes.get(role) == at or None


def _is_other(at: int, x: Value, axis: Value | int) -> bool | None:
    known = axis if isinstance(axis, int) else None if axis.static is None else axis.static.item()
    return None if known is None else known % x.rank != at


def _across(role: str, at: int, x: Value, axis: Value | int, **_: Any) -> bool | None:
    return _is_other(at, x, axis) if role == "x" else None


def _matmul(role: str, at: int, a: Value, b: Value, **_: Any) -> bool:
    return at != (a.rank - 1 if role == "a" else max(b.rank - 2, 0))


def _einsum(position: int, at: int, inputs: Sequence[Value], equation: str, **_: Any) -> bool:
    terms, result = parse(equation)
    term = terms[position]
    return term.replace(REST, REST * (inputs[position].rank - len(term) + 1))[at] in result


def _gather(role: str, at: int, x: Value, axis: int, **_: Any) -> bool | None:
    return role == "indices" or _is_other(at, x, axis) or None


def _gather_nd(role: str, at: int, indices: Value, batch_dims: int, **_: Any) -> bool | None:
    return (at < indices.rank - 1 if role == "indices" else not 0 <= at - batch_dims < indices.length(-1)) or None


def _slice(role: str, at: int, x: Value, axes: Value | None, steps: Value | None, **_: Any) -> bool | None:
    """A slice that keeps an axis's length keeps its order too, unless it runs backwards."""
    if role != "x" or any(given is not None and given.static is None for given in (axes, steps)):
        return None
    strides = [] if steps is None else steps.require().tolist()
    cut = range(len(strides)) if axes is None else axes.require().tolist()
    return not any(axis % x.rank == at and step < 0 for axis, step in zip(cut, strides))


def _pad(role: str, at: int, widths: Value, **_: Any) -> bool | None:
    return not widths.static[at].any() if role == "x" and widths.static is not None else None


def _resize(role: str, at: int, x: Value, axes: tuple[int, ...], coordinates: str, **given: Any) -> bool | None:
    resized = [axis % x.rank for axis in axes]
    if role != "x" or at not in resized:
        return role == "x" or None
    scales = given["scales"]
    is_unscaled = scales is None or (scales.static is not None and scales.static[resized.index(at)] == 1)
    is_placed = given["roi"] is None and given["translation"] is None and not coordinates.startswith("tf_")
    return (is_unscaled and is_placed and given["mode"] in ("nearest", "linear", "cubic")) or None


def _each(names: str, rule: _Rule) -> dict[Any, _Rule]:
    return {getattr(ops, name): rule for name in names.split()}


_RULES: dict[Any, _Rule] = {
    **_each("reshape transpose expand_dims squeeze ensure_shape broadcast tile split guard bitcast", _any_axis("x")),
    **_each("reduce_sum reduce_mean reduce_prod reduce_max reduce_min reduce_join argmax argmin", _any_axis("x")),
    **_each("regex_match regex_replace decode_raw zip_map", _any_axis("x")),
    **_each("list_get list_set list_push list_stack list_unstack", _any_axis("items", "item", "x")),
    **_each("softmax log_softmax cumsum cumprod cum_log_sum_exp top_k dft", _across),
    **_each("conv conv_transpose max_pool sum_pool extract_patches tree_ensemble", _only(x=0)),
    **_each("rnn gru lstm", _only(x=1, lengths=0, h=1, c=1)),
    ops.concat: _any_axis("parts"),
    ops.find_keys: _any_axis("keys"),
    ops.matmul: _matmul,
    ops.einsum: _einsum,
    ops.gather: _gather,
    ops.gather_nd: _gather_nd,
    ops.strided_slice: _slice,
    ops.pad: _pad,
    ops.resize: _resize,
}


def has_rule(node: Node) -> bool:
    return node.op.traits.pointwise or node.op in _RULES


def keeps_apart(node: Node, position: int, axis: int, inputs: Sequence[Value | None]) -> bool | None:
    """Whether the slices along this axis of this input stay apart, given that the result has such an axis too.

    None means that it is not known.
    """
    if node.op not in _RULES:
        return node.op.traits.pointwise or None
    named = dict(zip(node.op.input_names, inputs)) | dict(node.attrs)
    return _RULES[node.op](role=node.op.role(position), position=position, at=axis, inputs=inputs, **named)
