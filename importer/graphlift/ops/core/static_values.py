"""What can be told of a new node's results before running: small constants, and partly known shape vectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.errors import OpError, RunError
from graphlift.ir import Array, Node, Type, Value, dtypes
from graphlift.ops.core.evaluation import evaluate

SMALL = 1024  # elements. Larger constant expressions wait for the fold pass


def learn(node: Node) -> None:
    """Record what the inputs reveal about the node's outputs. The node stays, so gradients still reach weights."""
    if node.has_effect or node.is_random or node.op.rebuild or all(value.static is not None for value in node.outputs):
        return
    operands, traits = node.operands, node.op.traits
    if traits.packed:
        return
    if node.op.foresee and (found := node.op.foresee(*node.inputs, **node.attrs)) is not None:
        _record(node.outputs[0], np.array(found, object))
    elif all(value.static is not None and value.static.size <= SMALL for value in operands):
        if all(not value.type.nest and (value.type.size or 0) <= SMALL for value in node.outputs):
            for value, array in zip(node.outputs, _evaluate(node, [x if x is None else x.static for x in node.inputs])):
                value.static, value.type = array, Type(array.dtype, array.shape)
    elif (traits.moves or traits.pointwise) and _may_be_shapes(operands, node.outputs):
        (_move if traits.moves else _compute_known)(node)


def _evaluate(node: Node, arrays: list[Any]) -> Any:
    try:
        return evaluate(node, arrays, OpError)
    except RunError as error:
        # The node is certain to fail, so it counts as ill-typed. That does no harm in a branch that is never taken.
        ill_typed = OpError(error.cause)
        ill_typed.node = error.node
        raise ill_typed from None


def _may_be_shapes(operands: list[Value], outputs: tuple[Value, ...]) -> bool:
    if not any(
        value.partial is not None or (value.static is not None and value.dtype.kind == "i") for value in operands
    ):
        return False
    return all(
        value.type.is_static and (value.type.size or 0) <= 64 and value.dtype.kind in "bif"
        for value in (*operands, *outputs)
    )


def _entries(value: Value) -> Array:
    return np.array(value.entries(), object).reshape(value.shape)


def _move(node: Node) -> None:
    """Run a kernel that only moves data on partly known vectors, since it can move symbols as well as numbers."""

    def content(position: int, x: Value) -> Array | None:
        return _entries(x) if node.op.is_data(position) else x.static

    arrays = [None if x is None else content(position, x) for position, x in enumerate(node.inputs)]
    if node.op.compute and all(array is not None for array, x in zip(arrays, node.inputs) if x is not None):
        try:
            results = node.op.compute(*arrays, **node.attrs)
        except RunError as error:
            raise OpError(error.cause) from None
        for value, result in zip(node.outputs, results if node.is_tuple else [results]):
            _record(value, np.asarray(result, object))


def _compute_known(node: Node) -> None:
    """A pointwise op is known wherever all its inputs are."""
    if all(value.partial is None for value in node.operands):
        return
    known, arrays = np.array(True), []
    for value in node.inputs:
        if value is not None:
            mask = _is_number(entries := _entries(value))
            known = known & mask
        arrays.append(None if value is None else np.where(mask, entries, 1).astype(value.dtype))
    _record(node.outputs[0], np.where(known, _evaluate(node, arrays)[0].astype(object), np.array(None)))


def _is_number(entries: Array) -> Array:
    return np.array([not (x is None or isinstance(x, str)) for x in entries.flat], dtypes.BOOL).reshape(entries.shape)


def _record(value: Value, entries: Array) -> None:
    if _is_number(entries).all():
        value.static = entries.astype(value.dtype)
    elif any(entry is not None for entry in entries.flat):
        value.partial = entries
