"""Turning a fixed batch size into an open one.

The graph is built again on inputs whose first size is open. The type rules then show which axes follow the batch: those
that had a size and have lost it. An op that spells the old size out, such as a reshape to [1, 256], gets the new one.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from graphlift import ops
from graphlift.errors import InputError, UnsupportedError
from graphlift.ir import Dims, Graph, Node, Scope, Value
from graphlift.ops.array.shapes import vector
from graphlift.passes.rewriting import emit, translate

BATCH = "batch"
_RECURRENT_STATES = {"rnn": slice(5, 6), "gru": slice(5, 6), "lstm": slice(5, 7)}  # each is [directions, batch, size]


def batched_inputs(graph: Graph) -> list[str]:
    """The inputs whose first size is that of the batch, which the first input with a fixed one gives."""
    sizes = {name: x.shape[0] for name, x in graph.inputs.items() if x.shape and isinstance(x.shape[0], int)}
    matrices = [size for name, size in sizes.items() if graph.inputs[name].rank > 1]
    if not (candidates := matrices or list(sizes.values())):
        types = ", ".join(f"{name} is {x.type}" for name, x in graph.inputs.items())
        raise InputError(f"no input has a fixed batch size to open ({types})")
    return [name for name, size in sizes.items() if size == candidates[0]]


def open_batch(graph: Graph) -> Graph:
    """A graph that takes any number of items where `graph` takes a fixed number. Whether they mix is not checked."""
    names = batched_inputs(graph)
    types = {name: x.type for name, x in graph.inputs.items()}
    types |= {name: types[name].with_shape((BATCH, *graph.inputs[name].dims[1:])) for name in names}
    with Scope() as scope:
        inputs = {name: scope.parameter(type) for name, type in types.items()}
        visit = _Opener(graph.inputs[names[0]].length(0), ops.shape(inputs[names[0]])[0])
        new = translate(graph.nodes, dict(zip(graph.inputs.values(), inputs.values())), visit)
    outputs, tensors = ({n: new.get(x, x) for n, x in named.items()} for named in (graph.outputs, graph.names))
    if visit.last_loss and not any(_batch_axes(graph.outputs[name], x) for name, x in outputs.items()):
        error = UnsupportedError("the batch cannot be opened: its items go into this node, and do not come out apart")
        error.node = str(visit.last_loss.origin or visit.last_loss)
        raise error
    return Graph(inputs, outputs, scope.effects, tensors)


def _batch_axes(old: Value, new: Value) -> list[int]:
    pairs = enumerate(zip(old.shape or (), new.shape or ()))
    return [axis for axis, (before, now) in pairs if isinstance(before, int) and not isinstance(now, int)]


class _Opener:
    """Visits each node. `fixed` is the batch's old size, and `size` the new one, as it runs."""

    def __init__(self, fixed: int, size: Value) -> None:
        self._fixed, self._size = fixed, size
        self.last_loss: Node | None = None  # a node whose inputs follow the batch, and whose results do not

    def __call__(self, node: Node, inputs: list[Any]) -> list[Value] | None:
        axes = [[] if old is None else _batch_axes(old, new) for old, new in zip(node.inputs, inputs)]
        if not any(axes) or node.op is ops.shape or node.op.rebuild:
            return None
        results = self._opened(node, inputs, axes)
        if not any(map(_batch_axes, node.outputs, results)):
            self.last_loss = node
        return results

    def _opened(self, node: Node, inputs: list[Any], axes: list[list[int]]) -> list[Value]:
        x, rest = inputs[0], inputs[1:]
        if node.op is ops.reshape and axes[0]:
            inputs = [x, self._target(node, inputs[1], axes[0][0])]
        elif node.op is ops.broadcast and axes[0] and node.outputs[0].shape:
            shift = node.outputs[0].rank - x.rank
            inputs = [x, _with_entries(inputs[1], {axis + shift: ops.shape(x)[axis] for axis in axes[0]})]
        elif node.op is ops.slice_at and axes[0] and node.outputs[0].shape:
            whole = [axis for axis in axes[0] if node.outputs[0].dims[axis] == node.operands[0].dims[axis]]
            inputs = [x, inputs[1], _with_entries(inputs[2], dict.fromkeys(whole, -1))]
        elif node.op is ops.strided_slice and axes[0] and node.outputs[0].shape:
            inputs = [x, *_keeping_whole(node, rest, axes[0])]
        elif node.op is ops.resize and inputs[1] is not None and 0 in axes[0] and node.attrs["axes"][0] == 0:
            inputs = [x, _with_entries(inputs[1], {0: ops.shape(x)[0]}), *inputs[2:]]
        elif node.op is ops.concat:
            leader, shared = next((part, found) for part, found in zip(inputs, axes) if found)
            sizes = {axis: ops.shape(leader)[axis] for axis in shared if axis != node.attrs["axis"] % leader.rank}
            inputs = [part if found else _repeated(part, sizes) for part, found in zip(inputs, axes)]
        elif (states := _RECURRENT_STATES.get(node.op.name)) and axes[0]:
            inputs[states] = [h if h is None else _repeated(h, {1: ops.shape(x)[1]}) for h in inputs[states]]
        elif node.op is ops.ensure_shape:
            dims = [None if axis in axes[0] else dim for axis, dim in enumerate(node.attrs["dims"])]
            return [ops.ensure_shape(x, dims=dims)]
        return emit(node, inputs, self)

    def _target(self, node: Node, target: Value, axis: int) -> Value:
        """A reshape's target, in which one size follows the batch as `axis` of its input does."""
        before, after = node.operands[0].dims, node.outputs[0].shape
        entries = target.entries()
        if after is None or entries is None or (chosen := self._batch_place(before, axis, after)) is None:
            return target
        if not isinstance(entry := entries[chosen], int) or entry <= 0:
            return target  # it is computed, inferred or copied, and so follows the batch already
        inferred = [place for place, other in enumerate(entries) if other == -1]
        if all(isinstance(after[place], int) for place in inferred):
            return _with_entries(target, {chosen: -1, **{place: after[place] for place in inferred}})
        return _with_entries(target, {chosen: self._size * (entry // self._fixed)})

    def _batch_place(self, before: Dims, axis: int, after: Dims) -> int | None:
        """The axis of `after` that takes the batch over: it has as many elements ahead of it as `axis` had."""
        least, most = _count(before[:axis]), _count(before[: axis + 1])
        ahead = [_count(after[:place]) for place in range(len(after))]
        fitting = [place for place, size in enumerate(after) if isinstance(size, int) and size % self._fixed == 0]
        # An axis of just the batch's size may be split off anywhere in an axis that it was merged into.
        alone = [place for place in fitting if after[place] == self._fixed and least <= ahead[place] <= most]
        merged = [place for place in fitting if ahead[place] == least]
        if not alone and merged == [len(after) - 1] and 0 < axis < len(before) - 1:
            return len(after) - 2  # [time, batch, features] becomes [time * batch, features]
        return next(iter(alone or merged), None)


def _count(dims: Dims) -> int:
    """Other open sizes appear on both sides of a reshape, so they are left out."""
    return math.prod(dim for dim in dims if isinstance(dim, int))


def _with_entries(sizes: Value, changes: dict[int, Any]) -> Value:
    if not changes:
        return sizes
    known = list(sizes.static) if sizes.static is not None else [sizes[place] for place in range(sizes.length(0))]
    return vector(*(changes.get(place, entry) for place, entry in enumerate(known)))


def _repeated(x: Value, sizes: dict[int, Value]) -> Value:
    """A tensor that is the same for each item, such as a class token or a first state, once for each."""
    ones = {axis: size for axis, size in sizes.items() if x.dims[axis] == 1}
    return ops.broadcast(x, _with_entries(ops.shape(x), ones)) if ones else x


def _keeping_whole(node: Node, operands: Sequence[Any], batch_axes: list[int]) -> list[Any]:
    """The operands of a `strided_slice`, with no end along the batch's axes where it took them whole."""
    starts, ends, axes, steps = operands
    x, y = node.operands[0], node.outputs[0]
    sliced = range(ends.length(0)) if axes is None else axes.require() % x.rank
    is_forward = [True] * len(sliced) if steps is None else steps.require() > 0
    whole = [
        i for i, axis in enumerate(sliced) if axis in batch_axes and x.dims[axis] == y.dims[axis] and is_forward[i]
    ]
    return [starts, _with_entries(ends, dict.fromkeys(whole, 2**31 - 1)).astype(ends.dtype), axes, steps]
