"""Moving a transpose from a node's inputs to its results.

A rule gets `perm` and the node's inputs, with the data as it was before a transpose by `perm`: what the node calls axis
`a` is the data's axis `perm[a]`. It returns the node's results, as the node would give them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Node, Value
from graphlift.ir.tracing import as_values
from graphlift.ops.array.shapes import static_axes
from graphlift.ops.core.definition import Op
from graphlift.ops.math.reductions import reduced_type
from graphlift.ops.nn.windows import Ints, to_layout
from graphlift.passes.simplifying import transposed

Rule = Callable[..., Any]


def data_positions(node: Node) -> list[int]:
    """The inputs that must all be transposed alike. A single number broadcasts in any layout."""
    if node.op is ops.concat:
        return list(range(len(node.inputs)))
    if node.op.traits.pointwise:
        return [i for i, x in enumerate(node.inputs) if x is not None and x.type.size != 1]
    return [0]


def data_rank(node: Node) -> int:
    return (node.outputs[0] if node.op.traits.pointwise else node.operands[0]).rank


def rule_for(node: Node) -> Rule | None:
    """How to move a transpose past `node`, if that can be done."""
    if node.is_random or not node.operands or any(x.shape is None for x in (*node.operands, *node.outputs)):
        return None
    if node.op.traits.pointwise:
        return _unchanged
    rule = _reduction if node.op.infer is reduced_type else _RULES.get(node.op)
    if rule is None or ("axes" in (inputs := dict(zip(node.op.input_names, node.inputs))) and not _are_known(inputs)):
        return None
    return rule


def _are_known(inputs: dict[str, Value | None]) -> bool:
    axes, starts = inputs["axes"], inputs.get("starts")
    return axes.static is not None if axes is not None else starts is not None and starts.type.is_static


def _mapped(perm: Ints, axes: Value) -> list[int]:
    return [perm[axis] for axis in static_axes(axes, len(perm)) or ()]


def _reordered(perm: Ints, rows: Value) -> Value:
    """Something that has an entry for each axis."""
    order = np.argsort(perm)
    return Value.of(rows.require()[order]) if rows.is_constant else ops.gather(rows, order)


def _without(perm: Ints, gone: Sequence[int]) -> list[int]:
    """`perm` for data that has lost the axes `gone`."""
    kept = [axis for axis in perm if axis not in gone]
    return [sorted(kept).index(axis) for axis in kept]


def _unchanged(op: Op[Any], perm: Ints, *inputs: Any, **attrs: Any) -> list[Value]:
    return [transposed(y, perm) for y in as_values(op(*inputs, **attrs))]


def _along_axis(op: Op[Any], perm: Ints, *inputs: Any, axis: int, **attrs: Any) -> list[Value]:
    return _unchanged(op, perm, *inputs, axis=perm[axis], **attrs)


def _along_axes(op: Op[Any], perm: Ints, *inputs: Any, axes: Ints, **attrs: Any) -> list[Value]:
    return _unchanged(op, perm, *inputs, axes=[perm[axis] for axis in axes], **attrs)


def _by_channel(op: Op[Any], perm: Ints, x: Value, *others: Any, channels_last: bool, **attrs: Any) -> Any:
    if perm != to_layout(len(perm), channels_last):  # its channels are not where the transpose put them
        return op(transposed(x, perm), *others, channels_last=channels_last, **attrs)
    return _unchanged(op, perm, x, *others, channels_last=not channels_last, **attrs)


def _quantization(op: Op[Any], perm: Ints, x: Value, *ranges: Value | None, **attrs: Any) -> Any:
    if all(numbers is None or numbers.type.size == 1 for numbers in ranges) and not attrs.get("block_size"):
        return _unchanged(op, perm, x, *ranges, **attrs)
    if attrs.get("block_size") == 0:  # so the ranges are vectors along an axis
        return _along_axis(op, perm, x, *ranges, **attrs)
    return op(transposed(x, perm), *ranges, **attrs)


def _reduction(op: Op[Any], perm: Ints, x: Value, axes: Value, **attrs: Any) -> Value:
    gone = sorted(set(_mapped(perm, axes)))
    return transposed(op(x, gone, **attrs), perm if attrs.get("keepdims") else _without(perm, gone))


def _arg_reduction(op: Op[Any], perm: Ints, x: Value, axis: Value, **attrs: Any) -> Any:
    if axis.static is None:
        return op(transposed(x, perm), axis, **attrs)
    (gone,) = _mapped(perm, axis)
    return transposed(op(x, gone, **attrs), perm if attrs["keepdims"] else _without(perm, [gone]))


def _expansion(op: Op[Any], perm: Ints, x: Value, axes: Value) -> Value:
    rank = len(perm) + (axes.type.size or 0)
    new = static_axes(axes, rank) or []
    for wider in (to_layout(rank, True), to_layout(rank, False)):
        added = [wider[axis] for axis in new]
        if tuple(_without(wider, added)) == perm and _keeps_roles(wider, added):
            return transposed(op(x, added), wider)
    result: Value = op(transposed(x, perm), axes)
    return result


def _keeps_roles(perm: Ints, added: list[int]) -> bool:
    """Whether the added axes are all spatial ones."""
    return not {0, 1 if perm[-1] == 1 else len(perm) - 1}.intersection(added)


def _slice(op: Op[Any], perm: Ints, x: Value, starts: Value, ends: Value, axes: Value | None, steps: Any) -> Any:
    return _unchanged(
        op, perm, x, starts, ends, perm[: starts.length(0)] if axes is None else _mapped(perm, axes), steps
    )


_RULES: dict[Op[Any], Rule] = {
    **dict.fromkeys([ops.concat, ops.split, ops.softmax, ops.log_softmax, ops.bias_add, ops.lp_normalize], _along_axis),
    **dict.fromkeys([ops.resize, ops.mean_variance_norm], _along_axes),
    **dict.fromkeys([ops.batch_norm, ops.instance_norm, ops.group_norm], _by_channel),
    **dict.fromkeys([ops.argmax, ops.argmin], _arg_reduction),
    **dict.fromkeys([ops.space_to_depth, ops.depth_to_space], _by_channel),
    **dict.fromkeys([ops.quantize, ops.dequantize, ops.fake_quantize], _quantization),
    ops.squeeze: _reduction,
    ops.expand_dims: _expansion,
    ops.strided_slice: _slice,
    ops.slice_at: lambda op, perm, x, *rows: _unchanged(op, perm, x, *(_reordered(perm, row) for row in rows)),
    ops.tile: lambda op, perm, x, repeats: _unchanged(op, perm, x, _reordered(perm, repeats)),
    ops.pad: lambda op, perm, x, widths, c, mode: _unchanged(op, perm, x, _reordered(perm, widths), c, mode=mode),
    ops.ensure_shape: lambda op, perm, x, dims: _unchanged(op, perm, x, dims=[dims[a] for a in np.argsort(perm)]),
    ops.shape: lambda op, perm, x, dtype: ops.gather(op(x, dtype=dtype), perm),
}
